"""A skeleton and its goals as the kernel's tables, and their true errors."""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Flags, Floats, Ints, dots, lengths
from taichi_phys.geometry.poses import angles_between, carried, pose_of, split
from taichi_phys.geometry.topology import components
from taichi_phys.geometry.tree import BALL, FIXED, PRISMATIC, Tree
from taichi_phys.kinematics.covers import cover_of
from taichi_phys.kinematics.goal_work import BALL_AXIS, EYE, LIMB
from taichi_phys.kinematics.units import reach_of
from taichi_phys.scene.goals import Goal, LookAt
from taichi_phys.scene.skeleton import Skeleton
from taichi_phys.scene.targets import is_pose, positions_of


class Rig:
    """Its tables are described in goal_work.py."""

    def __init__(self, skeleton: Skeleton, goals: Sequence[Goal], is_covered: bool) -> None:
        self._goals, whole = goals, skeleton._tree
        tips = [skeleton._index("solve_goals", goal.link) for goal in goals]
        self._tree = _with_offsets(whole.leading_to(tips), goals)
        self.reach = reach_of(self._tree, skeleton.limits)
        self.drivers: Flags = np.zeros((len(goals), len(skeleton.limits)), bool)
        """For each goal, the entries of q that move it."""
        for drivers, tip in zip(self.drivers, tips, strict=True):
            drivers[whole.leading_to([tip]).moved_columns()] = True
        groups = components(len(goals), np.argwhere(self.drivers @ self.drivers.T))
        self.limbs: Ints = np.unique(groups, return_index=True)[1][groups]
        """For each goal, the first of those that shared joints tie it to."""
        links = list(range(len(skeleton.links) * is_covered))
        tree = _with_offsets(whole.leading_to(links + tips), goals)
        moving = int((tree.kinds != FIXED).sum())
        self.ids, self.joints, rows = self._tables(tree, moving)
        self.ids[len(self.ids) - len(goals) :, LIMB] = self.limbs
        balls, carriers = [np.zeros((0, 4))], [np.zeros(0, int)]
        reach = reach_of(tree, skeleton.limits)
        for link, parent, origin in zip(links, tree.parents[moving:], tree.origins[moving:], strict=False):
            if parent >= 0:
                cover = cover_of(skeleton, link, reach)
                balls.append(np.column_stack([carried(origin, cover[:, :3]), cover[:, 3]]) / self.reach)
                carriers.append(np.full(len(cover), rows[parent]))
        self.balls, self.carriers = np.concatenate(balls), np.concatenate(carriers)
        """Those that cover the moving links, and the row that each rides on."""

    def errors(self, q: Floats, targets: Sequence[Floats | None]) -> tuple[Floats, Floats]:
        """In m and rad, with a last axis along the goals. Zero for what a goal does not ask."""
        frames, count = self._tree.frames(q), len(self._goals)
        distances, angles = np.zeros((2, *q.shape[:-1], count))
        for index, (goal, target) in enumerate(zip(self._goals, targets, strict=True)):
            if target is None:
                continue
            frame = frames[..., index - count, :, :]
            miss = positions_of(target) - frame[..., :3, 3]
            if isinstance(goal, LookAt):
                axis = frame[..., :3, :3] @ np.asarray(goal.axis, float)
                angles[..., index] = np.arctan2(lengths(np.cross(axis, miss)), dots(axis, miss))
                continue
            distances[..., index] = lengths(miss)
            if is_pose(target):
                angles[..., index] = angles_between(frame, target)
        return distances, angles

    def _tables(self, tree: Tree, moving: int) -> tuple[Ints, Floats, dict[int, int]]:
        """With the row at which each of the tree's ends."""
        positions, orientations = split(np.concatenate([tree.origins, [np.eye(4)]]))
        positions, first_tip = positions / self.reach, len(tree.kinds) - len(self._goals)
        ids, joints, rows = [(0, FIXED, 0, 0)], [np.zeros((3, 4))], {-1: 0}
        for row in [*range(moving), *range(first_tip, len(tree.kinds))]:
            parent, column, origin = rows[tree.parents[row]], tree.columns[row], row
            kind, axis = tree.kinds[row], tree.axes[row]
            if row >= first_tip and isinstance(goal := self._goals[row - first_tip], LookAt):
                kind, axis = EYE, np.asarray(goal.axis)
            freedoms = [(kind, axis / self.reach if kind == PRISMATIC else axis)]
            if kind == BALL:
                freedoms = list(zip((BALL_AXIS, BALL_AXIS, BALL), np.eye(3), strict=True))
            for part, (kind, axis) in enumerate(freedoms):
                ids.append((parent, kind, column + part, column))
                place = (*positions[origin], tree.multipliers[row])
                joints.append(np.array([place, orientations[origin], (*axis, tree.offsets[row])]))
                parent, origin = len(ids) - 1, -1
            rows[row] = parent
        return np.array(ids), np.concatenate(joints), rows


def _with_offsets(tree: Tree, goals: Sequence[Goal]) -> Tree:
    """Its last rows are moved to the points that count."""
    for index, goal in enumerate(goals):
        tree.origins[index - len(goals)] = tree.origins[index - len(goals)] @ pose_of(goal.offset)
    return tree
