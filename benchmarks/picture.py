"""What a frame takes to draw, from reading the state to the pixels."""

import contextlib
import statistics
import time

import numpy as np

import taichi_phys as tp
from benchmarks.report import Row, at_most
from scenes import drape
from taichi_phys.render import renderers
from taichi_phys.render.drawlist import Model, Snapshot
from taichi_phys.render.framing import Framing

WIDTH, HEIGHT = 1280, 720
SIDE = 100
"""Of a cube of grains."""


def measure(rounds: int) -> list[Row]:
    with tp.Simulation(drape.build(), "cpu") as sim:
        milliseconds = _median_frame(sim, "raster", 15 * rounds, steps=2)
    rows = [at_most(f"Rasterising drape at {WIDTH}×{HEIGHT}", milliseconds, 100, "ms")]
    with tp.Simulation(_million_grains(), "cpu") as sim:
        for name in ["raster"] if renderers.ggui_obstacle("cpu") else ["raster", "ggui"]:
            milliseconds = _median_frame(sim, name, rounds + 2, steps=0)
            what = f"Drawing a million grains at {WIDTH}×{HEIGHT}, `{name}`"
            rows.append(Row(what, f"{milliseconds:.0f} ms", "", None))
    return rows


def _million_grains() -> tp.Scene:
    lattice = np.indices((SIDE,) * 3).reshape(3, -1).T + 0.5
    positions = (lattice + np.random.default_rng(0).uniform(-0.05, 0.05, lattice.shape)) / SIDE
    return tp.Scene(objects=(tp.Ground(), tp.Grains(positions, radius=0.45 / SIDE)))


def _median_frame(sim: tp.Simulation, name: str, frames: int, steps: int) -> float:
    model, seconds = Model(sim._world), []
    framing = Framing(sim._world, model, WIDTH / HEIGHT)
    with contextlib.closing(renderers.open_renderer(name, sim.backend, WIDTH, HEIGHT)) as renderer:
        for _ in range(frames):
            sim.step(steps)
            started = time.perf_counter()
            snapshot = Snapshot.of(sim._world)
            renderer.draw(model.posed(snapshot), framing.view(snapshot))
            seconds.append(time.perf_counter() - started)
    return 1e3 * statistics.median(seconds)
