"""Where joints are, and how their axes lie."""

from collections.abc import Sequence, Set
from functools import cached_property

import numpy as np

from taichi_phys.arrays import Floats, Ints
from taichi_phys.collision.colliders import Poses
from taichi_phys.geometry.poses import inverted, pose_of
from taichi_phys.rigid.joint_kinds import anchors_of, frames_of
from taichi_phys.scene.bodies import Solid, pose_at
from taichi_phys.scene.joints import Joint
from taichi_phys.scene.robot_parts import RobotLink


class JointFrames:
    """A joint has one on each of its sides, which part as it turns or slides. A robot's link has its own."""

    def __init__(self, joints: Sequence[Joint], solids: Sequence[Solid]) -> None:
        self._joints, self._solids = joints, solids

    def posed(self, poses: Poses, broken: Set[Joint]) -> Floats:
        """(n, 4, 4), in the world."""
        carriers, frames = self._carried
        is_whole = np.ones(len(frames), bool)
        is_whole[: 2 * len(self._joints)] = np.repeat([joint not in broken for joint in self._joints], 2)
        if not is_whole.any():
            return frames[:0]
        return np.concatenate([pose_of(*poses), [np.eye(4)]])[carriers[is_whole]] @ frames[is_whole]

    @cached_property
    def _carried(self) -> tuple[Ints, Floats]:
        """Each frame's solid, or -1 for the world, and its pose there."""
        indices = {solid: index for index, solid in enumerate(self._solids)}
        carriers, frames = [], []
        for joint in self._joints:
            for body, anchor, axes in zip(
                (joint.a, joint.b), anchors_of(joint), frames_of(joint), strict=True
            ):
                frame = np.r_[np.column_stack([axes, anchor]), [(0, 0, 0, 1)]]
                carriers.append(indices[body] if body else -1)
                frames.append(inverted(pose_of(*pose_at(body, 0.0))) @ frame if body else frame)
        links = [index for solid, index in indices.items() if isinstance(solid, RobotLink)]
        return np.array(carriers + links, int), np.reshape(frames + [np.eye(4)] * len(links), (-1, 4, 4))
