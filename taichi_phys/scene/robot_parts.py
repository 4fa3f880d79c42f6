"""A robot as bodies, and the joints and motors between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys import checks
from taichi_phys.arrays import Floats
from taichi_phys.errors import SceneError, warn
from taichi_phys.geometry.bulk import Bulk
from taichi_phys.geometry.poses import split, turned_by
from taichi_phys.scene.bodies import RigidBody
from taichi_phys.scene.forms import Form
from taichi_phys.scene.joints import BallJoint, DrivenJoint, HingeJoint, Joint, Motor, SliderJoint, Swivel
from taichi_phys.scene.link import limits_of
from taichi_phys.scene.segments import Segment, Visual, segments_of

if TYPE_CHECKING:
    from taichi_phys.scene.robot import Robot

DENSITY = 1000.0
"""kg/m³, for a moving link that has a shape and no mass."""

MIMIC_STRENGTH = 2.0
"""A mimic joint must outpush its leader, or what the two pinch would wander."""


@dataclass(frozen=True, eq=False, kw_only=True)
class RobotLink(RigidBody):
    """A link, with all those that are fixed to it. If it is kinematic, `motion` gives only its start."""

    _robot: "Robot" = field(repr=False)
    _row: int
    """Among the skeleton's links."""
    _visuals: Sequence[Visual] = field(repr=False)
    _heft: Bulk | None = field(default=None, repr=False)
    """Its centre and spread take the place of the shape's."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._heft:
            least, _, most = np.linalg.eigvalsh(self._heft.inertia).tolist()
            volume = max(self._form.bulk.volume, (6 * least) ** 1.5)  # a speck of a shape would set the pace
            own = self._heft._replace(volume=volume, area=self._form.bulk.area)
            object.__setattr__(self, "_form", Form(own, (least, most), {}))
            self._check_mass()


class Servo(NamedTuple):
    """A joint whose position is  multiplier × q[column] + offset."""

    joint: DrivenJoint
    column: int
    multiplier: float
    offset: float
    is_mimic: bool


class Parts(NamedTuple):
    bodies: list[RobotLink]
    """The root's first."""
    body_of: dict[int, RobotLink]
    """By link."""
    joints: list[Joint]
    servos: list[Servo]


def parts_of_robot(robot: "Robot", base: Floats) -> Parts:
    frames = base @ robot.skeleton._tree.frames(np.asarray(robot.q))
    segments = segments_of(robot.skeleton, robot.color)
    hefts = _hefts(robot, segments[robot.fixed_base :]) if robot.dynamic else {}
    bodies = [_body(robot, each, frames[each.rows[0]], hefts.get(each.rows[0])) for each in segments]
    body_of = {row: body for body, segment in zip(bodies, segments, strict=True) for row in segment.rows}
    parts = Parts(bodies, body_of, [], [])
    for body in bodies[1:] if robot.dynamic else []:
        parent = body_of[int(robot.skeleton._tree.parents[body._row])]
        is_ball = robot.skeleton.links[body._row].joint == "ball"
        if is_ball:
            parts.joints.append(BallJoint(body, parent, body.position, name=body.name))
        parts.servos.extend((_swivels if is_ball else _axial)(robot, body, parent, frames[body._row]))
    parts.joints.extend(servo.joint for servo in parts.servos)
    return parts


def _body(robot: "Robot", segment: Segment, frame: Floats, heft: Bulk | None) -> RobotLink:
    position, orientation = pose = split(frame)
    return RobotLink(
        segment.shape,
        position=position,
        orientation=orientation,
        mass=heft.volume if heft else None,
        motion=None if heft else lambda time: pose,
        name=robot.skeleton.links[segment.rows[0]].name,
        friction=robot.friction,
        layer=robot.layer,
        ignores=segment.ignores or robot.ignores,
        visible=bool(segment.visuals),
        _robot=robot,
        _row=segment.rows[0],
        _visuals=segment.visuals,
        _heft=heft,
    )


def _hefts(robot: "Robot", segments: Sequence[Segment]) -> dict[int, Bulk]:
    """By each one's first link. What is missing is guessed from the shapes, if there are any."""
    hefts, guessed, massless = {}, [], []
    for segment in segments:
        name, heft = robot.skeleton.links[segment.rows[0]].name, segment.heft(0.0)
        if heft is None or not _is_solid(heft):
            guessed.append(name)
            heft = heft or segment.heft(DENSITY)
        if heft is None:
            massless.append(name)
        else:
            hefts[segment.rows[0]] = heft if _is_solid(heft) else heft._replace(spread=segment.spread)
    owner = checks.label(robot)
    if massless:
        raise SceneError(
            f"{owner} is dynamic, but these links move and have neither a mass nor a shape: "
            f"{', '.join(massless)}. Give them one, or make it kinematic: fixed_base=True, dynamic=False."
        )
    if guessed:
        warn(
            f"{owner}: these links have no usable inertia, so it is taken from their shapes, at "
            f"{DENSITY:g} kg/m³ where they have no mass either: {', '.join(guessed)}. Give them their own."
        )
    return hefts


def _is_solid(heft: Bulk) -> bool:
    least, _, most = np.linalg.eigvalsh(heft.inertia)
    return bool(least > 1e-9 * most and most > 0)


def _axial(robot: "Robot", body: RobotLink, parent: RobotLink, frame: Floats) -> Iterator[Servo]:
    """These joints measure from where they start."""
    link, tree, row = robot.skeleton.links[body._row], robot.skeleton._tree, body._row
    start = float(tree.values(np.asarray(robot.q))[row])
    kind = SliderJoint if link.joint == "prismatic" else HingeJoint
    limits = None if link.mimic or link.joint == "continuous" else limits_of(link)[0] - start
    joint = kind(
        body, parent, body.position, frame[:3, :3] @ tree.axes[row], limits=limits, **_drive(robot, row)
    )
    multiplier, offset = float(tree.multipliers[row]), float(tree.offsets[row])
    yield Servo(joint, int(tree.columns[row]), multiplier, offset - start, bool(link.mimic))


def _swivels(robot: "Robot", body: RobotLink, parent: RobotLink, frame: Floats) -> Iterator[Servo]:
    first, turn = int(robot.skeleton._tree.columns[body._row]), frame[:3, :3]
    unturned = turn @ turned_by(-np.asarray(robot.q)[first : first + 3])
    for axis, limits in enumerate(limits_of(robot.skeleton.links[body._row])):
        frames = Rotation.from_matrix(np.roll([turn, unturned], 2 - axis, axis=2)).as_quat()
        joint = Swivel(body, parent, body.position, frames, limits=limits, **_drive(robot, body._row))
        yield Servo(joint, first + axis, 1.0, 0.0, False)


def _drive(robot: "Robot", row: int) -> dict[str, Any]:
    link = robot.skeleton.links[row]
    motor = Motor(target=0.0, max_force=link.max_force * (MIMIC_STRENGTH if link.mimic else 1))
    return {"name": link.joint_name or link.name, "damping": link.damping, "motor": motor}
