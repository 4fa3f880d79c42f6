"""A million particles with drag under RK4: in lanes, the same kernel without them, and a plain kernel."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

import taichi_phys as tp
from benchmarks.peers import ROOT
from benchmarks.report import Row, raced
from taichi_phys.arrays import Floats
from taichi_phys.runtime import lanes
from taichi_phys.runtime.language import Vec3, Vec4, Vec4Array, func, kernel, ti

COUNT, FRAMES, SUBSTEPS, TARGET = 1_000_000, 6, 10, 5
LINEAR, QUADRATIC, STEP = 0.1, 0.05, 1 / 60 / SUBSTEPS
WAYS = {"scalar": "without lanes", "plain": "a plain kernel for RK4 and drag alone", "lanes": "in lanes"}


def measure(rounds: int) -> list[Row]:
    turns = [{way: _in_a_process(way) for way in WAYS} for _ in range(rounds)]
    rows = []
    for way, label in WAYS.items():
        ratio = statistics.median(turn["scalar"][0] / turn[way][0] for turn in turns)
        difference = np.abs(np.subtract(turns[0][way][1], turns[0]["scalar"][1])).max()
        took, notes = (
            f"{statistics.median(turn[way][0] for turn in turns):.0f} ms",
            f"differs by {difference:.1g} m",
        )
        target = TARGET if way == "lanes" else None
        rows.append(raced(f"rk4: {label}", took, ratio, target, bool(difference < 1e-5), notes))
    return rows


def _in_a_process(way: str) -> tuple[float, list[float]]:
    command = [sys.executable, "-m", "benchmarks.rk4", way]
    return json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)


@func
def _acceleration(velocity: Vec3) -> Vec3:
    return Vec3(0.0, 0.0, -9.81) - (LINEAR + QUADRATIC * velocity.norm()) * velocity


@kernel
def _plain_frame(positions: Vec4Array, velocities: Vec4Array) -> None:
    for point in range(positions.shape[0]):
        x, v = positions[point].xyz, velocities[point].xyz
        for _ in range(SUBSTEPS):
            first = _acceleration(v)
            second = _acceleration(v + STEP / 2 * first)
            third = _acceleration(v + STEP / 2 * second)
            fourth = _acceleration(v + STEP * third)
            x += STEP * (v + STEP / 6 * (first + second + third))
            v += STEP / 6 * (first + 2 * (second + third) + fourth)
        positions[point], velocities[point] = Vec4(x, 0.0), Vec4(v, 0.0)


def _prepare(way: str, velocities: Floats) -> tuple[Callable[[], object], Callable[[], Floats]]:
    tp.init("cpu")
    if way == "plain":
        state = np.zeros((COUNT, 4), np.float32), np.pad(velocities, ((0, 0), (0, 1))).astype(np.float32)
        return lambda: (_plain_frame(*state), ti.sync()), lambda: state[0][:, :3]
    if way == "scalar":
        vars(lanes).update(BLOCK=1)
    particles = tp.Particles(0 * velocities, velocities=velocities, integrator="rk4")
    objects = particles, tp.Drag(linear=LINEAR, quadratic=QUADRATIC)
    sim = tp.Simulation(tp.Scene(objects=objects, solver=tp.Solver(substeps=SUBSTEPS)))
    return sim.step, lambda: sim[particles].positions


if __name__ == "__main__":
    step, positions = _prepare(sys.argv[1], np.random.default_rng(0).normal(0, 5, (COUNT, 3)))
    seconds = []
    for _ in range(FRAMES):
        started = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - started)
    print(json.dumps([1e3 * statistics.median(seconds[1:]), positions()[::1000].ravel().tolist()]))
