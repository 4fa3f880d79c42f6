"""A fluted pudding wobbles in a dish, as a ring, a star and cubes of jelly tumble on it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

import taichi_phys as tp

Array = NDArray[np.float64]

CUBES = {"#f2b134": (0.2, -0.16, 0.85), "#7ac74f": (-0.22, -0.12, 0.8), "#3fa7d6": (-0.08, -0.1, 1.3)}

FLOOR = 0.02
"""Of the dish, m."""


def build(youngs_modulus: float = 1.6e4, poisson_ratio: float = 0.42, damping: float = 0.002) -> tp.Scene:
    """`youngs_modulus` is in Pa, and `damping` in s."""
    scene = tp.Scene(camera=tp.Camera((0.6, -1.75, 1.25), look_at=(0, 0, 0.22)))
    scene.add(tp.Ground())
    scene.add(tp.RigidBody(dish(), static=True, color="#f4f1ea", name="dish"))

    def add(name: str, mesh: tp.Mesh | tp.TetMesh, color: str, place: tuple[float, ...], tilt: float) -> None:
        body = tp.SoftBody(
            mesh,
            youngs_modulus,
            poisson_ratio=poisson_ratio,
            damping=damping,
            cells=8 if isinstance(mesh, tp.Mesh) else None,
            position=place,
            orientation=Rotation.from_rotvec(tilt * np.array([1, 0.6, 0.3])).as_quat(),
            color=color,
            name=name,
        )
        scene.add(body)

    add("pudding", pudding(), "#d7263d", (0, 0, FLOOR + 0.08), 0)
    add("ring", ring(), "#ff8c42", (0.01, -0.02, 0.55), 0.2)
    add("star", star(), "#9b5de5", (0.04, 0.02, 1.08), -0.5)
    for index, (color, place) in enumerate(CUBES.items()):
        add(f"cube {index + 1}", tp.tet_box((0.15, 0.15, 0.15), 3), color, place, 0.5 + index)
    return scene


def dish() -> tp.Mesh:
    def place(along: Array, _: Array) -> tuple[Array, Array]:
        return 0.72 * np.sqrt(along), FLOOR + 0.2 * (1.25 * along - 0.25).clip(0) ** 2

    return revolved(place, rings=11, around=48)


def pudding() -> tp.Mesh:
    """Two fluted tiers."""
    outline = [
        (0, 0),
        (0.15, 0),
        (0.28, 0),
        (0.29, 0.03),
        (0.26, 0.14),
        (0.21, 0.17),
        (0.18, 0.27),
        (0, 0.28),
    ]

    def place(along: Array, angle: Array) -> tuple[Array, Array]:
        steps = (
            along * (len(outline) - 1) + np.linspace(-0.3, 0.3, 7)[:, None]
        )  # their mean rounds the corners
        radius, height = (
            np.interp(steps, range(len(outline)), part).mean(0) for part in np.transpose(outline)
        )
        return radius * (along % 1 > 0) * (1 + 0.05 * np.cos(10 * angle)), height

    return revolved(place)


def star() -> tp.Mesh:
    def place(along: Array, angle: Array) -> tuple[Array, Array]:
        out = np.sin(np.pi * along)
        return 0.14 * out * (1 + 0.3 * out**2 * np.cos(5 * angle)), -0.065 * np.cos(np.pi * along)

    return revolved(place)


def ring() -> tp.Mesh:
    def place(along: Array, _: Array) -> tuple[Array, Array]:
        return 0.15 - 0.065 * np.cos(2 * np.pi * along), -0.065 * np.sin(2 * np.pi * along)

    return revolved(place)


def revolved(
    place: Callable[[Array, Array], tuple[Array, Array]], rings: int = 43, around: int = 90
) -> tp.Mesh:
    """`place` gives the radius and the height, at a share of the way along the outline and an angle."""
    ring, step = np.indices((rings, around)).reshape(2, -1)
    angle = 2 * np.pi * step / around
    radius, height = place(ring / (rings - 1), angle)
    points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
    vertices, merged = np.unique(points.round(9) + 0.0, axis=0, return_inverse=True)
    here, beside = (ring * around + step)[:-around], (ring * around + (step + 1) % around)[:-around]
    faces = merged[np.r_[np.c_[here, beside, beside + around], np.c_[here, beside + around, here + around]]]
    return tp.Mesh(vertices, faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)])
