"""What the solver sees, laid over a draw list: strain in colour, and lines."""

import itertools
import math
from collections.abc import Set

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys.arrays import Floats, dots, lengths, reciprocal, unit
from taichi_phys.particles.strand import Strand
from taichi_phys.render.clouds import sample_rows
from taichi_phys.render.drawlist import DrawList, Model, Snapshot
from taichi_phys.render.palette import ramp
from taichi_phys.render.trails import Lines
from taichi_phys.scene.springs import Springs
from taichi_phys.simulation.measures import point_strains, touching_points
from taichi_phys.simulation.world import World

FULL_STRAIN = 0.2
"""Colours go with the root of the strain, so that a tenth of a percent shows too, and end at this."""

STRAIN_RAMP = (0.1, 0.2, 0.75), (0.25, 0.68, 0.92), (0.42, 0.68, 0.48), (0.98, 0.78, 0.15), (0.85, 0.08, 0.08)
STRAIN_LEGEND = f"blue -{FULL_STRAIN:.0%}, green 0, yellow {FULL_STRAIN / 4:.0%}, red {FULL_STRAIN:.0%}"

WIRE, BOX = (0.05, 0.06, 0.08, 0.45), (0.05, 0.55, 0.25, 1.0)
TOUCH, PUSH = (0.85, 0.05, 0.55, 2.0), (0.1, 0.1, 0.45, 2.0)
AXES = (0.9, 0.1, 0.1, 3.0), (0.1, 0.7, 0.15, 3.0), (0.1, 0.3, 0.95, 3.0)

CLOSE = 0.025
"""Of the size of all the meshes: the width of a triangle whose edges get their full ink."""

ON_SURFACE, IN_TUBE, THROUGH_ALL = 3.0, 15.0, 1e9
"""Lifts, in pixels. Contacts and joints lie inside things, and would never be seen."""

MARK, ARROW, AXIS = 0.04, 0.5, 0.4
"""Of a typical body's diagonal: half a contact's cross, the greatest force's line, and a frame's axis."""

TOUCHING = 0.002
"""Of the diagonal of the largest thing made of points: a gap that is none, and a quarter of its mark."""

CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
BOX_EDGES = np.array(
    [pair for pair in itertools.combinations(CORNERS, 2) if abs(pair[0] - pair[1]).sum() == 1]
)
"""(12, 2, 3): which bound each coordinate of each end takes."""


def overlaid(drawn: DrawList, model: Model, world: World, snapshot: Snapshot, chosen: Set[str]) -> DrawList:
    """`drawn` is what the model has just made of the snapshot. Contacts are from the world's last frame."""
    if "strain" in chosen:
        drawn = _coloured_by_strain(drawn, model, snapshot)
    lines = [drawn.lines]
    if "wireframe" in chosen:
        lines += _wireframe(drawn, model, world, snapshot)
    if chosen & {"contacts", "boxes", "frames"}:
        bodies, others = _bounds_of_bodies(drawn, model), _bounds_of_points(snapshot)
        diagonals = lengths(bodies[:, 1] - bodies[:, 0])
        size = float(np.median(diagonals)) if len(diagonals) else 1.0
        if "boxes" in chosen:
            ends = np.concatenate([bodies, others])[:, BOX_EDGES, np.arange(3)].reshape(-1, 2, 3)
            lines.append(_lines(ends, BOX, ON_SURFACE))
        if "contacts" in chosen:
            lines += _contacts(world, size, float(lengths(others[:, 1] - others[:, 0]).max(initial=0)))
        if "frames" in chosen:
            lines += _frames(model.joint_frames.posed(snapshot.poses, snapshot.broken_joints), size)
    return drawn._replace(lines=Lines(*map(np.concatenate, zip(*lines, strict=True))))


def strain_colors(strains: Floats) -> Floats:
    return ramp(STRAIN_RAMP, (1 + np.sign(strains) * np.sqrt(np.abs(strains) / FULL_STRAIN)) / 2)


def _coloured_by_strain(drawn: DrawList, model: Model, snapshot: Snapshot) -> DrawList:
    strains, is_rope = np.zeros(len(snapshot.points)), np.zeros(len(snapshot.points), bool)
    for span, each in snapshot.parts:
        strains[span], is_rope[span] = point_strains(each, snapshot.points[span]), isinstance(each, Strand)
    paints, tubes = drawn.paints.copy(), drawn.tubes
    paints[: len(model.surfaces), :3] = strain_colors(model.surfaces.at_vertices(strains))
    if tubes and model.ropes:
        colors = strain_colors(model.ropes.at_rings(strains[is_rope]))
        rings = tubes.rings._replace(paints=np.column_stack([colors, tubes.rings.paints[:, 3]]))
        tubes = tubes._replace(rings=rings._replace(tracers=np.zeros_like(rings.tracers)))
    return drawn._replace(paints=paints, tubes=tubes)


