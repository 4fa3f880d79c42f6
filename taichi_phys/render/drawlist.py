"""What to draw: a world's state as coloured triangles, tubes, spheres and lines, for both renderers."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, Ints, unit
from taichi_phys.collision.colliders import Poses
from taichi_phys.particles.cloud import Cloud
from taichi_phys.particles.point_set import PointSet
from taichi_phys.particles.strand import Strand
from taichi_phys.render import clouds, forecast
from taichi_phys.render.bodies import Bodies
from taichi_phys.render.joint_frames import JointFrames
from taichi_phys.render.palette import Palette
from taichi_phys.render.ropes import Ropes
from taichi_phys.render.spheres import NO_SPHERES, Spheres, spheres_of
from taichi_phys.render.struts import Struts
from taichi_phys.render.surfaces import Surfaces
from taichi_phys.render.trails import NO_LINES, Lines, Trail
from taichi_phys.render.tubes import Tubes
from taichi_phys.render.view import View
from taichi_phys.scene.bodies import Ground
from taichi_phys.scene.joints import Joint
from taichi_phys.scene.matter import Particles
from taichi_phys.simulation.world import World

FLOOR_COLOR = 0.87, 0.87, 0.86


class Snapshot(NamedTuple):
    """All that moves, at one time."""

    points: Floats
    poses: Poses
    parts: list[tuple[slice, PointSet]]
    """Whose the points are. A tear changes them."""
    clouds: list[Cloud]
    time: float
    broken_joints: frozenset[Joint]
    pivots: Floats
    """Between two snapshots, these points of the solids go straight."""

    @staticmethod
    def of(world: World) -> "Snapshot":
        points, broken = world.point_positions(), frozenset(world.broken_joints)
        return Snapshot(
            points, world.poses, world.parts, world.clouds(), world.time, broken, world.colliders.pivots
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
        points = between(self.points, later.points) if self.parts == later.parts else self.points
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
    tubes: Tubes | None = None

    def with_triangles(self, positions: Floats, normals: Floats, paints: Floats, faces: Ints) -> "DrawList":
        if not len(faces):
            return self
        return self._replace(
            positions=np.concatenate([self.positions, positions]),
            normals=np.concatenate([self.normals, normals]),
            paints=np.concatenate([self.paints, paints]),
            faces=np.concatenate([self.faces, faces + len(self.positions)]),
        )

    def seen_in(self, view: View, height: int) -> "DrawList":
        """With its tubes as triangles, for a picture so many pixels high."""
        if not self.tubes:
            return self
        return self._replace(tubes=None).with_triangles(*self.tubes.triangles(view, height))


class Model:
    """What lasts from one draw list to the next: triangles until cloth tears, palettes, and trails."""

    def __init__(self, world: World) -> None:
        solids = world.colliders.solids
        surfaces = sum(not isinstance(each, Strand) for each in world.sets)
        colored = surfaces + sum(isinstance(item, Particles) for item in world.objects)
        self.bodies = Bodies(solids, first_color=colored)
        joints = [item for item in world.described if isinstance(item, Joint)]
        self.struts, self.joint_frames = Struts(joints, solids), JointFrames(joints, solids)
        grounds = [solid for solid in solids if isinstance(solid, Ground)]
        self.ground = max(grounds, key=lambda ground: ground.height, default=None)
        self.floor_color = np.array(getattr(self.ground, "color", None) or FLOOR_COLOR)
        self.surfaces = Surfaces(world.parts)
        strands = [each for each in world.sets if isinstance(each, Strand)]
        self.ropes = Ropes(strands) if strands else None
        start = world.clouds()
        kinds = [type(cloud.matter) for cloud in start]
        self.palettes = [
            Palette(
                cloud.matter,
                kinds[:index].count(kinds[index]) + surfaces * isinstance(cloud.matter, Particles),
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

    def posed(self, snapshot: Snapshot) -> DrawList:
        if snapshot.parts != self.surfaces.parts:
            self.surfaces = Surfaces(snapshot.parts)
        for cloud, palette in zip(snapshot.clouds, self.palettes, strict=True):
            palette.adapt(cloud)
        spheres = spheres_of(snapshot.clouds, self.palettes)
        drawn = DrawList(
            *self.surfaces.posed(snapshot.points), spheres, self._lines(snapshot), self._tubes(snapshot)
        ).with_triangles(*self.bodies.posed(snapshot.poses), self.bodies.paints, self.bodies.faces)
        return drawn.with_triangles(*self.struts.posed(snapshot.poses, snapshot.broken_joints))

    def _tubes(self, snapshot: Snapshot) -> Tubes | None:
        points = [snapshot.points[span] for span, each in snapshot.parts if isinstance(each, Strand)]
        return self.ropes.posed(np.concatenate(points)) if self.ropes else None

    def _lines(self, snapshot: Snapshot) -> Lines:
        parts = [
            trail.lines(snapshot.time, snapshot.clouds[index], self.palettes[index])
            for index, trail in self.trails.items()
        ]
        return Lines(*map(np.concatenate, zip(NO_LINES, *parts, strict=True)))
