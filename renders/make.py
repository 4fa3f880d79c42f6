"""Draws gallery.jpg: one moment of each of nine shipped scenes."""

import runpy
import tempfile
from pathlib import Path

from PIL import Image

import taichi_phys as tp

HERE = Path(__file__).parent
MOMENTS = {
    "drape": 2.0,
    "dam_break": 0.55,
    "flag": 1.5,
    "hourglass": 1.8,
    "galaxy": 2.6,
    "fountain": 2.5,
    "twist": 2.0,
    "sandpile": 3.0,
    "tear": 1.5,
}
"""s."""
WIDTH, HEIGHT, COLUMNS = 600, 400, 3

gallery = Image.new("RGB", (COLUMNS * WIDTH, len(MOMENTS) // COLUMNS * HEIGHT))
for index, (name, seconds) in enumerate(MOMENTS.items()):
    scene = runpy.run_path(str(HERE.parent / "scenes" / f"{name}.py"))["build"]()
    with tp.Simulation(scene) as sim, tempfile.TemporaryDirectory() as folder:
        sim.step(round(seconds / sim.solver.dt))
        tp.record(sim, Path(folder, "#.png"), 1 / 30, size=(WIDTH, HEIGHT), renderer="raster")
        with Image.open(Path(folder, "0.png")) as picture:
            gallery.paste(picture, (index % COLUMNS * WIDTH, index // COLUMNS * HEIGHT))
gallery.save(HERE / "gallery.jpg", quality=90, subsampling=0)
