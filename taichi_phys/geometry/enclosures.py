"""The separate solids that a closed mesh encloses, and which points are inside them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from taichi_phys.arrays import Flags, Floats, Ints, lengths, runs_of
from taichi_phys.checks import Invalid
from taichi_phys.errors import count_of
from taichi_phys.geometry import topology
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.surface import is_repeated

NUDGE = 3.1e-8, 7.3e-8
"""Of the extent: takes rays off the edges of a mesh that is aligned with the points."""

COLUMNS = 96
"""Along X and along Y, to sort faces into."""

BATCH = 4096
"""Points at a time, to bound the memory."""

NO_THICKNESS = 1e-6
"""Of the extent."""


@dataclass(frozen=True, eq=False)
class Enclosure:
    """One solid: a closed shell, and those of its cavities. Every face looks away from the material."""

    vertices: Floats
    faces: Ints

    @cached_property
    def area_vectors(self) -> Floats:
        return topology.area_vectors(self.vertices, self.faces)

    @cached_property
    def area(self) -> float:
        return float(lengths(self.area_vectors).sum())

    @cached_property
    def volume(self) -> float:
        return topology.volume(self.vertices, self.faces)

    @cached_property
    def bounds(self) -> Floats:
        return np.array([self.vertices.min(axis=0), self.vertices.max(axis=0)])

    @property
    def extent(self) -> float:
        return float(np.ptp(self.bounds, axis=0).max())

    @property
    def thickness(self) -> float:
        """That of a plate with the same volume and area."""
        return 2 * self.volume / self.area

    def contains(self, points: Floats) -> Flags:
        batches = np.array_split(points, len(points) // BATCH + 1)
        return np.concatenate([self._is_left_by_rays(batch) for batch in batches])

    def _is_left_by_rays(self, points: Floats) -> Flags:
        """Whether a ray up from each point leaves the solid more often than it enters."""
        points = points + self.extent * np.array([*NUDGE, 0])
        point, face = self._faces_in_column(points)
        arms = self.vertices[self.faces[face]] - points[point, None]
        following, last = arms[:, [1, 2, 0]], arms[:, [2, 0, 1]]
        weights = following[..., 0] * last[..., 1] - following[..., 1] * last[..., 0]
        side = np.sign(weights[:, 0])
        is_crossed = (side[:, None] * weights > 0).all(axis=1) & (
            side * (weights * arms[..., 2]).sum(axis=1) > 0
        )
        return np.bincount(point, side * is_crossed, len(points)) > 0

    def _faces_in_column(self, points: Floats) -> tuple[Ints, Ints]:
        """Pairs of a point and a face that may be above or below it."""
        faces, starts = self._columns
        wanted = self._column_of(points) @ (COLUMNS, 1)
        point, place = runs_of(np.diff(starts)[wanted])
        return point, faces[starts[wanted][point] + place]

    @cached_property
    def _columns(self) -> tuple[Ints, Ints]:
        """The faces in each column of a grid in XY, end to end, and where each column's faces start."""
        corners = self._column_of(self.vertices)[self.faces]
        first, spans = corners.min(axis=1), np.ptp(corners, axis=1) + 1
        face, within = runs_of(spans.prod(axis=1))
        columns = (first[face] + np.column_stack(np.divmod(within, spans[face, 1]))) @ (COLUMNS, 1)
        return face[np.argsort(columns)], np.r_[0, np.bincount(columns, minlength=COLUMNS**2).cumsum()]

    def _column_of(self, points: Floats) -> Ints:
        low, high = self.bounds[:, :2]
        return ((points[:, :2] - low) / (high - low) * COLUMNS).clip(0, COLUMNS - 1).astype(int)


def enclosures_of(mesh: Mesh) -> list[Enclosure]:
    """However the mesh is wound. A shell that lies wholly in the material of another is a cavity."""
    solids: list[Enclosure] = []
    for shell in sorted(_shells(*_closed(mesh)), key=lambda shell: -shell.volume):
        if shell.volume <= NO_THICKNESS * shell.area * shell.extent:
            raise Invalid("has a piece that encloses no volume. Remove it, or use Cloth for a sheet.")
        host = next((solid for solid in solids if _holds(solid, shell)), None)
        if host is None:
            solids.append(shell)
        else:
            hollowed = np.r_[host.faces, shell.faces[:, ::-1] + len(host.vertices)]
            solids[solids.index(host)] = Enclosure(np.r_[host.vertices, shell.vertices], hollowed)
    return solids


def _shells(vertices: Floats, faces: Ints) -> Iterator[Enclosure]:
    """Each facing out. Those that touch along an edge are apart, but those that share a wall are one."""
    faces = topology.wound_alike(vertices, faces)
    pairs, is_manifold = topology.neighbours(faces)
    patches = topology.components(len(faces), pairs[is_manifold] // 3)
    is_open = np.array([len(topology.open_edges(faces[patches == p])) > 0 for p in range(patches.max() + 1)])
    labels = topology.components(
        len(faces), pairs[is_manifold | is_open[patches[pairs // 3]].all(axis=1)] // 3
    )
    for label in range(labels.max() + 1):
        shell = Enclosure(*topology.compacted(vertices, faces[labels == label]))
        yield shell if shell.volume > 0 else Enclosure(shell.vertices, shell.faces[:, ::-1])


def _holds(solid: Enclosure, shell: Enclosure) -> bool:
    is_boxed = (solid.bounds[0] < shell.bounds[0]).all() and (shell.bounds[1] < solid.bounds[1]).all()
    return bool(is_boxed and solid.contains(shell.vertices).all())


def _closed(mesh: Mesh) -> tuple[Floats, Ints]:
    """The mesh with its split seams joined. Only an open mesh is welded, lest touching pieces fuse."""
    vertices, faces = mesh.vertices, mesh.faces
    if len(topology.open_edges(faces[~is_repeated(faces)])):
        vertices, faces = topology.welded(vertices, faces)
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    if not len(faces):
        raise Invalid("has no face with any area. Check its vertices.")
    once_each = faces[~is_repeated(faces)]
    if openings := len(topology.open_edges(once_each)):
        raise Invalid(
            f"has {count_of(openings, 'open edge')}, and so no inside to fill. "
            "Close its holes in a mesh editor, or use Cloth for a sheet."
        )
    # A wall between two parts is rightly stored for each, and without both an edge has an odd count of faces.
    counts = np.unique(topology.edge_keys(topology.half_edges(once_each)), return_counts=True)[1]
    return vertices, faces if (counts % 2).any() else once_each
