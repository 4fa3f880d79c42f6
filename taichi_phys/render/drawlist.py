"""What to draw: a world's state as coloured triangles, spheres and lines, the same for both renderers."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, Ints, unit
from taichi_phys.collision.colliders import Poses
from taichi_phys.geometry import primitives, topology
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.surface import surface_of
from taichi_phys.particles.cloud import Cloud
from taichi_phys.particles.sheet import Sheet
from taichi_phys.render import clouds, forecast
from taichi_phys.render.palette import COLORS, FABRIC, SOLID, Palette
from taichi_phys.render.spheres import NO_SPHERES, Spheres, spheres_of
from taichi_phys.render.trails import NO_LINES, Lines, Trail
from taichi_phys.scene.bodies import Ground, RigidBody
from taichi_phys.scene.matter import Particles
from taichi_phys.scene.shapes import Box, Capsule, Cylinder, Shape, Sphere
from taichi_phys.simulation.world import World

BODY_COLOR = 0.45, 0.53, 0.63
FLOOR_COLOR = 0.87, 0.87, 0.86


class Snapshot(NamedTuple):
    """All that moves, at one time."""

    points: Floats
    poses: Poses
    sheets: list[Sheet]
    """Another list after each tear."""
    clouds: list[Cloud]
    time: float

    @staticmethod
    def of(world: World) -> "Snapshot":
        points = world.points.read_positions()
        return Snapshot(points, world.poses, world.sheets, world.clouds(), world.time)

    def towards(self, later: "Snapshot", share: float) -> "Snapshot":
        def between(a: Floats, b: Floats) -> Floats:
            return a + share * (b - a)

        start, end = self.poses.orientations, later.poses.orientations
        nearest = np.where((start * end).sum(axis=1, keepdims=True) < 0, -end, end)
        poses = Poses(between(self.poses.positions, later.poses.positions), unit(between(start, nearest)))
        points = between(self.points, later.points) if self.sheets is later.sheets else self.points
        seconds, pairs = later.time - self.time, zip(self.clouds, later.clouds, strict=True)
        matter = [clouds.between(*pair, share, seconds) for pair in pairs]
        return Snapshot(points, poses, self.sheets, matter, self.time + share * seconds)


class DrawList(NamedTuple):
    positions: Floats
    normals: Floats
    paints: Floats
    """Each vertex's red, green and blue, and its finish: FABRIC or SOLID."""
    faces: Ints
    spheres: Spheres = NO_SPHERES
    lines: Lines = NO_LINES


class Model:
    """What lasts from one draw list to the next: triangles until cloth tears, palettes, and trails."""

    def __init__(self, world: World) -> None:
        solids = list(enumerate(world.colliders.solids))
        bodies = [(index, solid) for index, solid in solids if isinstance(solid, RigidBody)]
        self.skins = {index: _skin(body.shape) for index, body in bodies}
        """By the body's index among the colliders."""
        grounds = [solid for _, solid in solids if isinstance(solid, Ground)]
        self.ground = max(grounds, key=lambda ground: ground.height, default=None)
        self.floor_color = np.array(getattr(self.ground, "color", None) or FLOOR_COLOR)
        self._bodies = [(index, body) for index, body in bodies if body.visible]
        self._lay_out(world.sheets)
        start = world.clouds()
        kinds = [type(cloud.matter) for cloud in start]
        self._palettes = [
            Palette(
                cloud.matter,
                kinds[:index].count(kinds[index]) + len(world.sheets) * isinstance(cloud.matter, Particles),
                forecast.top_speed(world, cloud, getattr(self.ground, "height", None)),
            )
            for index, cloud in enumerate(start)
        ]
        self.trails = {
            index: Trail(cloud.matter.trail)
            for index, cloud in enumerate(start)
            if isinstance(cloud.matter, Particles) and cloud.matter.trail
        }
        """By the cloud's index."""

    def is_visible(self, index: int) -> bool:
        return any(index == shown for shown, _ in self._bodies)

    def note(self, snapshot: Snapshot) -> Snapshot:
        """Lengthen the trails. They follow the motion best if they are shown every step."""
        for index, trail in self.trails.items():
            trail.note(snapshot.time, snapshot.clouds[index])
        return snapshot

    def _lay_out(self, sheets: list[Sheet]) -> None:
        self._sheets = sheets
        faces: list[Ints] = [np.zeros((0, 3), int)]
        paints: list[Floats] = [np.zeros((0, 4))]
        for sheet, color in zip(sheets, itertools.cycle(COLORS)):
            faces.append(
                sum(map(len, paints)) + topology.wound_alike(sheet.surface.points, sheet.surface.triangles)
            )
            paints.append(_paint(sheet.cloth.color, color, FABRIC, len(sheet)))
        self._cloth_faces = np.concatenate(faces)
        for index, body in self._bodies:
            faces.append(sum(map(len, paints)) + self.skins[index].faces)
            paints.append(_paint(body.color, BODY_COLOR, SOLID, len(self.skins[index].vertices)))
        self._faces, self._paints = np.concatenate(faces), np.concatenate(paints)

    def posed(self, snapshot: Snapshot) -> DrawList:
        if snapshot.sheets is not self._sheets:
            self._lay_out(snapshot.sheets)
        positions, normals = [snapshot.points], [_smooth_normals(snapshot.points, self._cloth_faces)]
        for index, _ in self._bodies:
            skin, rotation = self.skins[index], Rotation.from_quat(snapshot.poses.orientations[index])
            positions.append(rotation.apply(skin.vertices) + snapshot.poses.positions[index])
            normals.append(rotation.apply(skin.normals))
        triangles = np.concatenate(positions), np.concatenate(normals), self._paints, self._faces
        for cloud, palette in zip(snapshot.clouds, self._palettes, strict=True):
            palette.adapt(cloud)
        return DrawList(*triangles, spheres_of(snapshot.clouds, self._palettes), self._lines(snapshot))

    def _lines(self, snapshot: Snapshot) -> Lines:
        parts = [
            trail.lines(snapshot.time, snapshot.clouds[index], self._palettes[index])
            for index, trail in self.trails.items()
        ]
        return Lines(*map(np.concatenate, zip(NO_LINES, *parts, strict=True)))


def _skin(shape: Shape | Mesh) -> primitives.Skin:
    match shape:
        case Sphere(radius):
            return primitives.capsule(radius, 0)
        case Capsule(radius, length):
            return primitives.capsule(radius, length)
        case Cylinder(radius, length):
            return primitives.cylinder(radius, length)
        case Box(size):
            return primitives.box(np.asarray(size, float))
        case Mesh():
            surface = surface_of(shape)
            return primitives.creased(surface.points, surface.triangles)
    raise TypeError(shape)


def _paint(chosen: object, default: tuple[float, ...], finish: float, count: int) -> Floats:
    return np.tile(np.append(np.asarray(default if chosen is None else chosen, float), finish), (count, 1))


def _smooth_normals(points: Floats, faces: Ints) -> Floats:
    """Averaged over each point's faces, and once more, which hides the pattern of the triangles."""

    def gathered(of_faces: Floats) -> Floats:
        columns = [np.bincount(faces.ravel(), np.repeat(part, 3), len(points)) for part in of_faces.T]
        return unit(np.column_stack(columns).astype(float))

    return gathered(gathered(topology.area_vectors(points, faces))[faces].sum(axis=1))
