"""Evenly spaced points on a solid's corners, creases and faces, and on a lattice inside it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from taichi_phys.arrays import Flags, Floats, Ints, dots, lengths, sums_by, unit
from taichi_phys.geometry import topology
from taichi_phys.geometry.enclosures import Enclosure

SHARP = np.radians(30)
"""A fold between faces of more than this is a crease, and such a turn in a crease is a corner."""

POINTED = np.radians(90)
"""A vertex whose angles fall this far short of a full turn is a corner too, as the tip of a cone is."""

ROUGH = 4.0
"""Creases in the width of a cell. More than this are texture, as on a scan, and only long ones are kept."""

SAMPLES_PER_CELL = 30
RELAXATIONS = 4

# The rest are shares of a cell.
APART = 0.72
"""The least distance between sites on a flat face."""
NORMAL_WEIGHT = 0.45
"""Normals count towards distance, so that each side of a thin wall has its own sites (Lévy 2013)."""
DEPTH = 0.48
"""The lattice keeps this far from the surface."""


class Samples(NamedTuple):
    """Points all over a surface, much closer together than cells."""

    points: Floats
    normals: Floats


class Sites(NamedTuple):
    points: Floats
    freedoms: Floats
    """(n, 3, 3): projects a move onto the face, or the crease, that a site must stay on."""


def samples_of(solid: Enclosure, cell: float, rng: np.random.Generator) -> Samples:
    count = int(SAMPLES_PER_CELL * solid.area / cell**2) + 100
    face = np.searchsorted(
        lengths(solid.area_vectors).cumsum(), (np.arange(count) + 0.5) * solid.area / count
    )
    face = rng.permutation(face)
    points = np.einsum("sc,sci->si", rng.dirichlet(np.ones(3), count), solid.vertices[solid.faces[face]])
    return Samples(points, unit(solid.area_vectors[face]))


def sites_of(solid: Enclosure, samples: Samples, cell: float) -> Sites:
    closest = min(0.4 * cell, 0.6 * solid.thickness)
    sharp, tangents = _on_creases(solid, cell)
    kept = _thinned(sharp, closest)
    sharp, tangents = sharp[kept], tangents[kept]
    smooth = _on_faces(samples, sharp, cell)
    points = np.r_[sharp, samples.points[smooth]]
    freedoms = np.r_[_onto(tangents), np.eye(3) - _onto(samples.normals[smooth])]
    # Sites that are back to back both stay, or a fin or a stalk would have no tets.
    facing = np.r_[np.zeros_like(sharp), samples.normals[smooth]]
    kept = _thinned(np.column_stack([points, 0.62 * closest * facing]), closest)
    inner = _inside(solid, samples, cell)
    return Sites(np.r_[points[kept], inner], np.r_[freedoms[kept], np.tile(np.eye(3), (len(inner), 1, 1))])


def with_normals(points: Floats, normals: Floats, cell: float) -> Floats:
    return np.column_stack([points, NORMAL_WEIGHT * cell * normals])


def _onto(directions: Floats) -> Floats:
    return directions[:, :, None] * directions[:, None]


def _inside(solid: Enclosure, samples: Samples, cell: float) -> Floats:
    """A body-centred cubic lattice, stretched a little to fit the solid's box.

    It is grown inwards from the surface, since the box of a slender solid is nearly all empty.
    """
    low, high = solid.bounds
    counts = np.round((high - low) / cell).astype(int).clip(1)
    half_step, shape = (high - low) / counts / 2, (2 * counts + 1).tolist()
    diagonals = np.indices((2, 2, 2)).reshape(3, -1).T * 2 - 1
    front = np.unique(2 * np.round((samples.points - low) / half_step / 2).astype(int), axis=0)
    seen, layers = np.zeros(0, int), []
    while len(front):
        reached = (front[:, None] + diagonals).reshape(-1, 3)
        reached = reached[((reached > 0) & (reached < 2 * counts)).all(axis=1)]
        fresh = np.setdiff1d(np.ravel_multi_index(tuple(reached.T), shape), seen)
        seen, front = np.r_[seen, fresh], np.column_stack(np.unravel_index(fresh, shape))
        front = front[solid.contains(low + front * half_step)]
        layers.append(front)
    points = low + np.concatenate(layers) * half_step
    return points[np.isinf(KDTree(samples.points).query(points, distance_upper_bound=DEPTH * cell)[0])]


def _on_faces(samples: Samples, sharp: Floats, cell: float) -> Ints:
    """Which samples are sites: picked apart from one another, then evened out (Lloyd 1982)."""
    places = with_normals(*samples, cell)
    to_crease = KDTree(sharp).query(samples.points)[0]
    clear = np.flatnonzero(to_crease > APART * cell)
    if not len(clear):
        return clear
    sites = places[clear[_thinned(places[clear], APART * cell)]]
    for _ in range(RELAXATIONS):
        distances, owners = KDTree(sites).query(places)
        is_owned = distances < to_crease
        sums = sums_by(owners, is_owned[:, None] * places)
        counts = np.bincount(owners, is_owned)
        sites = sums[counts > 0] / counts[counts > 0, None]
    return clear[KDTree(places[clear]).query(sites)[1]]


def _thinned(points: Floats, distance: float) -> Flags:
    """Keep each point, in order, unless one that is already kept lies within the distance."""
    tree, kept, covered = KDTree(points), np.zeros(len(points), bool), np.zeros(len(points), bool)
    for index in range(len(points)):
        if not covered[index]:
            kept[index] = True
            covered[tree.query_ball_point(points[index], distance)] = True
    return kept


def _on_creases(solid: Enclosure, cell: float) -> tuple[Floats, Floats]:
    """Corners, then points along the creases; and the way that the crease runs, which is zero at a corner."""
    lines = [solid.vertices[chain] for chain in _creases(solid)]
    runs = [np.r_[0, lengths(np.diff(line, axis=0)).cumsum()] for line in lines]
    is_rough = sum(run[-1] for run in runs) * cell > ROUGH * solid.area
    corners, along, tangents = [solid.vertices[[] if is_rough else _tips(solid)]], [], []
    for line, run in zip(lines, runs, strict=True):
        if run[-1] < cell * (1 if is_rough else 0.5):  # too short to shape the tets
            continue
        steps = np.diff(line, axis=0)
        turning = lengths(np.diff(unit(steps), axis=0)).sum()
        count = max(round(run[-1] / cell), min(round(turning / (2 * SHARP)), round(3 * run[-1] / cell)), 1)
        marks = np.arange(1, count) * run[-1] / count
        corners.append(line[[0, -1]])
        along.append(np.column_stack([np.interp(marks, run, axis) for axis in line.T]))
        tangents.append(unit(steps[np.searchsorted(run, marks) - 1]))
    return np.concatenate(corners + along), np.concatenate([0 * np.concatenate(corners), *tangents])


def _tips(solid: Enclosure) -> Ints:
    corners = solid.vertices[solid.faces]
    sides = unit(corners[:, [1, 2, 0]] - corners)
    angles = np.arccos(-dots(sides, sides[:, [2, 0, 1]]).clip(-1, 1))
    return np.flatnonzero(np.bincount(solid.faces.ravel(), angles.ravel()) <= 2 * np.pi - POINTED)


def _creases(solid: Enclosure) -> Iterator[list[int]]:
    """The vertices along each crease, from corner to corner or right round."""
    pairs, normals = topology.neighbours(solid.faces)[0], unit(solid.area_vectors)
    is_sharp = dots(*normals[pairs.T // 3]) < np.cos(SHARP) - 1e-6
    onward: defaultdict[int, list[int]] = defaultdict(list)
    for a, b in topology.half_edges(solid.faces)[pairs[is_sharp, 0]].tolist():
        onward[a].append(b)
        onward[b].append(a)

    def runs_through(vertex: int) -> bool:
        arms = unit(solid.vertices[onward[vertex]] - solid.vertices[vertex])
        return len(arms) == 2 and bool(arms[0] @ arms[1] < -np.cos(SHARP))

    passing = {vertex for vertex in onward if runs_through(vertex)}
    for start in sorted(onward, key=passing.__contains__):
        while onward[start]:
            chain = [start]
            while onward[chain[-1]] and (len(chain) == 1 or chain[-1] in passing):
                chain.append(onward[chain[-1]].pop())
                onward[chain[-1]].remove(chain[-2])
            yield chain
