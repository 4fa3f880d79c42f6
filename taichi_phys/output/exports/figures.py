"""Each object as points and cells in the world, for the formats that have a mesh for each frame."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Array, Floats, Ints
from taichi_phys.geometry.polygons import Polygons
from taichi_phys.output.exports.cast import Cast, Role
from taichi_phys.output.exports.faces import NO_FACES, joined
from taichi_phys.output.exports.shells import Shell
from taichi_phys.output.moments import Moment
from taichi_phys.scene.rope import Rope
from taichi_phys.simulation.measures import point_strains

DETAIL = 1 / 6
"""Of round bodies, beside a picture's. Every frame repeats their meshes."""


class Figure(NamedTuple):
    role: Role
    positions: Floats
    velocities: Floats
    colors: Floats
    """One, or one for each point. So are the rest."""
    faces: Polygons = NO_FACES
    radii: Floats | float = 0.0
    strains: Floats | float = 0.0

    @property
    def links(self) -> Ints:
        """A rope's."""
        count = len(self.positions) - 1 if isinstance(self.role.item, Rope) else 0
        return np.arange(count)[:, None] + (0, 1)


class Figures:
    """Cloth, ropes and soft bodies come first, so that a garment's indices are its own; particles last."""

    def __init__(self, cast: Cast) -> None:
        self._cast, shells = cast, cast.shells(DETAIL)
        self._bodies = {
            index: _as_one(shells[index]) for index, role in cast.bodies.items() if role.item.visible
        }
        self.roles = [*cast.sets, *(cast.bodies[index] for index in self._bodies), *cast.clouds]

    def at(self, moment: Moment, with_motion: bool) -> list[Figure]:
        """Without motion, strains and the velocities of bodies are left at zero."""
        painted = self._cast.painted(moment)
        clouds = [Figure(r, c.positions, c.velocities, colors, radii=c.radii) for r, c, colors in painted]
        return [*self._deformables(moment, with_motion), *self._solids(moment), *clouds]

    def _deformables(self, moment: Moment, with_strains: bool) -> Iterator[Figure]:
        cast, snapshot = self._cast, moment.snapshot
        for posed, (span, _) in zip(cast.posed(moment), snapshot.parts, strict=True):
            role, each, positions, velocities, colors = posed
            strains = each.to_vertices(point_strains(each, snapshot.points[span])) if with_strains else 0.0
            radius = role.item.radius if isinstance(role.item, Rope) else 0.0
            yield Figure(role, positions, velocities, colors, cast.faces(posed), radius, strains)

    def _solids(self, moment: Moment) -> Iterator[Figure]:
        if not self._bodies:
            return
        (origins, orientations), pivots = moment.snapshot.poses, moment.snapshot.pivots
        turns = Rotation.from_quat(orientations).as_matrix()
        speeds, spins = moment.readings.get("speeds", np.zeros((2, *origins.shape)))
        for index, (vertices, faces, colors) in self._bodies.items():
            arms = np.einsum("ij,vj->vi", turns[index], vertices)
            velocities = speeds[index] + np.cross(spins[index], arms - turns[index] @ pivots[index])
            yield Figure(self._cast.bodies[index], origins[index] + arms, velocities, colors, faces)


def firsts_of(figures: Sequence[Figure]) -> list[int]:
    """Where each one's points start among those of all."""
    return np.cumsum([0, *(len(figure.positions) for figure in figures[:-1])]).tolist()


def point_data(figures: Sequence[Figure]) -> dict[str, Array]:
    """A row for each point of them all."""

    def gathered(values: Sequence[Floats | float], kind: str, *shape: int) -> Array:
        rows = zip(values, figures, strict=True)
        return np.concatenate([np.broadcast_to(v, (len(f.positions), *shape)) for v, f in rows]).astype(kind)

    return {
        "position": gathered([figure.positions for figure in figures], "f8", 3),
        "velocity": gathered([figure.velocities for figure in figures], "f4", 3),
        "strain": gathered([figure.strains for figure in figures], "f4"),
        "radius": gathered([figure.radii for figure in figures], "f4"),
        "color": gathered([np.rint(255 * figure.colors) for figure in figures], "u1", 3),
        "object": gathered([figure.role.number for figure in figures], "i4"),
    }


def vertex_uvs(faces: Polygons, count: int) -> Floats | None:
    """At a seam, those of one side."""
    if faces.uvs is None:
        return None
    uvs = np.zeros((count, 2))
    uvs[faces.corners] = faces.uvs
    return uvs


def _as_one(shells: Sequence[Shell]) -> tuple[Floats, Polygons, Floats]:
    counts = [len(shell.vertices) for shell in shells]
    faces = joined([shell.faces for shell in shells], np.cumsum([0, *counts[:-1]]).tolist())
    colors = np.repeat([shell.color for shell in shells], counts, axis=0)
    return np.concatenate([shell.vertices for shell in shells]), faces, colors
