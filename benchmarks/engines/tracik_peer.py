"""TRAC-IK: two threads that race, each with restarts, for up to 5 ms a target."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from trac_ik import TracIK

from benchmarks.crossings import Array
from benchmarks.engines.ik_harness import serve
from benchmarks.workloads.arm import POSITION_TOLERANCE, Arm


def prepare(arm: Arm, method: str) -> Callable[[Array], Array]:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "arm.urdf")).write_text(_urdf(arm))
        tip, bound = f"link{len(arm.rows)}", POSITION_TOLERANCE / 2  # on each axis
        solver = TracIK("link0", tip, str(path), timeout=0.005, epsilon=bound, solver_type=method)
    home = arm.home

    def solve(targets: Array) -> Array:
        answers = (solver.ik(pose[:3, 3], pose[:3, :3], home) for pose in targets)
        return np.array([home if q is None else q for q in answers])

    return solve


def _urdf(arm: Arm) -> str:
    parts = ['<link name="link0"/>']
    for k, (origin, (_, alpha, _), (low, high)) in enumerate(
        zip(arm.origins(), arm.rows, arm.limits, strict=True)
    ):
        x, y, z = origin[:3, 3]
        parts.append(
            f'<link name="link{k + 1}"/><joint name="joint{k + 1}" type="revolute">'
            f'<parent link="link{k}"/><child link="link{k + 1}"/>'
            f'<origin xyz="{x} {y} {z}" rpy="{alpha} 0 0"/><axis xyz="0 0 1"/>'
            f'<limit lower="{low}" upper="{high}" effort="1" velocity="1"/></joint>'
        )
    return f'<robot name="arm">{"".join(parts)}</robot>'


serve(prepare)
