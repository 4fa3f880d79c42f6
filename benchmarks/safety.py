"""Whole scenes, with their crossings counted in every tenth frame."""

import os
import statistics
import time
from pathlib import Path

import numpy as np

import taichi_phys as tp
from benchmarks.crossings import count_crossings
from benchmarks.report import Row
from scenes import drape, heap, twist

FRAMES = 240


def measure(rounds: int) -> list[Row]:
    """Runs are repeatable, so one round is enough."""
    scenes = {"drape": drape.build(), "twist": twist.build(), "heap": heap.build()}
    if corpus := os.environ.get("TAICHI_PHYS_CORPUS"):
        scenes["a skirt dropped on a cow"] = skirt_on_cow(Path(corpus))
    return [_watch(name, scene) for name, scene in scenes.items()]


def skirt_on_cow(corpus: Path) -> tp.Scene:
    skirt = tp.load_mesh(corpus / "cloth" / "skirt4K.obj", up="y")
    cow = tp.load_mesh(corpus / "solids" / "spot_low_resolution.obj", scale=0.4, up="y")
    cow = tp.Mesh(cow.vertices - (0, 0, cow.vertices[:, 2].min()), cow.faces)
    above = np.append(
        -skirt.vertices[:, :2].mean(axis=0), cow.vertices[:, 2].max() - skirt.vertices[:, 2].min() + 0.02
    )
    return tp.Scene(objects=(tp.Ground(), tp.RigidBody(cow, static=True), tp.Cloth(skirt, position=above)))


def _watch(name: str, scene: tp.Scene) -> Row:
    cloths = [item for item in scene.objects if isinstance(item, tp.Cloth)]
    shapes = [item.shape for item in scene.objects if isinstance(item, tp.RigidBody)]
    meshes = [(shape.vertices, shape.faces) for shape in shapes if isinstance(shape, tp.Mesh)]
    seconds, most = [], 0
    with tp.Simulation(scene, os.environ.get("BENCHMARK_BACKEND", "cpu")) as sim:
        for frame in range(1, FRAMES + 1):
            started = time.perf_counter()
            sim.step()
            seconds.append(time.perf_counter() - started)
            if frame % 10 == 0:
                most = max(most, count_crossings(meshes + [(sim[c].positions, sim[c].faces) for c in cloths]))
        vertices = sum(len(cloth.mesh.vertices) for cloth in cloths)
        ms = 1e3 * statistics.median(seconds)
        notes = f"{vertices:,} vertices, {sim.solver.substeps} substeps, {ms:.0f} ms a frame"
    return Row(f"Crossings in {name}", str(most), "0", most == 0, notes)
