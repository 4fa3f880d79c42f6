"""`solve_ik`, with its defaults. The whole call is timed."""

from collections.abc import Callable

import taichi_phys as tp
from benchmarks.crossings import Array
from benchmarks.engines.ik_harness import serve
from benchmarks.workloads.arm import Arm


def prepare(arm: Arm, method: str) -> Callable[[Array], Array]:
    tp.init("cpu")
    skeleton = tp.Skeleton.from_dh([(*row, 0) for row in arm.rows], modified=True, limits=arm.limits)
    home = arm.home
    return lambda targets: tp.solve_ik(skeleton, "tool", targets, method, q0=home).q


serve(prepare)
