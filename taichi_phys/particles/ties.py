"""The attachments of a system's objects, as points."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys import checks
from taichi_phys.arrays import Floats, Ints
from taichi_phys.collision.colliders import Colliders
from taichi_phys.errors import SceneError
from taichi_phys.particles.fittings import Fitted
from taichi_phys.scene import shapes
from taichi_phys.scene.attachment import Attachment
from taichi_phys.scene.bodies import RigidBody, pose_at
from taichi_phys.scene.objects import SceneItem

SHALLOW = 0.01
"""Of its distance from the body's origin: a point that is no deeper than this is on the surface."""


class Tie(NamedTuple):
    attachment: Attachment
    fitted: Fitted
    ignoring: Ints
    """The points that pass through the body while it holds: those tied, and those buried."""
    buried: Ints
    """Those that start inside it."""


class Tieable(NamedTuple):
    """An object's points, which start at `first` among its system's."""

    first: int
    positions: Floats
    masses: Floats
    points_of: Callable[[Ints], Ints] = np.asarray


def ties_among(items: Sequence[SceneItem], objects: Mapping[SceneItem, Tieable]) -> list[Tie]:
    ties = []
    for item in items:
        if isinstance(item, Attachment) and item.obj in objects:
            first, positions, masses, points_of = objects[item.obj]
            tied = np.unique(points_of(np.asarray(item.indices)))
            fitted = Fitted(item.body, first + tied, positions[tied], masses[tied])
            buried = _inside(item.body, positions, *pose_at(item.body, 0.0))
            ties.append(Tie(item, fitted, first + np.union1d(tied, buried), first + buried))
    _refuse_shared_points(ties)
    return ties


def _refuse_shared_points(ties: Sequence[Tie]) -> None:
    holders: dict[int, Attachment] = {}
    for tie in ties:
        for point in tie.fitted.points.tolist():
            if (other := holders.setdefault(point, tie.attachment)) is not tie.attachment:
                raise SceneError(
                    f"{checks.label(tie.attachment)}: indices holds a place on {checks.label(other.obj)} "
                    f"that {checks.label(other)} holds too. Tie each to one body."
                )


def ignoring_now(tie: Tie, is_held: bool, positions: Callable[[], Floats], colliders: Colliders) -> Ints:
    """Once it is released, a point passes through the body only until it has come out."""
    if is_held:
        return tie.ignoring
    body = tie.attachment.body
    pose = (part[colliders.numbers[body]] for part in colliders.poses)
    return tie.buried[_inside(body, positions()[tie.buried], *pose)] if len(tie.buried) else tie.buried


def _inside(body: RigidBody, positions: Floats, origin: Floats, orientation: Floats) -> Ints:
    """Not those that lie on its surface."""
    own = Rotation.from_quat(orientation).inv().apply(positions - origin)
    around = (own[:, None] * (1 + SHALLOW * np.r_[np.eye(3), -np.eye(3)])).reshape(-1, 3)
    inside = [shapes.contains(part.shape, part.within(around)) for part in shapes.parts_of(body.shape)]
    return np.flatnonzero(np.any(inside, axis=0).reshape(-1, 6).all(axis=1))
