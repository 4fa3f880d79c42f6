"""Draws gallery.jpg, one moment of each of twenty-eight shipped scenes, and banner.jpg, its first rows."""

import runpy
import tempfile
from pathlib import Path

from PIL import Image

import taichi_phys as tp

HERE = Path(__file__).parent
MOMENTS = {
    "playground": 0.6,
    "stack": 11.95,
    "fold": 2.3,
    "walker": 2.3,
    "wrecking_ball": 1.22,
    "hammock": 0.5,
    "float": 0.55,
    "knot": 2.0,
    "jelly": 0.9,
    "sandbag": 2.5,
    "balloon": 0.8,
    "drape": 2.0,
    "pyramid": 1.05,
    "dam_break": 0.55,
    "dominoes": 1.3,
    "ragdoll": 1.0,
    "flag": 1.5,
    "tumble": 1.3,
    "hourglass": 1.8,
    "fountain": 2.5,
    "galaxy": 2.6,
    "cradle": 0.4,
    "twist": 2.0,
    "bridge": 1.1,
    "sandpile": 3.0,
    "tear": 1.5,
    "double_pendulum": 2.0,
    "robot": 0.4,
}
"""s."""
WIDTH, HEIGHT, COLUMNS, BANNER_ROWS = 480, 320, 4, 2

gallery = Image.new("RGB", (COLUMNS * WIDTH, len(MOMENTS) // COLUMNS * HEIGHT))
for index, (name, seconds) in enumerate(MOMENTS.items()):
    scene = runpy.run_path(str(HERE.parent / "scenes" / f"{name}.py"))["build"]()
    with tp.Simulation(scene) as sim, tempfile.TemporaryDirectory() as folder:
        sim.step(round(seconds / sim.solver.dt))
        tp.record(sim, Path(folder, "#.png"), 1 / 30, size=(WIDTH, HEIGHT), renderer="raster")
        with Image.open(Path(folder, "0.png")) as picture:
            gallery.paste(picture, (index % COLUMNS * WIDTH, index // COLUMNS * HEIGHT))
gallery.save(HERE / "gallery.jpg", quality=90, subsampling=0)
gallery.crop((0, 0, gallery.width, BANNER_ROWS * HEIGHT)).save(HERE / "banner.jpg", quality=90, subsampling=0)
