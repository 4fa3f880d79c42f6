"""The attachments of a system's objects, as points."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Flags, Floats, Ints
from taichi_phys.collision.colliders import Colliders, Poses
from taichi_phys.particles.fittings import Fitted
from taichi_phys.scene import shapes
from taichi_phys.scene.attachment import Attachment
from taichi_phys.scene.bodies import RigidBody
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.unfolding import whole_of

SHALLOW = 0.01
"""Of its distance from the body's origin: a point that is no deeper than this is on the surface."""

NOWHERE = -1

Grips: TypeAlias = Mapping[Attachment, Floats]
"""The attachments that hold, each with the places of its points in its body's axes."""


class Tieable(NamedTuple):
    """An object's range among its system's points."""

    span: slice
    points_of: Callable[[Ints], Ints] = np.asarray


class Ties:
    def __init__(
        self, items: Sequence[SceneItem], objects: Mapping[SceneItem, Tieable], colliders: Colliders
    ) -> None:
        own = [item for item in items if isinstance(item, Attachment) and item.obj in objects]
        self._colliders, self._spans = colliders, {tie: objects[tie.obj].span for tie in own}
        self.points = {
            tie: span.start + np.unique(objects[tie.obj].points_of(np.asarray(tie.indices)))
            for tie, span in self._spans.items()
        }
        self.grips: Grips = {}
        self.buried = np.full(max((each.span.stop for each in objects.values()), default=0), NOWHERE)
        """For each point: the solid that it was inside when that took hold of its object."""

    def __len__(self) -> int:
        return len(self.points)

    @property
    def all_points(self) -> Ints:
        return np.unique(np.concatenate([np.zeros(0, int), *self.points.values()]))

    @property
    def fitted(self) -> list[Fitted]:
        return [Fitted(tie.body, self.points[tie], places) for tie, places in self.grips.items()]

    @property
    def idle_solids(self) -> list[int]:
        """Those that have attachments, and hold nothing now."""
        idle = {tie.body for tie in self.points} - {tie.body for tie in self.grips}
        return self.with_other_links(self._colliders.numbers[body] for body in idle)

    def with_other_links(self, solids: Iterable[int]) -> list[int]:
        """A whole robot holds what one link does: its fingers shut on points that cannot give way."""
        wholes = {whole_of(self._colliders.solids[solid]) for solid in solids}
        return [number for solid, number in self._colliders.numbers.items() if whole_of(solid) in wholes]

    def hold(self, grips: Grips) -> None:
        self.grips = {tie: grips[tie] for tie in self.points if tie in grips}

    def grip(self, tie: Attachment, positions: Floats, poses: Poses) -> Floats:
        """Note the points that are buried, and return the places of those that are tied."""
        solid, span = self._colliders.numbers[tie.body], self._spans[tie]
        self.buried[span][_is_inside(tie.body, _seen_from(solid, poses, positions[span]))] = solid
        return _seen_from(solid, poses, positions[self.points[tie]])

    def unearth(self, positions: Callable[[], Floats]) -> bool:
        """Once its body has let go, a point is buried only until it comes out. Returns whether any has."""
        is_loose, before = self.buried != NOWHERE, self.buried.copy()
        for tie in self.grips:
            is_loose[self._spans[tie]] &= before[self._spans[tie]] != self._colliders.numbers[tie.body]
        for solid in np.unique(before[is_loose]):
            points, body = np.flatnonzero(is_loose & (before == solid)), self._colliders.solids[solid]
            assert isinstance(body, RigidBody)
            places = _seen_from(solid, self._colliders.poses, positions()[points])
            self.buried[points[~_is_inside(body, places)]] = NOWHERE
        return not np.array_equal(before, self.buried)

    def passed_solids(self) -> Ints:
        """For each point: the one that it passes through, because it is tied to it or buried in it."""
        solids = self.buried.copy()
        for tie in self.grips:
            solids[self.points[tie]] = self._colliders.numbers[tie.body]
        return solids


def _seen_from(solid: int, poses: Poses, positions: Floats) -> Floats:
    turn = Rotation.from_quat(poses.orientations[solid])
    places: Floats = turn.inv().apply(positions - poses.positions[solid])
    return places


def _is_inside(body: RigidBody, places: Floats) -> Flags:
    """Not those that lie on its surface."""
    around = (places[:, None] * (1 + SHALLOW * np.r_[np.eye(3), -np.eye(3)])).reshape(-1, 3)
    return np.asarray(shapes.contains(body.shape, around).reshape(-1, 6).all(axis=1))
