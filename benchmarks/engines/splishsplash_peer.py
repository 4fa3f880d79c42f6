"""SPlisHSPlasH: DFSPH inside a volume map, with the settings of its own dam break scene."""

import ctypes
import itertools
import json
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull

from benchmarks.crossings import Array
from benchmarks.engines.harness import Run, serve
from benchmarks.workloads import FRAME, GRAVITY, DamBreak

if sys.platform == "linux":
    ctypes.CDLL("libGL.so.1")  # the wheel brings half of OpenGL, and crashes if its half loads first

import pysplishsplash as sph

STAND_OFF = 0.85
"""In spacings: how far its walls are set back. They repel from afar, and would else squeeze the column."""

VISCOSITY = 0.01
"""m²/s, as in its own scene. It is far above water's, and keeps the particles calm and the steps long."""

MAP_CELL, MAP_MARGIN = 3, 16
"""In spacings: a cell of the volume map, as in its own scene, and how far it extends the map past a wall."""


def prepare(workload: DamBreak) -> Run:
    simulator, clock = sph.Exec.SimulatorBase(), sph.TimeManager.getCurrent()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tank.obj").write_text(_unit_cube())
        Path(folder, "scene.json").write_text(json.dumps(_scene(workload)))
        simulator.init(f"{folder}/scene.json", useCache=False, outputDir=folder, useGui=False, stopAt=1)
        simulator.initSimulation()
        clock.setTime(2)  # only a run builds the walls, and one that starts past its end takes no step
        simulator.runSimulation()
    simulation = sph.Simulation.getCurrent()
    water = simulation.getFluidModel(0)
    if water.numActiveParticles() != len(workload.positions):
        raise RuntimeError(f"The block has {water.numActiveParticles()} particles.")

    def positions() -> Array:
        """In an order that changes."""
        return np.asarray(water.getFieldBuffer("position"))[: len(workload.positions)]

    positions()[:] = workload.positions

    def step() -> None:
        """Shares what is left of the frame among the fewest steps that its CFL condition allows."""
        left, steps = FRAME, 0
        while steps != 1:
            simulation.updateTimeStepSizeCFL()
            steps = math.ceil(left / clock.getTimeStepSize())
            clock.setTimeStepSize(left / steps)
            simulator.timeStepNoGUI()
            left -= left / steps

    simulator.setValueFloat(simulator.STOP_AT, -1)
    return Run(step, positions, "DFSPH, CFL steps")


def _scene(workload: DamBreak) -> dict[str, Any]:
    tank = workload.inside + 2 * STAND_OFF * workload.spacing
    cells = np.ceil((tank / workload.spacing + 2 * MAP_MARGIN) / MAP_CELL)
    sites = np.array([workload.across, workload.deep, 2 * workload.across])
    return {
        "Configuration": {
            "particleRadius": workload.spacing / 2,
            "gravitation": [0, 0, -GRAVITY],
            "simulationMethod": 4,
            "boundaryHandlingMethod": 2,
            "cflMethod": 0,  # `step` applies it
            "cflFactor": 1,
            "cflMaxTimeStepSize": 0.005,
            "DFSPH": {"maxError": 0.05, "maxErrorV": 0.1},
        },
        "Materials": [
            {
                "id": "Fluid",
                "density0": workload.density,
                "maxEmitterParticles": 0,
                "viscosityMethod": 1,
                "Standard viscosity": {"viscosity": VISCOSITY},
            }
        ],
        "RigidBodies": [
            {
                "geometryFile": "tank.obj",
                "translation": (workload.inside / 2).tolist(),
                "scale": tank.tolist(),
                "isWall": True,
                "mapInvert": True,
                "mapResolution": cells.astype(int).tolist(),
            }
        ],
        # This only sets the count: the positions are replaced.
        "FluidBlocks": [{"start": [0, 0, 0], "end": (workload.spacing * (sites + 1)).tolist()}],
    }


def _unit_cube() -> str:
    """As an OBJ file, with its faces turned outward."""
    corners = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
    faces = [
        face if np.linalg.det(corners[face]) > 0 else face[::-1] for face in ConvexHull(corners).simplices
    ]
    lines = [f"v {x} {y} {z}\n" for x, y, z in corners]
    return "".join(lines + [f"f {a} {b} {c}\n" for a, b, c in np.add(faces, 1)])


if __name__ == "__main__":
    serve(prepare)
