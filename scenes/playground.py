"""Every kind of object in one world.

A ball on a rope swings through strings of beads, and knocks a jelly onto a sheet where sand is falling.
An arm shakes one corner of the sheet. Beside that, water turns a wheel over a basin in which a block floats.
"""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

import taichi_phys as tp

WOOD, STONE, IRON = "#96653a", "#cfc6b8", "#39424e"
PIVOT, ROPE, BALL = np.array([-0.58, 0, 1.0]), 0.5, 0.06
SHEET, SHEET_HEIGHT = 0.56, 0.27
BASIN, BASIN_X, WALL = np.array([0.425, 0.25, 0.16]), 0.64, 0.02


def build(angle: float = 1.15, stiffness: float = 4000.0, seconds: float = 3.0) -> tp.Scene:
    """The ball starts at `angle`, rad. `stiffness` is the jelly's, Pa. Sand and water run for `seconds`."""
    scene = tp.Scene(camera=tp.Camera((0.1, -2.15, 1.3), look_at=(-0.05, 0, 0.46)))
    scene.add(tp.Ground())
    _add_pendulum(scene, angle)
    _add_beads(scene)
    _add_fixture(scene, tp.Box((0.14, 0.2, 0.37)), (-0.42, 0, 0.185), STONE)
    cube = tp.tet_box((0.12, 0.12, 0.12), (3, 3, 3))
    scene.add(
        tp.SoftBody(cube, stiffness, position=(-0.42, 0, 0.43), friction=0.3, color="#58b368", name="jelly")
    )
    _add_sheet(scene, seconds)
    _add_mill(scene, seconds)
    return scene


def _add_fixture(scene: tp.Scene, shape: tp.Box | tp.Capsule, position: ArrayLike, color: str = WOOD) -> None:
    scene.add(tp.RigidBody(shape, position=position, static=True, color=color))


def _add_pendulum(scene: tp.Scene, angle: float) -> None:
    x, _, top = PIVOT
    _add_fixture(scene, tp.Box((0.04, 0.04, top + 0.045)), (x, 0.3, (top + 0.045) / 2))
    _add_fixture(scene, tp.Box((0.036, 0.34, 0.036)), (x, 0.13, top + 0.025))
    down = -np.array([np.sin(angle), 0, np.cos(angle)])
    line = np.linspace(PIVOT, PIVOT + ROPE * down, 11)
    rope = scene.add(tp.Rope(line, radius=0.008, pins=[0], name="rope"))
    ball = tp.RigidBody(tp.Sphere(BALL), position=line[-1] + BALL * down, mass=3, color=IRON, name="ball")
    scene.add(tp.Attachment(rope, [len(line) - 1], scene.add(ball)))


def _add_beads(scene: tp.Scene) -> None:
    """Two strings, which hang from the gallows on either side of the rope's path."""
    count, radius, x, top = 17, 0.016, -0.78, PIVOT[2] - 0.01
    _add_fixture(scene, tp.Box((0.24, 0.11, 0.03)), (x + 0.09, 0, PIVOT[2] + 0.024))
    sites = [(x, y, top - 2 * radius * index) for y in (-0.04, 0.04) for index in range(count)]
    beads = tp.Particles(sites, mass=0.005, radius=radius, pins=[0, count], color="#8c66b8", name="beads")
    pairs = [(index - 1, index) for index in range(2 * count) if index % count]
    scene.add(tp.Springs(scene.add(beads), pairs, 300, damping=0.3))


def _add_sheet(scene: tp.Scene, seconds: float) -> None:
    points = 13
    mesh, corners = tp.grid((SHEET, SHEET), (points, points)), [0, points - 1, points * (points - 1)]
    fabric = tp.Fabric(density=1.2, stretch=2500, shear=80, bend=1e-4, thickness=0.006, damping=0.01)
    place = 0, 0, SHEET_HEIGHT
    sheet = scene.add(
        tp.Cloth(mesh, position=place, fabric=fabric, pins=corners, color="#d9584a", name="sheet")
    )
    scene.add(tp.Attachment(sheet, [points**2 - 1], _add_arm(scene, mesh.vertices[-1] + place).link("tool")))
    for x, y, _ in 1.02 * mesh.vertices[corners]:
        _add_fixture(scene, tp.Capsule(0.01, SHEET_HEIGHT), (x, y, SHEET_HEIGHT / 2))
    sand = scene.add(tp.Grains([], np.linspace(0.007, 0.01, 7), name="sand"))
    scene.add(tp.Emitter(sand, (0.03, 0, 0.75), (0, 0, -0.8), 150, stop=seconds))


def _add_arm(scene: tp.Scene, corner: ArrayLike) -> tp.Robot:
    """It starts with its fingers shut on that corner."""
    base, turn = (
        np.array([0.94, 0.56, 0.3]),
        Rotation.from_euler("zyz", (90, -140, 45), degrees=True).as_quat(),
    )
    _add_fixture(scene, tp.Box((0.24, 0.24, base[2])), base * (1, 1, 0.5), STONE)

    def shake(time: float) -> tuple[ArrayLike, ArrayLike]:
        return corner + np.array([-0.05, -0.05, 0.2]) * np.sin(2.4 * time) ** 2, turn

    skeleton = tp.load_urdf(Path(__file__).with_name("arm.urdf"))
    start = tp.solve_goals(tp.Reach(skeleton, "tool", (corner - base, turn)), q0=[-2.8, 0, 0, 0, 0, 0, 0.003])
    arm = scene.add(tp.Robot(skeleton, base, q=start.q, name="arm"))
    scene.add(tp.Reach(arm, "tool", shake))
    return arm


def _add_mill(scene: tp.Scene, seconds: float) -> None:
    middle, spacing = np.array([BASIN_X, 0, BASIN[2] / 2]), 0.025
    for axis, side in (0, -1), (0, 1), (1, -1), (1, 1):
        size = np.where(np.arange(3) == axis, WALL, BASIN + (2 * WALL, 2 * WALL, 0))
        _add_fixture(scene, tp.Box(size), middle + side * np.eye(3)[axis] * (BASIN + WALL) / 2, STONE)
    sites = tp.fill(tp.Box((*BASIN[:2], 0.075)), spacing, (BASIN_X, 0, 0.0375))
    water = scene.add(tp.Fluid(sites, spacing, friction=0.01, name="water"))
    hub = np.array([BASIN_X + 0.06, 0, 0.33])
    scene.add(tp.Emitter(water, hub + (-0.08, 0, 0.3), (0, 0, -0.8), 100, stop=seconds))

    blade = tp.Box((0.24, 0.12, 0.012))
    turns = np.arange(3) * np.pi / 3
    wheel = tp.Compound([(blade, (0, 0, 0), (0, np.sin(turn / 2), 0, np.cos(turn / 2))) for turn in turns])
    body = scene.add(tp.RigidBody(wheel, position=hub, density=600, color="#e6a532", name="wheel"))
    scene.add(tp.HingeJoint(body, None, hub, (0, 1, 0), damping=0.02))
    _add_fixture(scene, tp.Box((0.03, 0.02, 0.2)), (hub[0], 0.135, 0.26))
    _add_fixture(scene, tp.Box((0.016, 0.064, 0.016)), (hub[0], 0.094, hub[2]), IRON)
    block = tp.Box((0.09, 0.09, 0.06))
    scene.add(
        tp.RigidBody(block, position=(BASIN_X - 0.13, 0.03, 0.2), density=350, color="#d9734e", name="block")
    )
