"""The substeps and iterations that bodies get when the solver leaves them unset."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, lengths, unit
from taichi_phys.geometry import topology
from taichi_phys.rigid.flight import drags_on, sail_of
from taichi_phys.rigid.joint_kinds import anchors_of
from taichi_phys.scene.bodies import RigidBody, is_dynamic, mass_of, start_centre
from taichi_phys.scene.forces import Influence, Wind
from taichi_phys.scene.joints import BallJoint, HingeJoint, Joint
from taichi_phys.scene.scene import Scene
from taichi_phys.scene.shapes import Sphere

PER_FALL = 105.0
"""Substeps in the time √(size/gravity). A contact then sinks 0.02% of a size for each body on it."""

BORNE_RATIO = 30.0
"""Beyond this ratio of masses, substeps grow with its root."""

DEPTH = 10
"""So they do beyond a heap of this many bodies."""

STOREYS = 16.5
"""A column on springs buckles under a load that goes with the cube of its height. This many are half way."""

SMALL = 0.1
"""The share of the bodies that may be smaller or lighter than what is planned for."""

LEAST_RATE, MOST_RATE = 240.0, 3840.0
"""Substeps a second."""

STRIDE, TURN = 0.25, 0.1
"""The most that a thrown body goes in a substep, in sizes; and that a joint or its spring turns, in rad."""

SWING_LOAD = 3.0
"""A swinging load pulls with this many times its weight."""

ITERATIONS = {"soft": 1, "baumgarte": 4, "split_impulse": 4}
JACOBI_FACTOR, COLD_FACTOR = 2, 8

MOST_SHORTFALL = 8
"""Iterations make up for too few substeps, by the square, and up to this factor. So they do for a ratio of
masses that asks for more than the most."""

MOST_FOR_LOADS = 4
"""A load from another system has no warm start, and what a substep's passes leave of it sinks the body."""

MOST_SUBSTEPS = 10_000


class Pace(NamedTuple):
    substeps: int
    iterations: int


def choose(scene: Scene, shared: int | None = None, load: float = 0.0) -> Pace:
    """`shared` is the substeps that they must take with other systems, whose heaviest thing is `load`."""
    solver, gravity = scene.solver, float(np.linalg.norm(np.asarray(scene.gravity, float)))
    bodies = [item for item in scene.objects if isinstance(item, RigidBody) and is_dynamic(item)]
    joints = [item for item in scene.objects if isinstance(item, Joint)]
    forces = [item for item in scene.objects if isinstance(item, Influence)]
    masses = np.array([mass_of(body) for body in bodies])
    size = np.quantile(np.cbrt([body._form.bulk.volume for body in bodies]), SMALL, method="lower")
    light = np.quantile(masses, SMALL, method="lower")
    fall, excess = PER_FALL * math.sqrt(gravity / size), masses.max() / light / BORNE_RATIO
    storeys, depth = _heights(bodies, unit(np.asarray(scene.gravity, float)), size) if gravity else (0, 0)
    rate = fall * math.sqrt(max(excess, (storeys / STOREYS) ** 3, depth / DEPTH, 1))
    rate = max(rate, _zigzag_rate(bodies, masses, joints, gravity), _motion_rate(bodies, joints), LEAST_RATE)
    rate = max(min(rate, MOST_RATE), *(_drag_rate(body, forces, gravity) for body in bodies if forces), 0)
    wanted = solver.dt * rate
    substeps = shared or solver.substeps or min(math.ceil(wanted - 1e-6), MOST_SUBSTEPS)
    iterations = ITERATIONS[solver.stabilization] * (JACOBI_FACTOR if solver.method == "jacobi" else 1)
    iterations *= 1 if solver.warm_start else COLD_FACTOR
    shortfall = max((wanted / substeps) ** 2, 1)
    if solver.stabilization == "soft":  # the others start with more, and have no give to ease a jam
        for_masses = excess * (solver.dt * min(fall, MOST_RATE) / substeps) ** 2
        shortfall = max(shortfall, for_masses, min(math.sqrt(load / light / BORNE_RATIO), MOST_FOR_LOADS))
    return Pace(substeps, solver.iterations or iterations * min(round(shortfall), MOST_SHORTFALL))


