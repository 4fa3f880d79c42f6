"""Filling a closed surface with tets: a lattice inside, joined to points on the surface."""

import numpy as np
from scipy.optimize import brentq
from scipy.spatial import ConvexHull, KDTree

from taichi_phys.arrays import Flags, Floats, Ints, dots, lengths, reciprocal, sums_by, unit
from taichi_phys.checks import Invalid
from taichi_phys.errors import count_of, warn
from taichi_phys.geometry import limits, topology
from taichi_phys.geometry.binding import gaps
from taichi_phys.geometry.enclosures import Enclosure, enclosures_of
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.sites import Samples, samples_of, sites_of, with_normals
from taichi_phys.geometry.slivers import without_slivers
from taichi_phys.geometry.tets import EDGES, FACES, TetMesh, boundary, heights, volumes, wound_positively

USUAL_TETS, MOST_UNASKED = 2200, 20_000

WIDEST_CELL = 3.0
"""Times a solid's thickness. In wider cells the tets of a thin wall are too flat."""

FINER, ATTEMPTS = 0.75, 4
"""With `cells` unset, a fill that fits badly is tried again with cells this much smaller."""

MISFIT, MISFIT_ASKED_FOR = 0.03, 0.1
"""How far the volume may be off, and the surface may stick out, as shares of the volume and the longest side.

Whoever gives `cells` may want a coarse fill, and so is warned later.
"""

SLIVER = 0.05
"""Of the median height."""


def filled(mesh: Mesh, cells: int | None = None) -> TetMesh:
    """Tets, with `cells` cells along the longest side. Raises `Invalid`, worded to follow 'mesh'."""
    solids = enclosures_of(mesh)
    extent = float(np.ptp([solid.bounds for solid in solids], axis=(0, 1)).max())
    first = extent / cells if cells else _usual_cell(solids, extent)
    limits.FILLED_TETS.require(_expected_tets(solids, first))
    misfit = MISFIT_ASKED_FOR if cells else MISFIT
    rng = np.random.default_rng(0)
    for cell in first * FINER ** np.arange(ATTEMPTS):
        pieces = [_piece(solid, min(cell, solid.extent / (1 if cells else 2)), rng) for solid in solids]
        flaws = [_flaw(solid, piece, misfit, extent) for solid, piece in zip(solids, pieces, strict=True)]
        if not any(flaws) or cells or _expected_tets(solids, FINER * cell) > MOST_UNASKED:
            break
    coarseness = f"with {count_of(round(extent / cell), 'cell')} along its longest side"
    parts = [piece for piece in pieces if piece]
    if len(parts) < len(pieces):
        raise Invalid(f"is too thin to fill {coarseness}. Give more cells, or use Cloth for a sheet.")
    if any(flaws):
        warn(f"A mesh was filled {coarseness}, and {next(filter(None, flaws))}. Give more cells.")
    offsets = np.cumsum([0] + [len(part.vertices) for part in parts[:-1]])
    tets = [part.tets + offset for part, offset in zip(parts, offsets, strict=True)]
    whole = TetMesh(np.concatenate([part.vertices for part in parts]), np.concatenate(tets))
    _warn_of_slivers(whole)
    return whole


def _warn_of_slivers(mesh: TetMesh) -> None:
    sizes = heights(mesh.vertices[mesh.tets.T])
    if sizes.min() < SLIVER * np.median(sizes):
        x, y, z = mesh.vertices[mesh.tets[sizes.argmin()]].mean(axis=0)
        warn(
            f"A filled mesh has a detail only {sizes.min():.2g} m thick at ({x:.3g}, {y:.3g}, {z:.3g}), "
            "which shortens the step of the whole body. Remove it, or thicken it."
        )


def _expected_tets(solids: list[Enclosure], cell: float) -> float:
    """Twelve in a cell of the lattice, or a single layer where the solid is thinner than that."""
    return sum(
        max(12 * solid.volume / cell**3 + solid.area / cell**2, 4 * solid.area / cell**2) for solid in solids
    )


def _usual_cell(solids: list[Enclosure], extent: float) -> float:
    def cell_for(tets: int) -> float:
        return float(extent * brentq(lambda share: _expected_tets(solids, share * extent) - tets, 1e-12, 1e3))

    thinnest = min(
        solid.thickness for solid in solids if solid.extent > cell_for(USUAL_TETS) or solid is solids[0]
    )
    return max(min(cell_for(USUAL_TETS), WIDEST_CELL * thinnest), cell_for(MOST_UNASKED))


