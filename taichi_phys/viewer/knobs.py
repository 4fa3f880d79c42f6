"""The panel's sliders as values: the solver, gravity and wind, and the scene's own parameters."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, unit
from taichi_phys.scene import fabrics
from taichi_phys.scene.cloth import Fabric
from taichi_phys.scene.forces import wind_in
from taichi_phys.simulation.simulation import Simulation

FABRICS = tuple(name for name, value in vars(fabrics).items() if isinstance(value, Fabric))


class Knob(NamedTuple):
    name: str
    value: Any
    span: tuple[Any, Any] | None = None
    """Only a number has one."""
    choices: tuple[str, ...] = ()


def parameter_knob(name: str, value: object) -> Knob:
    """From half the value to twice it: a spacing near zero would ask for millions of particles."""
    if isinstance(value, str) and value in FABRICS:
        return Knob(name, value, choices=FABRICS)
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e9:
        return Knob(name, value)
    ends = [value // 2, 2 * value, value + 4] if isinstance(value, int) else [value / 2, 2 * value or 1.0]
    return Knob(name, value, (min(ends), max(ends)))


class Tuning:
    """What can change while a simulation runs. Directions are turned from the scene's own, in degrees."""

    def __init__(self, sim: Simulation) -> None:
        scene = sim._world.scene
        wind = wind_in(scene.objects)
        self._sim, self._has_wind = sim, wind is not None
        self._down, gravity = _direction_and_size(scene.gravity, (0, 0, -1))
        self._downwind, speed = _direction_and_size(wind.velocity if wind else (0, 0, 0), (1, 0, 0))
        self.values: dict[str, Any] = {
            "substeps": scene.solver.substeps,
            "iterations": scene.solver.iterations,
            "gravity": gravity,
            "tilt": 0.0,
            "wind": speed,
            "wind turn": 0.0,
        }
        """A count of None is picked for the scene."""
        self._spans = {
            "substeps": (1, max(40, 3 * (sim.solver.substeps or 1))),
            "iterations": (1, max(10, 3 * (sim.solver.iterations or 1))),
            "gravity": (0.0, max(30.0, 2 * gravity)),
            "tilt": (-180.0, 180.0),
            "wind": (0.0, max(20.0, 2 * speed)),
            "wind turn": (-180.0, 180.0),
        }

    def knobs(self) -> list[Knob]:
        solver = self._sim.solver
        values = self.values | {"substeps": solver.substeps, "iterations": solver.iterations}
        return [Knob(name, value, self._spans[name]) for name, value in values.items()]

    def settings(self, changes: dict[str, Any]) -> dict[str, Any]:
        """The arguments of `retune`. A scene with no air gets none until the wind blows."""
        values = self.values | changes
        wind = values["wind"] * _turned(self._downwind, "z", values["wind turn"])
        return {
            "substeps": values["substeps"],
            "iterations": values["iterations"],
            "gravity": values["gravity"] * _turned(self._down, "y", -values["tilt"]),
            "wind": wind if self._has_wind or values["wind"] else None,
        }


def _direction_and_size(vector: ArrayLike, otherwise: ArrayLike) -> tuple[Floats, float]:
    size = math.hypot(*np.ravel(vector))
    return unit(np.asarray(vector if size else otherwise, float)), size


def _turned(vector: Floats, axis: str, degrees: float) -> Floats:
    return Rotation.from_euler(axis, degrees, degrees=True).apply(vector)
