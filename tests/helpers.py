import contextlib
import os
import subprocess
import sys
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import taichi_phys as tp
from benchmarks.crossings import count_crossings

G = 9.81
ROOT = Path(__file__).parents[1]
HANGING = Rotation.from_euler("y", np.pi / 2).as_quat()
"""Turns a grid's X axis downwards, so that its first `points[1]` vertices are its top edge."""

NO_VULKAN = {"VK_ICD_FILENAMES": os.devnull, "VK_DRIVER_FILES": os.devnull}


def simulate(*objects, gravity=(0, 0, -G), camera=None, **solver):
    return tp.Simulation(
        tp.Scene(gravity=gravity, solver=tp.Solver(**solver), camera=camera, objects=objects)
    )


def patch(points=4, size=0.3, **options):
    return tp.Cloth(tp.grid((size, size), (points, points)), **options)


def history(sim, cloth, frames):
    """The positions after each frame."""
    return np.array([(sim.step(), sim[cloth].positions)[1] for _ in range(frames)])


def edge_strains(mesh, positions):
    start, end = mesh.faces.ravel(), np.roll(mesh.faces, 1, axis=1).ravel()
    rest = np.linalg.norm(mesh.vertices[start] - mesh.vertices[end], axis=-1)
    return np.linalg.norm(positions[start] - positions[end], axis=-1) / rest - 1


def points_on(positions, faces, steps=12):
    """A lattice over each triangle, its edges included."""
    shares = np.array([(i, j, steps - i - j) for i in range(steps + 1) for j in range(steps + 1 - i)]) / steps
    return (shares @ positions[faces]).reshape(-1, 3)


def area(mesh):
    a, b, c = mesh.vertices[mesh.faces.T]
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


def volume(mesh):
    return np.linalg.det(mesh.vertices[mesh.faces]).sum() / 6


def environment(**variables):
    kept = {name: value for name, value in os.environ.items() if name not in ("DISPLAY", "WAYLAND_DISPLAY")}
    return kept | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")])} | variables


def python(*arguments, cwd=None, **variables):
    """Run Python in a process of its own, with no display."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=environment(**variables), timeout=300
    )


@contextlib.contextmanager
def full_disk(room):
    """No file may grow past `room` bytes, here or in a process that is started meanwhile."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def read_video(path):
    """The frames, decoded at the file's own rate, and what ffmpeg says of the file."""
    reader = imageio_ffmpeg.read_frames(str(path))
    facts = next(reader)
    width, height = facts["size"]
    return np.array([np.frombuffer(frame, np.uint8).reshape(height, width, 3) for frame in reader]), facts


def is_red(image):
    red, green, blue = np.moveaxis(image.astype(int), -1, 0)
    return (red > 70) & (red > 1.8 * green) & (red > 1.8 * blue)


def crossings(sim, *objects):
    """Among cloths, and bodies whose shape is a mesh."""

    def surface(item):
        if isinstance(item, tp.Cloth):
            return sim[item].positions, sim[item].faces
        turned = Rotation.from_quat(sim[item].orientation.copy()).apply(item.shape.vertices.copy())
        return turned + sim[item].position, item.shape.faces

    return count_crossings(map(surface, objects))


def most_crossings(sim, *objects, frames, every=1):
    return max((sim.step(every), crossings(sim, *objects))[1] for _ in range(frames // every))


def box_mesh(size):
    corners = (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * size
    return tp.Mesh(corners, ConvexHull(corners).simplices)


def tank(length, width, height=1.0, motion=None, friction=0.5):
    """Four walls round the origin, and the ground. `motion` gives their displacement."""
    walls = [tp.Ground(friction=friction)]
    for axis, side in (0, 1), (0, -1), (1, 1), (1, -1):
        size, centre = np.array([length + 0.1, width + 0.1, height]), np.array([0, 0, height / 2])
        size[axis], centre[axis] = 0.05, side * ((length, width)[axis] / 2 + 0.025)
        moving = {"motion": lambda time, centre=centre: (centre + motion(time), (0, 0, 0, 1))}
        placed = moving if motion else {"position": centre, "static": True}
        walls.append(tp.RigidBody(tp.Box(size), friction=friction, **placed))
    return walls


def turn(axis, degrees):
    return Rotation.from_euler(axis, degrees, degrees=True).as_quat()


def cube(side=0.5, **options):
    return tp.RigidBody(tp.Box((side, side, side)), **options)


def path_of(sim, body, frames, field="position"):
    """Its value after each frame."""
    return np.array([(sim.step(), getattr(sim[body], field))[1] for _ in range(frames)])


def fastest(sim, bodies):
    return max(np.linalg.norm(sim[body].velocity) for body in bodies)


def tilted_gravity(degrees):
    """Makes the ground a slope that falls towards +X."""
    return G * np.sin(np.radians(degrees)), 0, -G * np.cos(np.radians(degrees))
