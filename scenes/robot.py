"""Any robot from a URDF file. Each arm follows a marker round a loop, and legs sway on their feet."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

import taichi_phys as tp

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

ARM = Path(__file__).with_name("arm.urdf")
PHASES = np.linspace(0, 2 * np.pi, 65)
LOOP = np.column_stack([0.05 * np.cos(PHASES), 0.34 * np.sin(PHASES), 0.16 * np.sin(2 * PHASES)])
"""In lengths of an arm. It lies in no plane, so an arm that keeps to one still has a figure to draw."""

SECONDS = 3.0
"""Of a lap, if the joints are fast enough."""

MARKS, BLUE = 1, "#2f7fc1"
"""The layer and the colour of markers, which nothing touches."""


@dataclass(eq=False)
class Limb:
    tip: str
    joints: Flags
    """Which entries of q move the tip."""
    start: Floats
    reached: Floats
    """Places of the tip, as seen from the start: the first at home, and the others at random."""

    @property
    def length(self) -> float:
        return np.linalg.norm(self.reached, axis=1).max()

    def held(self, pose: Floats) -> Floats:
        """A foot stays flat if its leg has joints enough."""
        return pose if self.joints.sum() >= 6 else pose[:3, 3]


def build(urdf: Path = ARM, link: str = "", dynamic: bool = False) -> tp.Scene:
    """`link` is the one to lead round a loop. Unset, it is the end of each arm."""
    skeleton = tp.load_urdf(urdf)
    arms, legs, is_idle = _limbs(skeleton, link)
    ready = _ready(skeleton, arms, legs)
    lap = _lap(skeleton, ready, arms)
    low, high = skeleton.limits.clip(ready[:, None] - 1, ready[:, None] + 1).T
    lap[:, is_idle] = (low + np.outer(1 + np.cos(PHASES), high - low) / 2)[:, is_idle]
    rates = np.abs(np.gradient(lap, PHASES, axis=0)) / skeleton.max_speeds
    times = PHASES * max(SECONDS / (2 * np.pi), 1.2 * rates.max(initial=0))

    bounds = tp.Robot(skeleton, q=lap[0]).bounds
    lowest = min(bounds[0, 2], *(skeleton.pose(lap, name)[:, 2, 3].min() for name in skeleton.link_names))
    places, turns = _sway(-lowest, min((leg.length for leg in legs), default=0))
    loops = [places + turns.apply(skeleton.pose(lap, arm.tip)[:, :3, 3]) for arm in arms]
    seen = np.vstack([bounds + places[0], *loops])
    centre, size = (seen.min(axis=0) + seen.max(axis=0)) / 2, np.linalg.norm(np.ptp(seen, axis=0))
    scene = tp.Scene(camera=tp.Camera(centre + size * np.array([1.35, -0.9, 0.38]), look_at=centre))
    scene.add(tp.Ground(layer=MARKS))

    place, turn = _cycle(times, places), _cycle(times, turns.as_quat())
    posture = _cycle(times, np.where(is_idle, lap, ready))
    robot = tp.Robot(
        skeleton,
        q=lap[0],
        target=lambda time: posture(time).clip(*skeleton.limits.T),
        motion=lambda time: (place(time), turn(time)),
        dynamic=dynamic,
        ignores=MARKS,
    )
    scene.add(robot)
    for leg in legs:
        footing = skeleton.pose(ready, leg.tip)
        footing[:3, 3] += places[0]
        scene.add(tp.Reach(robot, leg.tip, leg.held(footing)))
    for arm, loop in zip(arms, loops, strict=True):
        scene.add(tp.Reach(robot, arm.tip, _add_marker(scene, _cycle(times, loop), 0.026 * size)))
    return scene


def _tips(places: Floats, moves: Flags) -> list[int]:
    """The links that end limbs. `moves` says which joints move each. A finger is too short to be a limb."""
    extents = np.array([np.linalg.norm(np.ptp(places[moved], axis=0)) for moved in moves.T])
    chains, tips = moves & (extents > 0.2 * extents.max(initial=0)), []
    for chain in np.unique(chains, axis=0):
        rows = np.flatnonzero((chains >= chain).all(axis=1))
        if chain.sum() > 1 and (chains[rows] == chain).all():
            tips.append(rows[np.linalg.norm(places[rows] - places[rows[0]], axis=1).argmax()])
    return tips


def _limbs(skeleton: tp.Skeleton, link: str) -> tuple[list[Limb], list[Limb], Flags]:
    """The arms, the legs, and the joints that are in neither, such as a gripper's."""
    names, home = skeleton.link_names, np.clip(0, *skeleton.limits.T)
    places = np.array([skeleton.pose(home, name)[:3, 3] for name in names])
    moves = np.array([skeleton.jacobian(home, name).any(axis=0) for name in names])
    tips = _tips(places, moves)
    is_trunk = moves[tips].sum(axis=0) > 1
    low, high = skeleton.limits.clip(home[:, None] - np.pi, home[:, None] + np.pi).T
    samples = np.vstack([home, np.random.default_rng(0).uniform(low, high, (500, len(home)))])

    def limb(tip: str) -> Limb:
        joints = np.abs(skeleton.jacobian(home, tip)).sum(axis=0) > 0
        own = joints & ~is_trunk if (joints & ~is_trunk).any() else joints
        start = places[moves[:, own].any(axis=1).argmax()]
        reached = skeleton.pose(np.where(own, samples, home), tip)[:, :3, 3]
        return Limb(tip, joints, start, reached - start)

    limbs = [limb(names[tip]) for tip in tips if names[tip] != link]
    legs = [each for each in limbs if len(tips) > 1 and each.reached[0, 2] < -0.7 * each.length]
    arms = [limb(link)] if link else [each for each in limbs if each not in legs]
    if link and np.ptp(arms[0].reached, axis=0).max() < 1e-6:
        raise tp.SceneError(f"robot: no joint carries {link!r} anywhere. Give a link further out.")
    return arms, legs, moves[tips + [names.index(arm.tip) for arm in arms]].sum(axis=0) == 0


