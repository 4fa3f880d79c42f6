"""Runs the iterative methods on the device, for a batch of targets at a time."""

import math
import weakref
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from taichi_phys.arrays import Floats, in_slices
from taichi_phys.kinematics.aiming_steps import GAP, GAP_TURN, ccd_step, fabrik_step
from taichi_phys.kinematics.block import stored_rows
from taichi_phys.kinematics.chain import Chain
from taichi_phys.kinematics.jacobian_steps import PULL, damped_step, pseudoinverse_step, transpose_step
from taichi_phys.kinematics.search_kernel import Method, work_through
from taichi_phys.kinematics.tries import RESUMES
from taichi_phys.kinematics.units import FARTHEST, TURN_WEIGHT, scrambled, windings
from taichi_phys.runtime import backend
from taichi_phys.runtime.language import BLOCK, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder, Replay

METHODS = {
    "dls": Method(damped_step, PULL.end, window=3, iterations=1000, restarts=200),
    "pseudoinverse": Method(pseudoinverse_step, PULL.end, window=3, iterations=1000, restarts=200),
    "transpose": Method(transpose_step, PULL.end, window=40, iterations=3000, restarts=50),
    "ccd": Method(ccd_step, GAP.first, window=30, iterations=3000, restarts=50),
    "fabrik": Method(fabrik_step, GAP_TURN.end, window=20, iterations=3000, restarts=50, uses_pivots=True),
}

BATCH = 2**23
"""Targets times joints in one batch. Each of those takes about 50 bytes."""

GPU_THREADS = 2**20
"""Threads times joints."""

CPU_LAUNCH, GPU_LAUNCH = 2**18, 2**11
"""Iterations times joints, after which a launch returns, so that Ctrl-C is heard and no driver times out."""

TARGETS_PER_THREAD = 128
"""Fewer would not repay waking it."""

LOYALTY = 0.05
"""A restart that misses too must be nearer by this share of the reach, to replace the answer that came from
a given q0. Or a link that follows a target out of reach would hop between branches."""

_searchers: "weakref.WeakKeyDictionary[Any, _Searcher]" = weakref.WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Effort:
    method: Method
    tolerances: Floats
    """A column of two: m, and rad."""
    iterations: int
    restarts: int
    seed: int
    follows: bool
    """Whether the starts are the user's, and so worth keeping near."""


def batch_size(chain: Chain) -> int:
    return max(BATCH // len(chain.tree.kinds), 256)


def search(chain: Chain, targets: Floats, starts: Floats, effort: Effort) -> tuple[Floats, Floats]:
    """The coordinates that come nearest each target, as far as f32 can tell, and each start's error."""
    if (program := backend.program()) is None or program not in _searchers:
        backend.init()
        program = backend.program()
    goals, rounded = in_slices(chain.from_origin, targets), in_slices(partial(_rounded, chain), starts)
    searcher = _searchers.pop(program, None) or _Searcher()  # one that is interrupted is dropped
    answers = searcher.run(chain, goals, rounded, effort)
    _searchers[program] = searcher
    return in_slices(partial(_restored, chain), answers, rounded, starts), answers[:, -1]


def _rounded(chain: Chain, starts: Floats) -> Floats:
    """In the kernel's units, with room for the error."""
    unwound = starts - windings(starts, chain.is_endless) if np.count_nonzero(chain.is_endless) else starts
    rounded = np.zeros((len(starts), starts.shape[1] + 1), np.float32)
    rounded[:, :-1] = unwound / chain.units[None]
    return rounded


def _restored(chain: Chain, answers: Floats, rounded: Floats, starts: Floats) -> Floats:
    """Only the move went through f32."""
    moves = answers.astype(float) - rounded.astype(float)
    return chain.nearest_turns(starts + moves[:, :-1] * chain.units[None], starts)


def _measures(chain: Chain, effort: Effort, are_poses: bool) -> Floats:
    """It aims inside the tolerances by what rounding may hide, but no closer than rounding allows."""
    (near,), (aligned,) = effort.tolerances.tolist()
    tolerances = near / chain.reach, aligned if are_poses else FARTHEST
    aims = [min(max(0.99 * each - chain.rounding, chain.rounding), FARTHEST) for each in tolerances]
    loyalty = LOYALTY if effort.follows else chain.blur
    return np.array([*aims, TURN_WEIGHT * are_poses, loyalty, TURN_WEIGHT * chain.blur, chain.reach])


class _Searcher:
    """Buffers and launches that are kept between calls, since making them takes longer than one target."""

    def __init__(self) -> None:
        self._memory = memory = Memory()
        self._joints, self._coordinates = memory.zeros(0, 4), memory.zeros(0, 4)
        self._measures, self._goals, self._answers = (memory.zeros(0) for _ in range(3))
        self._counts, self._unfinished = memory.zeros(0, dtype=int), memory.zeros(1, dtype=int)
        self._storage = memory.zeros(0, BLOCK)
        self._task: tuple[Chain, Effort, tuple[int, ...]] | None = None
        """What the buffers are set up for: all but the values of the targets and the starts."""
        self._replays: dict[tuple[Method, bool], Replay] = {}

    def run(self, chain: Chain, goals: Floats, starts: Floats, effort: Effort) -> Floats:
        if (task := (chain, effort, goals.shape)) != self._task:
            self._set_up(*task)
        self._memory.refill(self._goals, goals.ravel())
        self._memory.refill(self._answers, starts.ravel())
        self._launch.run()
        while self._unfinished.take_flag():
            counts, self._task = self._counts.read(), None
            counts[RESUMES] = True
            self._counts.write(counts)
            self._launch.run()
        return self._answers.read().reshape(starts.shape)

    def _set_up(self, chain: Chain, effort: Effort, shape: tuple[int, ...]) -> None:
        memory, targets, on_cpu = self._memory, shape[0], backend.on_cpu()
        joints, coordinates = len(chain.tree.kinds), len(chain.columns)
        if on_cpu:
            workers = max(min(targets // TARGETS_PER_THREAD, ti.cfg.cpu_max_num_threads), 1)
        else:
            workers = min(targets, GPU_THREADS // joints)
        groups = workers if on_cpu else math.ceil(workers / BLOCK)
        rounds = max((CPU_LAUNCH if on_cpu else GPU_LAUNCH) // (joints + coordinates), 1)
        sizes = [targets, workers, joints, coordinates, rounds]
        limits = [effort.iterations, effort.restarts, scrambled(effort.seed)]
        memory.reserve(self._storage, groups * stored_rows(coordinates))
        memory.refill(self._joints, chain.joint_table)
        memory.refill(self._coordinates, chain.coordinate_table)
        memory.refill(self._counts, np.array([*sizes, False, *limits]))
        memory.refill(self._measures, _measures(chain, effort, are_poses=len(shape) == 3))
        self._launch, self._task = (
            self._replay(effort.method, workers == 1 and on_cpu),
            (chain, effort, shape),
        )

    def _replay(self, method: Method, serial: bool) -> Replay:
        if (method, serial) not in self._replays:
            recorder = Recorder()
            tables = self._joints, self._coordinates, self._counts, self._measures
            buffers = *tables, self._goals, self._answers, self._storage, self._unfinished
            recorder.add("search", work_through, method, *buffers, nanoseconds=1, serial=serial)
            self._replays[method, serial] = recorder.finish()
        return self._replays[method, serial]
