"""What to draw: a world's state as coloured triangles, spheres and lines, the same for both renderers."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, Ints, unit
from taichi_phys.collision.colliders import Poses
from taichi_phys.geometry import topology
from taichi_phys.particles.cloud import Cloud
from taichi_phys.particles.sheet import Sheet
from taichi_phys.render import clouds, forecast
from taichi_phys.render.bodies import Bodies
from taichi_phys.render.palette import COLORS, FABRIC, Palette
from taichi_phys.render.spheres import NO_SPHERES, Spheres, spheres_of
from taichi_phys.render.struts import Struts
from taichi_phys.render.trails import NO_LINES, Lines, Trail
from taichi_phys.scene.bodies import Ground
from taichi_phys.scene.joints import Joint
from taichi_phys.scene.matter import Particles
from taichi_phys.simulation.world import World

FLOOR_COLOR = 0.87, 0.87, 0.86


class Snapshot(NamedTuple):
    """All that moves, at one time."""

    points: Floats
    poses: Poses
    sheets: list[Sheet]
    """Another list after each tear."""
    clouds: list[Cloud]
    time: float
    broken_joints: frozenset[Joint]
    pivots: Floats
    """Between two snapshots, these points of the solids go straight."""

    @staticmethod
    def of(world: World) -> "Snapshot":
        points, broken = world.point_positions(), frozenset(world.broken_joints)
        return Snapshot(
            points, world.poses, world.sheets, world.clouds(), world.time, broken, world.colliders.pivots
        )

    def towards(self, later: "Snapshot", share: float) -> "Snapshot":
        def between(a: Floats, b: Floats) -> Floats:
            return a + share * (b - a)

        start, end = self.poses.orientations, later.poses.orientations
        nearest = np.where((start * end).sum(axis=1, keepdims=True) < 0, -end, end)
        orientations = unit(between(start, nearest))
        positions = between(self.poses.positions, later.poses.positions)
        if self.pivots.any():
            first, last, now = (Rotation.from_quat(q).apply(self.pivots) for q in (start, end, orientations))
            positions += between(first, last) - now
        points = between(self.points, later.points) if self.sheets is later.sheets else self.points
        seconds, pairs = later.time - self.time, zip(self.clouds, later.clouds, strict=True)
        matter = [clouds.between(*pair, share, seconds) for pair in pairs]
        poses, time = Poses(positions, orientations), self.time + share * seconds
        return self._replace(points=points, poses=poses, clouds=matter, time=time)


class DrawList(NamedTuple):
    positions: Floats
    normals: Floats
    paints: Floats
    """Each vertex's red, green and blue, and its finish, from FABRIC to SOLID."""
    faces: Ints
    spheres: Spheres = NO_SPHERES
    lines: Lines = NO_LINES


class Model:
    """What lasts from one draw list to the next: triangles until cloth tears, palettes, and trails."""

    def __init__(self, world: World) -> None:
        solids = world.colliders.solids
        colored = len(world.sheets) + sum(isinstance(item, Particles) for item in world.objects)
        self.bodies = Bodies(solids, first_color=colored)
        self.struts = Struts([item for item in world.objects if isinstance(item, Joint)], solids)
        grounds = [solid for solid in solids if isinstance(solid, Ground)]
        self.ground = max(grounds, key=lambda ground: ground.height, default=None)
        self.floor_color = np.array(getattr(self.ground, "color", None) or FLOOR_COLOR)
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
            paints.append(_paint(sheet.cloth.color, color, len(sheet)))
        self._cloth_faces = np.concatenate(faces)
        faces.append(sum(map(len, paints)) + self.bodies.faces)
        paints.append(self.bodies.paints)
        self._faces, self._paints = np.concatenate(faces), np.concatenate(paints)

    def posed(self, snapshot: Snapshot) -> DrawList:
        if snapshot.sheets is not self._sheets:
            self._lay_out(snapshot.sheets)
        cloth = snapshot.points, _smooth_normals(snapshot.points, self._cloth_faces)
        positions, normals = map(np.concatenate, zip(cloth, self.bodies.posed(snapshot.poses), strict=True))
        paints, faces = self._paints, self._faces
        *rods, rod_faces = self.struts.posed(snapshot.poses, snapshot.broken_joints)
        if len(rod_faces):
            faces = np.concatenate([faces, rod_faces + len(positions)])
            positions, normals, paints = map(
                np.concatenate, zip((positions, normals, paints), rods, strict=True)
            )
        for cloud, palette in zip(snapshot.clouds, self._palettes, strict=True):
            palette.adapt(cloud)
        spheres = spheres_of(snapshot.clouds, self._palettes)
        return DrawList(positions, normals, paints, faces, spheres, self._lines(snapshot))

    def _lines(self, snapshot: Snapshot) -> Lines:
        parts = [
            trail.lines(snapshot.time, snapshot.clouds[index], self._palettes[index])
            for index, trail in self.trails.items()
        ]
        return Lines(*map(np.concatenate, zip(NO_LINES, *parts, strict=True)))


def _paint(chosen: object, default: tuple[float, ...], count: int) -> Floats:
    return np.tile(np.append(np.asarray(default if chosen is None else chosen, float), FABRIC), (count, 1))


def _smooth_normals(points: Floats, faces: Ints) -> Floats:
    """Averaged over each point's faces, and once more, which hides the pattern of the triangles."""

    def gathered(of_faces: Floats) -> Floats:
        columns = [np.bincount(faces.ravel(), np.repeat(part, 3), len(points)) for part in of_faces.T]
        return unit(np.column_stack(columns).astype(float))

    return gathered(gathered(topology.area_vectors(points, faces))[faces].sum(axis=1))
