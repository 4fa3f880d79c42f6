"""Several goals at once on one skeleton."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Flags, Floats, in_rows
from taichi_phys.errors import SceneError
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.poses import pose_of
from taichi_phys.kinematics.goal_solver import ITERATIONS, RESTARTS, Effort, GoalSolver
from taichi_phys.kinematics.result import IKResult
from taichi_phys.runtime import backend
from taichi_phys.runtime.memory import Memory
from taichi_phys.scene.bodies import Ground, RigidBody, pose_at
from taichi_phys.scene.goals import LookAt, Reach
from taichi_phys.scene.shapes import Compound, Shape
from taichi_phys.scene.skeleton import Skeleton
from taichi_phys.scene.targets import is_pose

OWNER = "solve_goals"

CPU_BATCH, GPU_BATCH = 2**18, 2**24
"""Entries of the problems' matrices. A larger batch is solved in parts, so that Ctrl-C is heard."""


@dataclass(frozen=True, eq=False)
class GoalsResult(IKResult):
    """The errors have a last axis along the goals. `converged` is for them all, and for the clearance."""

    gap: Floats
    """From the moving links to the nearest obstacle, m. The true gap is no less. Infinite with none."""
    clear: Flags
    """Whether the gap is at least the clearance."""


def solve_goals(
    goals: Reach | LookAt | Sequence[Reach | LookAt],
    q0: ArrayLike | None = None,
    rest: ArrayLike | None = None,
    obstacles: Any = (),
    *,
    clearance: float = 0.01,
    dt: float | None = None,
    position_tolerance: float = 1e-4,
    rotation_tolerance: float = 1e-3,
    iterations: int = ITERATIONS,
    restarts: int | None = None,
    seed: int = 0,
) -> GoalsResult:
    """Joint values that meet all the goals, or share the miss by weight. See docs/goals.md.

    Spare freedom keeps `clearance` (m) from the obstacles, and goes to `rest`, or else stays near `q0`.
    With `dt` (s) it is one step of following from `q0`, at the joints' speeds, and clearance comes first.
    """
    wanted = checks.checked(OWNER, "goals", goals, _goals)
    skeleton, clearance = (
        wanted[0]._skeleton,
        checks.checked(OWNER, "clearance", clearance, checks.non_negative),
    )
    shapes, poses = checks.checked(OWNER, "obstacles", obstacles, _obstacles)
    dt = checks.checked(OWNER, "dt", dt, checks.optional(checks.positive))
    if dt is not None and q0 is None:
        raise SceneError(f"{OWNER}: dt makes it a step from q0, but there is no q0. Give the last step's q.")
    if dt is not None and restarts:
        raise SceneError(f"{OWNER}: a step of dt cannot restart, since it would jump. Leave one of them out.")
    effort = Effort(
        checks.checked(OWNER, "position_tolerance", position_tolerance, checks.positive),
        checks.checked(OWNER, "rotation_tolerance", rotation_tolerance, checks.positive),
        checks.checked(OWNER, "iterations", iterations, checks.whole(1, 10**6)),
        checks.checked(OWNER, "restarts", RESTARTS if restarts is None else restarts, checks.whole(0, 10**6)),
        checks.checked(OWNER, "seed", seed, checks.whole(0)),
    )
    batch, start, posture, targets = _broadcast(skeleton, wanted, q0, rest)
    q, gap = np.zeros(start.shape), np.zeros(len(start))
    backend.init()
    most = (CPU_BATCH if backend.on_cpu() else GPU_BATCH) // (len(skeleton.limits) + 8) ** 2
    capacity = max(min(len(q), most), 1)
    with contextlib.closing(Memory()) as memory:
        solver = GoalSolver(memory, skeleton, wanted, shapes, clearance, effort, capacity)
        solver.obstacles.place(poses)
        for first in range(0, len(q), capacity):
            part = slice(first, first + capacity)
            q[part], gap[part] = solver.solve(
                start[part],
                [target[part] for target in targets],
                None if posture is None else posture[part],
                dt,
                dodges=bool(shapes) and dt is None,
            )
    q = q.reshape(*batch, len(skeleton.limits))
    distances, angles = solver.rig.errors(q, [np.asarray(goal.target) for goal in wanted])
    gap = gap.reshape(batch) if len(solver.rig.balls) else np.full(batch, np.inf)
    is_met = (distances <= effort.position_tolerance) & (angles <= effort.rotation_tolerance)
    return GoalsResult(q, is_met.all(axis=-1) & (gap >= clearance), distances, angles, gap, gap >= clearance)


def _broadcast(
    skeleton: Skeleton, goals: Sequence[Reach | LookAt], q0: ArrayLike | None, rest: ArrayLike | None
) -> tuple[tuple[int, ...], Floats, Floats | None, list[Floats]]:
    """The batch's shape; and the start, the rest posture and the targets, with one axis along it."""
    posture = None if rest is None else skeleton._within_limits(OWNER, "rest", rest)
    usual = skeleton._home if posture is None else posture
    start = usual if q0 is None else skeleton._within_limits(OWNER, "q0", q0)
    targets = [np.asarray(goal.target, float) for goal in goals]
    arrays = [(start, 1), (usual, 1), *((target, 1 + is_pose(target)) for target in targets)]
    shapes = [array.shape[:-axes] for array, axes in arrays]
    try:
        batch = np.broadcast_shapes(*shapes)
    except ValueError:
        raise SceneError(
            f"{OWNER}: the batches do not broadcast. That of q0 is {shapes[0]}, of rest {shapes[1]}, "
            f"and of the goals' targets {', '.join(map(str, shapes[2:]))}."
        ) from None
    start, usual, *targets = (in_rows(array, batch, array.shape[-axes:]) for array, axes in arrays)
    return batch, start, None if posture is None else usual, targets


def _goals(value: Any) -> list[Reach | LookAt]:
    goals = checks.one_or_several(value)
    if not goals or not all(isinstance(goal, Reach | LookAt) for goal in goals):
        raise checks.Invalid(f"must be a list of one or more Reach and LookAt, not {checks.shown(value)}.")
    for index, goal in enumerate(goals):
        if not isinstance(goal.robot, Skeleton):
            raise checks.Invalid(f"at index {index} is for a Robot in a scene. Give it the robot's skeleton.")
        if goal.robot is not goals[0].robot:
            raise checks.Invalid(
                f"at index {index} is for another skeleton than the first. Solve each apart."
            )
    return goals


def _obstacles(value: Any) -> tuple[list[Shape | Mesh | None], Floats]:
    shapes, poses = list[Shape | Mesh | None](), []
    for index, entry in enumerate(checks.one_or_several(value)):
        if isinstance(entry, RigidBody) and not entry.static:
            raise checks.Invalid(
                f"at index {index} is a body that moves. Give it static=True, or give (shape, position)."
            )
        if isinstance(entry, Ground | RigidBody):
            shapes.append(entry.shape if isinstance(entry, RigidBody) else None)
            poses.append(pose_of(*pose_at(entry, 0.0)))
            continue
        try:
            shapes.append(Compound([entry]))
        except SceneError:
            raise checks.Invalid(
                f"at index {index} must be a static RigidBody, a Ground, or (shape, position) with an "
                f"orientation or not, but is {checks.shown(entry)}. Several go in a list."
            ) from None
        poses.append(np.eye(4))
    return shapes, np.reshape(poses, (-1, 4, 4))
