"""What the rasteriser takes for a frame, from reading the state to the pixels."""

import statistics
import time

import taichi_phys as tp
from benchmarks.report import Row, at_most
from scenes import drape
from taichi_phys.render.drawlist import Model, Snapshot
from taichi_phys.render.framing import Framing
from taichi_phys.render.raster import Rasteriser

WIDTH, HEIGHT = 1280, 720


def measure(rounds: int) -> list[Row]:
    with tp.Simulation(drape.build(), "cpu") as sim:
        model = Model(sim._world)
        framing, rasteriser = Framing(sim._world, model, WIDTH / HEIGHT), Rasteriser(WIDTH, HEIGHT)
        seconds = []
        for _ in range(15 * rounds):
            sim.step(2)
            started = time.perf_counter()
            snapshot = Snapshot.of(sim._world)
            rasteriser.draw(model.posed(snapshot), framing.view(snapshot))
            seconds.append(time.perf_counter() - started)
    return [at_most(f"Rasterising drape at {WIDTH}×{HEIGHT}", 1e3 * statistics.median(seconds), 100, "ms")]