def _heights(bodies: Sequence[RigidBody], down: Floats, size: float) -> tuple[int, int]:
    """The most bodies that start one on another, and the most that start one above another."""
    if len(bodies) <= DEPTH:
        return 0, 0
    centres, spreads = np.array([*map(start_centre, bodies)]), np.array([b._form.bulk.spread for b in bodies])
    own_down = Rotation.from_quat([body.orientation for body in bodies]).inv().apply(down)
    halves, levels = np.sqrt(3 * np.einsum("bi,bij,bj->b", own_down, spreads, own_down)), centres @ down
    across = np.delete(centres - np.outer(levels, down), np.abs(down).argmax(), axis=1) / size
    tallest = deepest = 0
    for shift in itertools.product(
        (0.25, 0.75), repeat=2
    ):  # a stack may stand on the line between two columns
        columns = np.floor(across + shift)
        order = np.lexsort([levels, *columns.T])
        is_apart = np.diff(levels[order]) > 1.4 * (halves[order][1:] + halves[order][:-1])
        is_beside = np.diff(columns[order], axis=0).any(axis=1)
        stack, column = (
            np.bincount(np.r_[0, ends.cumsum()]).max() for ends in (is_apart | is_beside, is_beside)
        )
        tallest, deepest = max(tallest, stack), max(deepest, column)
    return tallest, deepest


def _zigzag_rate(
    bodies: Sequence[RigidBody], masses: Floats, joints: Sequence[Joint], gravity: float
) -> float:
    """rad/s: how fast a link between two joints would swing, if its whole mechanism hung from it."""
    if not joints:
        return 0.0
    numbers = {body: index for index, body in enumerate(bodies)}
    ends = np.array([[numbers.get(body, -1) for body in (joint.a, joint.b or joint.a)] for joint in joints])
    ends[[joint.b is None for joint in joints], 1] = -1
    mechanism = topology.components(len(bodies), ends[(ends >= 0).all(axis=1)])
    tensions = SWING_LOAD * gravity * np.bincount(mechanism, masses)[mechanism]
    anchors, centres = (
        np.array([anchors_of(joint) for joint in joints]),
        np.array([*map(start_centre, bodies)]),
    )
    spans = np.repeat(lengths(anchors[:, :1] - anchors[:, 1:]), 2, axis=1)[ends >= 0]
    links, arms = ends[ends >= 0], lengths(anchors - centres[ends])[ends >= 0]
    moments = np.array([body._form.moments[1] for body in bodies])
    eases = np.bincount(links, arms / moments[links] + 2 / np.where(spans > 0, spans, np.inf), len(bodies))
    return math.sqrt((tensions * eases / masses * (np.bincount(links, minlength=len(bodies)) > 1)).max())


def _motion_rate(bodies: Sequence[RigidBody], joints: Sequence[Joint]) -> float:
    """1/s: what it takes to follow the throws, and the spins, motors and springs of jointed bodies."""
    rates = [
        math.hypot(*np.ravel(body.velocity)) / (STRIDE * body._form.bulk.volume ** (1 / 3))
        for body in bodies
        if np.any(body.velocity) and not isinstance(body.shape, Sphere)
    ]
    for joint in joints:
        turns, motor = isinstance(joint, HingeJoint | BallJoint), getattr(joint, "motor", None)
        if turns and motor and isinstance(motor.velocity, float):
            rates.append(abs(motor.velocity) / TURN)
        for body in (body for body in (joint.a, joint.b) if body and is_dynamic(body)):
            inertia = mass_of(body) * (body._form.moments[1] if turns else 1)
            spin, stiffness = math.hypot(*np.ravel(body.angular_velocity)), getattr(joint, "stiffness", 0.0)
            rates.append(max(spin, math.sqrt(stiffness / inertia)) / TURN)
    return max(rates, default=0.0)


def _drag_rate(body: RigidBody, forces: Sequence[Influence], gravity: float) -> float:
    """1/s: how quickly drag could change its velocity."""
    linear, quadratic = drags_on(body, forces)
    speed = float(np.linalg.norm(np.asarray(body.velocity, float)))
    for wind in (force for force in forces if isinstance(force, Wind)):
        quadratic += sail_of(body, wind)
        speed += float(np.linalg.norm(np.asarray(wind.velocity, float))) * (1 + 3 * wind.turbulence)
    return 2 * (linear + 2 * max(quadratic * speed, math.sqrt(quadratic * gravity)))
