"""The substeps and iterations that bodies get when the solver leaves them unset."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, lengths
from taichi_phys.geometry import topology
from taichi_phys.rigid.flight import drags_on, sail_of
from taichi_phys.rigid.joint_kinds import anchors_of
from taichi_phys.scene.bodies import RigidBody, is_dynamic, mass_of, start_centre
from taichi_phys.scene.forces import Influence, Wind
from taichi_phys.scene.joints import Joint
from taichi_phys.scene.scene import Scene

PER_FALL = 105.0
"""Substeps in the time √(size/gravity). A contact then sinks 0.02% of a size for each body on it."""

BORNE_RATIO = 30.0
"""Beyond this ratio of masses, substeps grow with its root."""

SMALL = 0.1
"""The share of the bodies that may be smaller or lighter than what is planned for."""

LEAST_RATE, MOST_RATE = 240.0, 3840.0
"""Substeps a second."""

SWING_LOAD = 3.0
"""A swinging load pulls with this many times its weight."""

ITERATIONS = {"soft": 1, "baumgarte": 4, "split_impulse": 4}
JACOBI_FACTOR = 3


class Pace(NamedTuple):
    substeps: int
    iterations: int


def choose(scene: Scene) -> Pace:
    solver, gravity = scene.solver, float(np.linalg.norm(np.asarray(scene.gravity, float)))
    bodies = [item for item in scene.objects if isinstance(item, RigidBody) and is_dynamic(item)]
    joints = [item for item in scene.objects if isinstance(item, Joint)]
    forces = [item for item in scene.objects if isinstance(item, Influence)]
    masses = np.array([mass_of(body) for body in bodies])
    size = np.quantile(np.cbrt([body._form.bulk.volume for body in bodies]), SMALL, method="lower")
    ratio = masses.max() / np.quantile(masses, SMALL, method="lower")
    rate = PER_FALL * math.sqrt(gravity / size * max(ratio / BORNE_RATIO, 1))
    rate = max(rate, _zigzag_rate(bodies, masses, joints, gravity), LEAST_RATE)
    rate = max(min(rate, MOST_RATE), *(_drag_rate(body, forces, gravity) for body in bodies if forces), 0)
    iterations = ITERATIONS[solver.stabilization] * (JACOBI_FACTOR if solver.method == "jacobi" else 1)
    return Pace(
        solver.substeps or min(math.ceil(solver.dt * rate - 1e-6), 10_000), solver.iterations or iterations
    )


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


def _drag_rate(body: RigidBody, forces: Sequence[Influence], gravity: float) -> float:
    """1/s: how quickly drag could change its velocity."""
    linear, quadratic = drags_on(body, forces)
    speed = float(np.linalg.norm(np.asarray(body.velocity, float)))
    for wind in (force for force in forces if isinstance(force, Wind)):
        quadratic += sail_of(body, wind)
        speed += float(np.linalg.norm(np.asarray(wind.velocity, float))) * (1 + 3 * wind.turbulence)
    return 2 * (linear + 2 * max(quadratic * speed, math.sqrt(quadratic * gravity)))
