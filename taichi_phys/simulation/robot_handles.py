"""Reading and setting the state of a robot or a goal."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Floats, read_only
from taichi_phys.collision.colliders import Poses
from taichi_phys.errors import SceneError
from taichi_phys.geometry.poses import pose_of, split
from taichi_phys.scene.bodies import RigidBody
from taichi_phys.scene.goals import Goal, Plant, Pursuit
from taichi_phys.scene.robot import Posture
from taichi_phys.simulation.drivers import Driver
from taichi_phys.simulation.handles import Handle


class RobotHandle(Handle):
    """Setting `q`, `position` or `orientation` puts the robot there at once, and at rest."""

    __slots__ = ()

    @property
    def q(self) -> Floats:
        """Where the joints are. Setting it sets `target` too, unless that is a function of time."""
        return read_only(self._driver.reading().q.copy())

    @q.setter
    def q(self, value: Posture) -> None:
        driver = self._driver
        q = driver.robot._posture("q", value, self.q.clip(*driver.robot.skeleton.limits.T))
        self._place(self._base, q)
        if driver.assigned is not None or not callable(driver.robot.target):
            driver.assigned = q

    @property
    def velocities(self) -> Floats:
        """The rates of `q`."""
        return read_only(self._driver.reading().velocities.copy())

    @property
    def target(self) -> Floats:
        """Where the joints are sent, within their speeds. Setting None gives the robot its own back."""
        return read_only(self._driver.target(self._world.time).copy())

    @target.setter
    def target(self, value: Posture | None) -> None:
        driver = self._driver
        driver.assigned = None if value is None else driver.robot._posture("target", value, self.target)

    @property
    def position(self) -> Floats:
        """Of the root link, m."""
        return read_only(self._base[:3, 3])

    @position.setter
    def position(self, value: ArrayLike) -> None:
        self._move("position", pose_of(self._checked("position", value, checks.vector), self.orientation))

    @property
    def orientation(self) -> Floats:
        return read_only(split(self._base)[1])

    @orientation.setter
    def orientation(self, value: ArrayLike) -> None:
        self._move(
            "orientation", pose_of(self.position, self._checked("orientation", value, checks.quaternion))
        )

    def pose(self, link: str) -> Floats:
        """4×4, in the world."""
        return read_only(self._base @ self._driver.robot.skeleton.pose(self.q, link))

    @property
    def _driver(self) -> Driver:
        return [*self._world.robots.drivers.values()][self._index]

    @property
    def _base(self) -> Floats:
        return self._driver.base(self._world.poses)

    def _checked(self, field: str, value: ArrayLike, check: Any) -> Any:
        return checks.checked(checks.label(self._driver.robot), field, value, check)

    def _move(self, field: str, base: Floats) -> None:
        if (robot := self._driver.robot).motion:
            raise SceneError(
                f"{checks.label(robot)}: its {field} comes from its motion. Leave that out to set it."
            )
        self._place(base, self.q)

    def _place(self, base: Floats, q: Floats) -> None:
        self._world.place(self._driver.solids, Poses(*split(self._driver.frames(base, q))))
        self._driver.halt_at(q)


class GoalHandle(Handle):
    """Where a goal wants its link, and how far off that really is."""

    __slots__ = ()

    @property
    def target(self) -> Floats | None:
        """A point or a pose in the world, or None while the goal is off. A Reach's or LookAt's can be set."""
        world = self._world
        target = world.robots.aims.target(self._goal, world.time, world.poses)
        return None if target is None else read_only(target.copy())

    @target.setter
    def target(self, value: Any) -> None:
        if not isinstance(goal := self._goal, Pursuit):
            raise SceneError(
                f"{checks.label(goal)}: its target comes from the ground. Use a Reach to set one."
            )
        assigned, check = self._world.robots.aims.assigned, checks.optional(goal._checked_target)
        if value is goal.target:
            assigned.pop(goal, None)
        elif callable(value) or isinstance(value, RigidBody):
            raise SceneError(
                f"{checks.label(goal)}: a running goal's target can be set to a point, a pose, None or its "
                "own target. To follow something else, set it before each step."
            )
        else:
            assigned[goal] = checks.checked(checks.label(goal), "target", value, check)

    @property
    def position_error(self) -> float:
        """m."""
        return self._errors[0]

    @property
    def rotation_error(self) -> float:
        """rad."""
        return self._errors[1]

    @property
    def planted(self) -> bool:
        """Whether a Plant has its foot down."""
        if not isinstance(goal := self._goal, Plant):
            raise SceneError(f"{checks.label(goal)} plants no foot. Ask a Plant.")
        return not self._world.robots.aims.gaits[goal].step_at(self._world.time)[1]

    @property
    def _goal(self) -> Goal:
        return self._world.robots.aims.goals[self._index]

    @property
    def _errors(self) -> tuple[float, float]:
        world, goal = self._world, self._goal
        driver, poses = world.robots.drivers[goal._robot], world.poses
        assert driver.pilot.follower is not None
        targets = driver.targets(world.time, poses, driver.base(poses))
        errors = np.array(driver.pilot.follower.errors(driver.reading().q, targets))
        distance, angle = errors[:, driver.goals.index(goal)].tolist()
        return distance, angle
