"""Reading and setting the state of a rigid body or a joint."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from taichi_phys import checks
from taichi_phys.arrays import Floats, read_only
from taichi_phys.collision.colliders import Poses
from taichi_phys.errors import SceneError
from taichi_phys.rigid.bodies import Bodies
from taichi_phys.rigid.joints import Joints, Reading
from taichi_phys.rigid.layout import ASLEEP, FORCE, REST, SPIN, TORQUE, VELOCITY
from taichi_phys.scene.bodies import RigidBody, is_dynamic, mass_of
from taichi_phys.scene.joints import DrivenJoint, Joint, Motor
from taichi_phys.scene.robot_parts import RobotLink
from taichi_phys.simulation.handles import Handle

ZERO = 0.0, 0.0, 0.0


class BodyHandle(Handle):
    """A rigid body's state. A static body can be put elsewhere; a kinematic one follows its motion.

    Setting anything, or applying anything, wakes it.
    """

    __slots__ = ()

    @property
    def position(self) -> Floats:
        """Of the shape's origin, m."""
        return read_only(np.array(self._pose.positions))

    @position.setter
    def position(self, value: ArrayLike) -> None:
        self._place("position", Poses(self._vector("position", value), self._pose.orientations))

    @property
    def orientation(self) -> Floats:
        """A quaternion (x, y, z, w). Setting it turns the body about the shape's origin."""
        return read_only(np.array(self._pose.orientations))

    @orientation.setter
    def orientation(self, value: ArrayLike) -> None:
        orientation = checks.checked(checks.label(self._body), "orientation", value, checks.quaternion)
        self._place("orientation", Poses(self._pose.positions, np.array(orientation)))

    @property
    def centre_of_mass(self) -> Floats:
        """In the world, m. For a body that forces do not move, its position."""
        return read_only(self._bodies("").positions(self._index)) if is_dynamic(self._body) else self.position

    @property
    def velocity(self) -> Floats:
        """Of the centre of mass, m/s. A kinematic body's is that over the coming frame."""
        return self._speed(VELOCITY)

    @velocity.setter
    def velocity(self, value: ArrayLike) -> None:
        velocity = self._vector("velocity", value)
        self._rows("setting its velocity")[VELOCITY, :3] = velocity

    @property
    def angular_velocity(self) -> Floats:
        """In world axes, rad/s."""
        return self._speed(SPIN)

    @angular_velocity.setter
    def angular_velocity(self, value: ArrayLike) -> None:
        spin = self._vector("angular_velocity", value)
        self._rows("setting its angular_velocity")[SPIN, :3] = spin

    @property
    def mass(self) -> float:
        """kg. It is infinite for a body that forces do not move."""
        return mass_of(self._body) if is_dynamic(self._body) else np.inf

    @property
    def inertia(self) -> Floats:
        """(3, 3), about the centre of mass and in the body's axes, kg·m²."""
        body = self._body
        return read_only(
            mass_of(body) * body._form.bulk.inertia if is_dynamic(body) else np.diag([np.inf] * 3)
        )

    @property
    def asleep(self) -> bool:
        return is_dynamic(self._body) and bool(self._bodies("").rows[self._index, REST, 0] == ASLEEP)

    def apply_force(self, force: ArrayLike, point: ArrayLike | None = None) -> None:
        """N, for the next frame. `point` is in the world; unset, it is the centre of mass."""
        force, torque = self._about_centre("force", force, point)
        self._rows("a force")[FORCE : TORQUE + 1, :3] += force, torque

    def apply_torque(self, torque: ArrayLike) -> None:
        """N·m, in world axes, for the next frame."""
        torque = self._vector("torque", torque)
        self._rows("a torque")[TORQUE, :3] += torque

    def apply_impulse(self, impulse: ArrayLike, point: ArrayLike | None = None) -> None:
        """N·s, at once. `point` is as for `apply_force`."""
        impulse, moment = self._about_centre("impulse", impulse, point)
        self._rows("an impulse")[VELOCITY, :3] += impulse / self.mass
        self.apply_angular_impulse(moment)

    def apply_angular_impulse(self, impulse: ArrayLike) -> None:
        """N·m·s, in world axes, at once."""
        moment, rows = self._vector("impulse", impulse), self._rows("an impulse")
        axes = Rotation.from_quat(self._pose.orientations).as_matrix()
        rows[SPIN, :3] += axes @ np.linalg.solve(self.inertia, moment @ axes)

    @property
    def _body(self) -> RigidBody:
        body = self._world.colliders.solids[self._index]
        assert isinstance(body, RigidBody)
        return body

    @property
    def _pose(self) -> Poses:
        if is_dynamic(self._body):
            return self._bodies("").poses(self._index)
        return Poses(*(part[self._index] for part in self._world.colliders.poses))

    def _bodies(self, deed: str) -> Bodies:
        if not (rigid := self._world.rigid) or not is_dynamic(self._body):
            kind = "is static" if self._body.static else "follows a motion"
            raise SceneError(
                f"{checks.label(self._body)} {kind}, so {deed} would do nothing. Make it dynamic."
            )
        return rigid.bodies

    def _rows(self, deed: str) -> Floats:
        """To write to."""
        (bodies := self._bodies(deed)).wake(self._index)
        return bodies.changed_rows()[self._index]

    def _speed(self, row: int) -> Floats:
        if is_dynamic(self._body):
            return read_only(self._bodies("").rows[self._index, row, :3].astype(float))
        return read_only(np.array(self._world.kinematic_speeds()[row == SPIN][self._index]))

    def _vector(self, field: str, value: ArrayLike) -> Floats:
        return np.array(checks.checked(checks.label(self._body), field, value, checks.vector))

    def _about_centre(self, field: str, value: ArrayLike, point: ArrayLike | None) -> tuple[Floats, Floats]:
        vector = self._vector(field, value)
        return vector, np.cross(
            ZERO if point is None else self._vector("point", point) - self.centre_of_mass, vector
        )

    def _place(self, field: str, pose: Poses) -> None:
        if isinstance(self._body, RobotLink):
            raise SceneError(
                f"{checks.label(self._body)}: its {field} comes from its Robot. Set that one's q."
            )
        if self._body.motion:
            raise SceneError(
                f"{checks.label(self._body)}: its {field} comes from its motion. Make it static to set it."
            )
        self._world.place(self._index, pose)


