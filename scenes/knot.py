"""A reef knot, a figure of eight and an overhand knot are pulled tight."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import CubicSpline

import taichi_phys as tp

Points = NDArray[np.float64]

RADIUS, HEIGHT, REACH = 0.016, 0.16, 0.42


def build(seconds: float = 2.5, youngs_modulus: float = 3e5, friction: float = 0.2) -> tp.Scene:
    """The pulling takes `seconds`."""
    scene = tp.Scene(camera=tp.Camera((0.05, -0.95, 1.15), look_at=(0, -0.02, 0.14)))
    scene.add(tp.Ground())

    def pull(name: str, color: str, curve: Points, place: float, ways: ArrayLike) -> None:
        points = evenly(curve) + np.array([0, place, HEIGHT])

        def hands(time: float) -> Points:
            return points[[0, -1]] + np.multiply(ways, (1 - np.cos(np.pi * min(time / seconds, 1))) / 2)

        scene.add(
            tp.Rope(
                points,
                radius=RADIUS,
                density=500,
                youngs_modulus=youngs_modulus,
                rest_points="straight",
                damping=0.02,
                pins=(0, len(points) - 1),
                pin_motion=hands,
                friction=friction,
                color=color,
                name=name,
            )
        )

    apart = np.array([(-1, 0, 0), (1, 0, 0)])
    pull("overhand", "#f2b134", opened(laps=2, lobes=3, waves=3, size=0.04), 0.33, 0.49 * apart)
    pull("figure of eight", "#2a9d8f", opened(laps=3, lobes=2, waves=4, size=0.052), 0.02, 0.87 * apart)
    pull("left bight", "#d7443e", bight(), -0.3, (-0.17, 0, 0))
    pull("right bight", "#2f6fd0", bight() * (-1, 1, -1), -0.3, (0.17, 0, 0))
    return scene


def opened(laps: int, lobes: int, waves: int, size: float) -> Points:
    """A closed knot, cut where it reaches furthest out, with its ends led away along X."""
    angles = np.linspace(0.3, 2 * np.pi - 0.3, 60)
    radii = 2 + np.cos(lobes * angles)
    knot = size * np.column_stack(
        [radii * np.sin(laps * angles), -radii * np.cos(laps * angles), np.sin(waves * angles)]
    )
    lead = size * np.array([(-REACH / size, -2, 0), (-5, -2.5, 0.4), (-2, -3, 0.9), (0, -3.1, 1)])
    return np.concatenate([lead, knot, lead[::-1] * (-1, 1, -1)])


def bight() -> Points:
    """Half a reef knot. Its legs come from the left, and go under, over and under the other half."""
    leg = np.array(
        [(-REACH, 0.02, 0), (-0.2, 0.022, -0.025), (-0.1, 0.03, 0), (0, 0.06, 0.025), (0.1, 0.085, 0)]
    )
    bend = np.array([(0.17, 0.055, -0.02), (0.2, 0, -0.025), (0.17, -0.055, -0.02)])
    return np.concatenate([leg, bend, leg[::-1] * (1, -1, 1)])


def evenly(through: Points) -> Points:
    """Points a little more than a radius apart, on a smooth curve."""

    def distances(points: Points) -> Points:
        return np.r_[0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))]

    knots = distances(through)
    return np.asarray(
        CubicSpline(knots, through)(np.linspace(0, knots[-1], round(knots[-1] / (1.2 * RADIUS))))
    )