def _wireframe(drawn: DrawList, model: Model, world: World, snapshot: Snapshot) -> list[Lines]:
    """Triangles, ropes' links and springs."""
    edges = np.concatenate([model.surfaces.edges, model.bodies.edges + len(model.surfaces)])
    links = [
        snapshot.points[span][e.skin.triangles[:, :2]] for span, e in snapshot.parts if isinstance(e, Strand)
    ]
    positions = {cloud.matter: cloud.positions for cloud in snapshot.clouds}
    links += [positions[e.particles][np.asarray(e.pairs)] for e in world.objects if isinstance(e, Springs)]
    return [*(_lines(ends, WIRE, IN_TUBE) for ends in links), _mesh(drawn.positions[edges])]


def _mesh(edges: Floats) -> Lines:
    """Each comes with the third corner of a triangle. Close ones are faint, or fine meshes would be black."""
    wires, (start, end, third) = _lines(edges[:, :2], WIRE, ON_SURFACE), edges.transpose(1, 0, 2)
    if len(edges):
        size = lengths(np.ptp(np.quantile(start[sample_rows(len(start))], (0.05, 0.95), axis=0), axis=0))
        widths = lengths(np.cross(unit(end - start), third - start))
        wires.paints[:, 3] *= (widths * reciprocal(CLOSE * size)).clip(max=1)
    return wires


def _bounds_of_bodies(drawn: DrawList, model: Model) -> Floats:
    """(n, 2, 3), along the world's axes. In a draw list, the bodies follow the surfaces."""
    counts = np.array([len(model.bodies.vertices[solid]) for solid in model.bodies.shown], int)
    vertices, starts = drawn.positions[len(model.surfaces) :][: counts.sum()], counts.cumsum() - counts
    return np.stack([pick.reduceat(vertices, starts) for pick in (np.minimum, np.maximum)], axis=1)


def _bounds_of_points(snapshot: Snapshot) -> Floats:
    balls: list[tuple[Floats, Floats | float]] = [
        (snapshot.points[span][each.masses > 0], each.skin.margin) for span, each in snapshot.parts
    ]
    balls += [(cloud.positions, cloud.radii[:, None]) for cloud in snapshot.clouds if len(cloud.ids)]
    bounds = [((centres - radii).min(axis=0), (centres + radii).max(axis=0)) for centres, radii in balls]
    return np.reshape(bounds, (-1, 2, 3))


def _contacts(world: World, body_size: float, size: float) -> list[Lines]:
    """Between bodies, with normals whose lengths go with their forces; and of points on solids."""
    contacts, touching = world.contacts(), touching_points(world, TOUCHING * size)
    pushes = dots(contacts.forces, contacts.normals)
    normals = contacts.normals * (ARROW * body_size * pushes / pushes.max(initial=math.ulp(0)))[:, None]
    return [
        _crosses(contacts.points, MARK * body_size),
        _lines(np.stack([contacts.points, contacts.points + normals], axis=1), PUSH, THROUGH_ALL),
        _crosses(touching[sample_rows(len(touching))], 2 * TOUCHING * size),
    ]


def _frames(frames: Floats, body_size: float) -> list[Lines]:
    origins = frames[:, :3, 3]
    tips = [origins + AXIS * body_size * frames[:, :3, axis] for axis in range(3)]
    return [
        _lines(np.stack([origins, own], axis=1), paint, THROUGH_ALL)
        for own, paint in zip(tips, AXES, strict=True)
    ]


def _crosses(points: Floats, half: float) -> Lines:
    arms = half * np.stack([-np.eye(3), np.eye(3)], axis=1)
    return _lines((points[:, None, None] + arms).reshape(-1, 2, 3), TOUCH, THROUGH_ALL)


def _lines(ends: Floats, paint: ArrayLike, lift: float) -> Lines:
    """`ends` is (n, 2, 3)."""
    return Lines(ends[:, 0], ends[:, 1], np.tile(paint, (len(ends), 1)), np.full(len(ends), lift))