def _ready(skeleton: tp.Skeleton, arms: list[Limb], legs: list[Limb]) -> Floats:
    """With the arms out in front and the legs bent. Of many ways to do that, an easy and upright one."""
    low, high = skeleton.limits.clip(-100, 100).T
    easy, goals = np.clip(0, low + (high - low) / 5, high - (high - low) / 5), []
    for arm in arms:
        way = (1, 0.4 * np.sign(arm.start[1]), -0.3) if len(arms) > 1 else (1, 0, 0.45)
        way *= np.ptp(arm.reached, axis=0) > 0.1 * arm.length
        goals.append(tp.Reach(skeleton, arm.tip, arm.start + 0.7 * arm.length * way / np.linalg.norm(way)))
    for leg in legs:
        footing = skeleton.pose(np.clip(0, low, high), leg.tip)
        footing[:3, 3] = leg.start + (0, 1.5 * leg.reached[0, 1], -0.76 * leg.length)
        goals.append(tp.Reach(skeleton, leg.tip, leg.held(footing)))
    if not goals:
        return easy
    starts = np.random.default_rng(0).normal(easy, np.linspace(0, 1.5, 500)[:, None]).clip(low, high)
    found = tp.solve_goals(goals, starts, restarts=0)
    misses = found.position_error.sum(axis=1) + found.rotation_error.sum(axis=1)
    bones = np.convolve([np.linalg.norm(link.position) for link in skeleton.links], (1, 1))[1:]
    heights = bones @ [skeleton.pose(found.q, name)[:, 2, 3] for name in skeleton.link_names] / bones.sum()
    strains = ((found.q - easy) ** 2).sum(axis=1)
    return found.q[((10 * misses - heights) / (arms + legs)[0].length + 0.012 * strains).argmin()]


def _lap(skeleton: tp.Skeleton, ready: Floats, arms: list[Limb]) -> Floats:
    """The q at each phase that brings the arms as near their loops as they can come."""
    goals = []
    for arm in arms:
        centre = skeleton.pose(ready, arm.tip)[:3, 3]
        scale = (1, 0.7 * np.sign(centre[1]), 1) if len(arms) > 1 else 1
        goals.append(tp.Reach(skeleton, arm.tip, centre + arm.length * LOOP * scale))
    return (
        tp.solve_goals(goals, rest=ready, restarts=0).q.copy() if arms else np.tile(ready, (len(PHASES), 1))
    )


def _sway(height: float, leg: float) -> tuple[Floats, Rotation]:
    """The root's position and turn at each phase. With no leg it is still."""
    once, twice = np.sin([PHASES, 2 * PHASES]) * bool(leg)
    places = np.column_stack([0 * once, 0.12 * leg * once, height + 0.07 * leg * twice])
    return places, Rotation.from_rotvec(np.column_stack([0.1 * once, 0.07 * twice, 0.2 * once]))


def _cycle(times: Floats, values: Floats) -> CubicSpline:
    return CubicSpline(times, np.vstack([values[:-1], values[0]]), bc_type="periodic")


def _add_marker(scene: tp.Scene, path: CubicSpline, radius: float) -> tp.RigidBody:
    """And the path that it goes round, in dots."""
    dots = tp.Compound([(tp.Sphere(radius / 5), point) for point in path(path.x[:-1])])
    scene.add(tp.RigidBody(dots, static=True, layer=MARKS, color=BLUE))
    ball = tp.Sphere(radius)
    return scene.add(
        tp.RigidBody(ball, motion=lambda time: (path(time), (0, 0, 0, 1)), layer=MARKS, color=BLUE)
    )