class JointHandle(Handle):
    """What a joint bears, and where it stands."""

    __slots__ = ()

    @property
    def force(self) -> Floats:
        """On `a`, as the mean over the last frame, N. Limits, springs and motors are included."""
        return read_only(self._reading.forces[self._index].copy())

    @property
    def torque(self) -> Floats:
        """On `a`, about the anchor, N·m."""
        return read_only(self._reading.torques[self._index].copy())

    @property
    def broken(self) -> bool:
        return bool(self._joints.broken.take(np.array([self._index]))[0])

    @property
    def position(self) -> float:
        """A hinge's angle, through any number of turns; a slider's travel; or a distance joint's length."""
        self._driven("position")
        return float(self._reading.positions[self._index])

    @property
    def velocity(self) -> float:
        """The rate of `position`."""
        self._driven("velocity")
        return float(self._reading.velocities[self._index])

    @property
    def motor(self) -> Motor | None:
        """A joint that was made with a motor can be given another, whose settings are numbers."""
        return self._joints.motors.get(self._index)

    @motor.setter
    def motor(self, value: Motor) -> None:
        owner = checks.label(joint := self._driven("motor"))
        motor = checks.checked(owner, "motor", value, checks.instance_of(Motor, "a Motor"))
        if joint.motor is None:
            raise SceneError(
                f"{owner} was made with no motor. Give it Motor(velocity=0, max_force=0) to start."
            )
        if motor is not joint.motor and (callable(motor.velocity) or callable(motor.target)):
            raise SceneError(
                f"{owner}: a checkpoint could not hold this motor's function. Give it to the joint itself."
            )
        self._joints.motors[self._index] = motor

    @property
    def _joints(self) -> Joints:
        rigid = self._world.rigid
        assert rigid is not None and rigid.joints is not None
        return rigid.joints

    @property
    def _reading(self) -> Reading:
        assert self._world.rigid is not None
        self._world.rigid.refresh()
        return self._joints.reading()

    def _driven(self, field: str) -> DrivenJoint:
        joint: Joint = self._joints.joints[self._index]
        if not isinstance(joint, DrivenJoint):
            raise SceneError(
                f"{checks.label(joint)} has no {field}: only a hinge, a slider or a distance joint has."
            )
        return joint