def _piece(solid: Enclosure, cell: float, rng: np.random.Generator) -> TetMesh | None:
    samples = samples_of(solid, cell, rng)
    sites = sites_of(solid, samples, cell)
    tets = _delaunay((sites.points - solid.bounds.mean(axis=0)) / cell, rng)
    is_inside = solid.contains(sites.points[tets].mean(axis=1))
    if not is_inside.any():
        return None
    points, tets = without_slivers(sites, _unpinched(sites.points, tets, is_inside), cell, rng)
    points, tets = topology.compacted(points, _largest_part(tets))
    return TetMesh(_fitted(points, tets, solid, samples, cell), tets)


def _delaunay(points: Floats, rng: np.random.Generator) -> Ints:
    """The underside of the hull of points lifted onto a paraboloid. Lengths are in cells.

    Small random weights break ties, which would give flat tets, and a far cage keeps flat faces off the hull.
    """
    cage = (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * 8 * (np.abs(points).max(initial=0) + 1)
    caged = np.r_[points, cage]
    hull = ConvexHull(np.column_stack([caged, dots(caged, caged) + 0.01 * rng.random(len(caged))]))
    tets = hull.simplices[(hull.equations[:, 3] < 0) & (hull.simplices < len(points)).all(axis=1)]
    return wound_positively(points, tets.astype(np.int64))


def _unpinched(points: Floats, tets: Ints, is_inside: Flags) -> Ints:
    """The tets inside, and small ones that fill the notches where those meet only along an edge."""
    kept, spare = tets[is_inside], tets[~is_inside]
    sizes = volumes(points, spare)
    spare = spare[np.argsort(sizes)[: np.count_nonzero(sizes < 2 * np.median(volumes(points, kept)))]]
    for _ in range(10):
        edges, faces = np.unique(topology.edge_keys(topology.half_edges(boundary(kept))), return_counts=True)
        keys = topology.edge_keys(spare[:, EDGES].reshape(-1, 2))
        at_pinch = np.flatnonzero(np.isin(keys, edges[faces > 2]))
        if not len(at_pinch):
            break
        smallest = np.unique(at_pinch[np.unique(keys[at_pinch], return_index=True)[1]] // 6)
        kept, spare = np.r_[kept, spare[smallest]], np.delete(spare, smallest, axis=0)
    return kept


def _largest_part(tets: Ints) -> Ints:
    """Without the crumbs that share no face with the rest."""
    faces = np.sort(tets[:, FACES].reshape(-1, 3), axis=1)
    order = np.lexsort(faces.T)
    shared = np.flatnonzero(~np.diff(faces[order], axis=0).any(axis=1))
    parts = topology.components(len(tets), np.column_stack([order[shared], order[shared + 1]]) // 4)
    return tets[parts == np.bincount(parts).argmax()]


def _fitted(points: Floats, tets: Ints, solid: Enclosure, samples: Samples, cell: float) -> Floats:
    """Facets with their corners on a curved surface cut it short. Move them to straddle it instead.

    They stay in the solid's box, so that a body which is set on the ground does not start inside it.
    """
    skin, tree = boundary(tets), KDTree(with_normals(*samples, cell))
    floor = np.minimum(heights(points[tets.T]), 0.4 * np.median(heights(points[tets.T])))
    probes = np.eye(3) / 2 + 1 / 6  # three points whose mean is exact for a quadratic
    for _ in range(3):
        areas = topology.area_vectors(points, skin)
        places = (probes @ points[skin]).reshape(-1, 3)
        near = tree.query(with_normals(places, unit(areas).repeat(3, axis=0), cell))[1]
        normals, weights = samples.normals[near], lengths(areas).repeat(3)
        offsets = normals * (weights * dots(samples.points[near] - places, normals))[:, None]
        sums = sums_by(skin.ravel(), offsets, len(points))
        moves = sums * reciprocal(np.bincount(skin.ravel(), weights, len(points)) * 1.0)[:, None]
        moves = (points + moves).clip(*solid.bounds) - points
        while (is_low := heights((points + moves)[tets.T]) < 0.999 * floor).any():
            moves[tets[is_low]] /= 2
        points = points + moves
        floor = np.minimum(floor, heights(points[tets.T]))
    return points


def _flaw(solid: Enclosure, piece: TetMesh | None, misfit: float, extent: float) -> str | None:
    if piece is None:
        return "a piece is missing"
    if (gap := gaps(solid.vertices[:: len(solid.vertices) // 5000 + 1], piece).max()) > misfit * extent:
        return f"its surface sticks {gap:.2g} m out of the tets"
    if abs(error := volumes(piece.vertices, piece.tets).sum() / solid.volume - 1) > misfit:
        return f"its volume is off by {error:+.0%}"
    return None
