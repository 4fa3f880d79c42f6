"""The bodies of a picture, posed all at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, Ints
from taichi_phys.collision.colliders import Poses
from taichi_phys.geometry import topology
from taichi_phys.render.palette import body_colors, contrast
from taichi_phys.render.skins import is_loose, looks_of
from taichi_phys.scene.bodies import RigidBody, Solid


class Carried:
    """Vectors in the axes of solids. Neighbours that have equally many are turned together."""

    def __init__(self, solids: Sequence[int], vectors: Sequence[Floats]) -> None:
        starts = np.flatnonzero(np.diff([len(own) for own in vectors], prepend=-1)).tolist()
        self._runs = [
            (np.array(solids[start:end]), np.array(vectors[start:end]))
            for start, end in zip(starts, [*starts[1:], len(vectors)], strict=False)
        ]

    def directions(self, poses: Poses) -> Floats:
        return self.points(poses._replace(positions=np.zeros_like(poses.positions)))

    def points(self, poses: Poses) -> Floats:
        placed = [np.zeros((0, 3))]
        for solids, vectors in self._runs:
            rotations = Rotation.from_quat(poses.orientations[solids]).as_matrix()
            placed.append((_turned(vectors, rotations) + poses.positions[solids, None]).reshape(-1, 3))
        return np.concatenate(placed)


class Bodies:
    def __init__(self, solids: Sequence[Solid], first_color: int) -> None:
        """`first_color` counts the colours that other objects have taken."""
        bodies = {index: solid for index, solid in enumerate(solids) if isinstance(solid, RigidBody)}
        looks = dict(zip(bodies, looks_of(list(bodies.values())), strict=True))
        self.vertices = {index: look.skin.vertices for index, look in looks.items()}
        """By the solid's index, and of those that are not drawn too."""
        self.shown = shown = [index for index, body in bodies.items() if body.visible]
        colors = {index: bodies[index].color for index in shown}
        plain = [index for index in shown if colors[index] is None and is_loose(bodies[index])]
        colors |= zip(plain, body_colors(first_color + len(plain))[first_color:], strict=True)
        self.colors = colors
        """Of those that are drawn. None leaves a body the colours of its parts."""

        shown.sort(key=lambda index: len(self.vertices[index]))
        self._points = self.carried(shown)
        self._normals = Carried(shown, [looks[index].skin.normals for index in shown])
        faces: list[Ints] = [np.zeros((0, 3), int)]
        paints: list[Floats] = [np.zeros((0, 4))]
        paleness: list[Floats] = [np.zeros(0)]
        first = 0
        for index in shown:
            look = looks[index]
            faces.append(first + look.skin.faces)
            paints.append(look.paints.copy())
            paleness.append(look.paleness)
            if colors[index] is not None:
                paints[-1][:, :3] = colors[index]
            first += len(look.paints)
        self.faces, self.paints = np.concatenate(faces), np.concatenate(paints)
        self.paints[:, :3] += np.concatenate(paleness)[:, None] * contrast(self.paints[:, :3])

    @cached_property
    def edges(self) -> Ints:
        return topology.edges_of(self.faces)

    def carried(self, solids: Sequence[int]) -> Carried:
        """The vertices of some, from the body with the fewest up."""
        solids = sorted(solids, key=lambda index: len(self.vertices[index]))
        return Carried(solids, [self.vertices[index] for index in solids])

    def posed(self, poses: Poses) -> tuple[Floats, Floats]:
        """The positions and the normals of those that are drawn."""
        return self._points.points(poses), self._normals.directions(poses)


def _turned(vectors: Floats, rotations: Floats) -> Floats:
    """A large matrix product would wake BLAS's threads, to compete with Taichi's."""
    if vectors.shape[1] > 4096:
        return np.asarray(np.einsum("bij,bvj->bvi", rotations, vectors))
    return vectors @ rotations.transpose(0, 2, 1)
