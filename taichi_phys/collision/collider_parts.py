"""Solids, taken apart into the simple shapes and meshes that cloth and particles meet."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.scene.bodies import RigidBody, Solid, is_dynamic
from taichi_phys.scene.shapes import Part, Shape, mesh_of, parts_of


class ColliderPart(NamedTuple):
    given: Part | None
    """As the body's shape has it. None is the ground."""
    shape: Shape | Mesh | None
    """A simple shape or a mesh, in the given part's axes but about `origin`."""
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    """In the body's axes."""


class ColliderParts:
    """Bodies of one shape share their parts, so that what is made of each is made once."""

    def __init__(self, solids: Sequence[Solid]) -> None:
        self.distinct: list[ColliderPart] = []
        known: dict[object, range] = {}
        spans = []
        for solid in solids:
            key = (solid.shape, pivot_of(solid)) if isinstance(solid, RigidBody) else None
            if key not in known:
                parts = _parts_of(*key) if key else [ColliderPart(None, None)]
                known[key] = range(len(self.distinct), len(self.distinct) + len(parts))
                self.distinct += parts
            spans.append(known[key])
        self.kinds = np.array([kind for span in spans for kind in span], int)
        """Each collider's index in `distinct`."""
        self.owners = np.repeat(np.arange(len(solids)), np.array([len(span) for span in spans], int))
        """Each collider's solid."""
        origins = np.array([part.origin for part in self.distinct]).reshape(-1, 3)[self.kinds]
        turns = [part.given.orientation if part.given else (0, 0, 0, 1) for part in self.distinct]
        orientations = np.array(turns, float).reshape(-1, 4)[self.kinds]
        self._offset = np.flatnonzero(origins.any(axis=1) | orientations[:, :3].any(axis=1))
        self._origins, self._orientations = origins[self._offset], orientations[self._offset]

    def __len__(self) -> int:
        return len(self.kinds)

    def posed(self, positions: Floats, orientations: Floats) -> tuple[Floats, Floats]:
        """The colliders' poses, from those of the solids."""
        positions, orientations = positions[self.owners], orientations[self.owners]
        if len(self._offset):
            turns = Rotation.from_quat(orientations[self._offset])
            positions[self._offset] += turns.apply(self._origins)
            orientations[self._offset] = (turns * Rotation.from_quat(self._orientations)).as_quat()
        return positions, orientations


def pivot_of(solid: Solid) -> tuple[float, ...] | None:
    """If it moves, the point of it that goes straightest."""
    if not isinstance(solid, RigidBody) or solid.static:
        return None
    return tuple(solid._form.bulk.centre.tolist()) if is_dynamic(solid) else (0.0, 0.0, 0.0)


def _parts_of(shape: Shape | Mesh, pivot: tuple[float, ...] | None) -> list[ColliderPart]:
    """Within a frame or a span a collider's origin goes straight, so a mesh takes the pivot for its own.

    A simple shape must keep its centre. That cuts the corner towards the pivot, so no gaps open.
    """
    parts = []
    for part in parts_of(shape):
        mesh = mesh_of(part.shape)
        if mesh is None or pivot is None or pivot == part.position:
            parts.append(ColliderPart(part, mesh or part.shape, part.position))
        else:
            shift = np.subtract(part.position, pivot) @ part._rotation
            parts.append(ColliderPart(part, Mesh(mesh.vertices + shift, mesh.faces), pivot))
    return parts
