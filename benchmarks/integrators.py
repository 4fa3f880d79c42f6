"""Draws docs/integrators.png: each integrator's error on a Kepler orbit, against what that cost."""

import time

import numpy as np
from matplotlib.figure import Figure

import taichi_phys as tp
from benchmarks.peers import ROOT
from taichi_phys.scene.objects import INTEGRATORS

ECCENTRICITY, COUNT, FRAMES, ROUNDS = 0.6, 4096, 6, 3
DOUBLINGS = {"euler": range(7, 15), "implicit_euler": range(10, 15)}
"""With fewer substeps than these, they lose the orbit altogether."""
TOLERANCES = np.geomspace(1, 1e-6, 7)


def orbit(integrator: str, substeps: int, tolerance: float | None = None) -> tuple[float, float]:
    """One and a half turns, from the furthest point to the nearest.

    Returns the microseconds a particle, and the mean miss in semi-major axes.
    """
    angles = np.linspace(0, 2 * np.pi, COUNT, endpoint=False)
    outwards = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(COUNT)])
    starts, speed = (1 + ECCENTRICITY) * outwards, np.sqrt((1 - ECCENTRICITY) / (1 + ECCENTRICITY))
    ends = -(1 - ECCENTRICITY) * outwards
    velocities = speed * np.cross((0, 0, 1), outwards)
    planets = tp.Particles(starts, velocities=velocities, integrator=integrator, tolerance=tolerance)
    solver = tp.Solver(dt=3 * np.pi / FRAMES, substeps=substeps)
    scene = tp.Scene(gravity=(0, 0, 0), solver=solver, objects=(planets, tp.Attractor((0, 0, 0), 1)))
    with tp.Simulation(scene, "cpu") as sim:
        seconds = []
        for _ in range(ROUNDS):
            sim.reset()
            started = time.perf_counter()
            sim.step(FRAMES)
            seconds.append(time.perf_counter() - started)
        return 1e6 * min(seconds) / COUNT, float(np.linalg.norm(sim[planets].positions - ends, axis=1).mean())


def draw() -> None:
    figure = Figure(figsize=(7.5, 4.5), dpi=110, layout="constrained")
    axes = figure.subplots()
    for name in INTEGRATORS:
        if name == "rk45":
            runs = [orbit(name, 1, tolerance) for tolerance in TOLERANCES.tolist()]
        else:
            runs = [orbit(name, 2**power) for power in DOUBLINGS.get(name, range(3, 11))]
        axes.loglog(*np.transpose(runs), marker="o", markersize=3.5, label=name)
    axes.set(xlabel="Cost, µs a particle", ylabel="Miss after 1½ turns, semi-major axes")
    axes.set_title(f"A Kepler orbit of eccentricity {ECCENTRICITY}")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(ROOT / "docs" / "integrators.png")


if __name__ == "__main__":
    draw()
