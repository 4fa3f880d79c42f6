"""All the robots in a world, and their goals."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from taichi_phys.arrays import Array
from taichi_phys.collision.colliders import Poses
from taichi_phys.kinematics.pilot import Course
from taichi_phys.runtime.memory import Memory
from taichi_phys.scene.robot import Robot
from taichi_phys.simulation.aims import Aims
from taichi_phys.simulation.drivers import Driver

if TYPE_CHECKING:
    from taichi_phys.simulation.world import World


class Robots:
    def __init__(self, world: "World") -> None:
        self._memory, self._dt, self.aims = Memory(), world.dt, Aims(world)
        self.drivers = {
            item: Driver(self._memory, item, self.aims, world.colliders.numbers, world.rigid)
            for item in world.objects
            if isinstance(item, Robot)
        }
        self._courses: list[Course] = []

    def plan(self, time: float, heading: Poses) -> list[Course]:
        """For the frame that ends then. Kinematic links are put in `heading`; nothing else is changed."""
        return [driver.plan(time, self._dt, heading) for driver in self.drivers.values()]

    def head_for(self, time: float, heading: Poses) -> None:
        self._courses = self.plan(time, heading)
        for driver, course in zip(self.drivers.values(), self._courses, strict=True):
            driver.aim_motors(course)

    def start_frame(self) -> None:
        for driver, course in zip(self.drivers.values(), self._courses, strict=True):
            driver.course = course

    def reset(self) -> None:
        self.aims.reset()
        for driver in self.drivers.values():
            driver.reset()

    def read(self) -> dict[str, Array]:
        return self.aims.read() | {
            f"robot{index}.{name}": np.atleast_1d(values)
            for index, driver in enumerate(self.drivers.values())
            for name, values in driver.read().items()
        }

    def write(self, state: Mapping[str, Array]) -> None:
        self.aims.write(state)
        for index, driver in enumerate(self.drivers.values()):
            own = driver.read().items()
            driver.write({name: state[f"robot{index}.{name}"].reshape(now.shape) for name, now in own})

    def close(self) -> None:
        self._memory.close()
        self.aims.close()
