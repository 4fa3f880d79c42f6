"""Barnes–Hut on a Plummer sphere: its error against the direct sum, and how its time grows."""

import math
import statistics
import time

import numpy as np

import taichi_phys as tp
from benchmarks.report import Row, at_most

COUNTS, SAMPLE, STEP = (10_000, 100_000), 500, 1e-6


def measure(rounds: int) -> list[Row]:
    (small, _), (large, _) = results = [_run(count, rounds) for count in COUNTS]
    rows = [
        at_most(f"Barnes–Hut's rms error, {count:,} bodies", 100 * error, 1, "%", f"{1e3 * seconds:.0f} ms")
        for count, (seconds, error) in zip(COUNTS, results, strict=True)
    ]
    as_n_log_n = COUNTS[1] * math.log(COUNTS[1]) / (COUNTS[0] * math.log(COUNTS[0]))
    notes = f"n log n is {as_n_log_n:.1f} times, and n² 100"
    return [
        *rows,
        Row("Barnes–Hut's time, ten times the bodies", f"{large / small:.1f} times", "", None, notes),
    ]


def _run(count: int, rounds: int) -> tuple[float, float]:
    rng = np.random.default_rng(0)
    ways, radii = rng.normal(size=(count, 3)), (rng.uniform(0, 0.99, count) ** (-2 / 3) - 1) ** -0.5
    positions = ways * (radii / np.linalg.norm(ways, axis=1))[:, None]
    stars = tp.Particles(positions, mass=1 / count)
    scene = tp.Scene(
        gravity=(0, 0, 0), solver=tp.Solver(dt=STEP, substeps=1), objects=(stars, tp.MutualGravity(1))
    )
    with tp.Simulation(scene, "cpu") as sim:
        sim.step()
        found, errors, seconds = sim[stars].velocities / STEP, [], []
        for star in range(SAMPLE):
            arms = np.delete(positions, star, axis=0) - positions[star]
            exact = (arms / np.linalg.norm(arms, axis=1, keepdims=True) ** 3).sum(axis=0) / count
            errors.append(np.linalg.norm(found[star] - exact) / np.linalg.norm(exact))
        for _ in range(3 * rounds):
            started = time.perf_counter()
            sim.step()
            seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), float(np.sqrt(np.mean(np.square(errors))))
