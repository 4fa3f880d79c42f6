"""Positions that fill a shape."""

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Flags, Floats, runs_of
from taichi_phys.errors import SceneError
from taichi_phys.geometry.enclosures import enclosures_of
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.scene import limits
from taichi_phys.scene.shapes import Heightfield, Part, Shape, bounds_of, contains, parts_of

NUDGE = 3.1e-6, 7.3e-6
"""Of the spacing: takes the lattice's columns off the edges of a mesh that is aligned with it."""


def fill(
    shape: Shape | Mesh,
    spacing: float,
    position: ArrayLike = (0, 0, 0),
    *,
    jitter: float = 0.0,
    seed: int = 0,
) -> Floats:
    """(n, 3): the sites of a cubic lattice that lie inside a shape, or a closed mesh, put at `position`.

    Each is then moved by up to `jitter` metres along each axis, so that grains do not stay in columns.
    """
    if not isinstance(shape, Mesh):
        checks.checked("fill", "shape", shape, checks.instance_of(Shape, "a shape, or a closed Mesh"))
    if any(isinstance(part.shape, Heightfield) for part in parts_of(shape)):
        raise SceneError("fill: a Heightfield is a surface, and so has no inside. Fill a Box above it.")
    spacing = checks.checked("fill", "spacing", spacing, checks.positive)
    origin = checks.checked("fill", "position", position, checks.vector)
    jitter = checks.checked("fill", "jitter", jitter, checks.non_negative)
    rng = np.random.default_rng(checks.checked("fill", "seed", seed, checks.whole(0)))

    low, high = bounds_of(shape)
    centre, extent = (low + high) / 2, high - low
    counts = np.floor(extent / spacing + 1e-6)
    counts *= counts.all()  # or the other sides would still be laid out
    checks.checked("fill", f"a spacing of {spacing:g} m", counts.prod(), limits.SITES.require)
    first = centre - spacing * (counts - 1) / 2
    sites = first + spacing * np.indices(counts.astype(int).tolist()).reshape(3, -1).T
    if len(sites):
        inside = np.zeros(len(sites), bool)
        for part in parts_of(shape):
            if isinstance(part.shape, Mesh):
                inside |= _enclosed(part.shape, part, first, spacing, counts)
            else:
                inside |= contains(part.shape, part._within(sites))
        sites = sites[inside]
    if not len(sites):
        raise SceneError(
            f"fill: nothing fits, at a spacing of {spacing:g} m, in a shape {extent.min():.3g} m across. "
            "Use a finer spacing."
        )
    return sites + origin + rng.uniform(-jitter, jitter, sites.shape)


def _enclosed(mesh: Mesh, place: Part, first: Floats, spacing: float, sides: Floats) -> Flags:
    """A site is inside if its column has entered more solids below it than it has left.

    Each column is followed once, which is far quicker than `Enclosure.contains` for each site.
    """
    solids, counts = checks.checked("fill", "the mesh", mesh, enclosures_of), sides.astype(int)
    corners = np.concatenate([solid.vertices[solid.faces] for solid in solids])
    corners = (corners @ place._rotation.T + place.position - first) / spacing - (*NUDGE, 0)
    low = np.ceil(corners[..., :2].min(axis=1)).astype(int).clip(0)
    spans = (np.floor(corners[..., :2].max(axis=1)).astype(int).clip(max=counts[:2] - 1) + 1 - low).clip(0)
    triangle, within = runs_of(spans.prod(axis=1))
    column = low[triangle] + np.column_stack(np.divmod(within, spans[triangle, 1]))
    arms = corners[triangle, :, :2] - column[:, None]
    following, last = np.roll(arms, -1, axis=1), np.roll(arms, -2, axis=1)
    weights = following[..., 0] * last[..., 1] - following[..., 1] * last[..., 0]
    hits = (weights > 0).all(axis=1) | (weights < 0).all(axis=1)
    heights = (weights * corners[triangle, :, 2])[hits].sum(axis=1) / weights[hits].sum(axis=1)
    entered, levels = np.zeros(counts + (0, 0, 1), np.int16), np.ceil(heights).astype(int).clip(0, counts[2])
    np.add.at(entered, (*column[hits].T, levels), np.where(weights[hits, 0] < 0, 1, -1))
    return np.asarray(entered.cumsum(axis=2, dtype=np.int16)[..., :-1].ravel() > 0)
