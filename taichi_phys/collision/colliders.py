"""The ground and the bodies as cloth and particles meet them: a table with a collider for each part."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, Ints, lengths, split_precision
from taichi_phys.collision import distance, mesh_trees
from taichi_phys.collision.collider_parts import ColliderParts, pivot_of
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.motion.rotations import product
from taichi_phys.runtime.language import Template, Vec3, Vec4, Vec4Array, func, kernel, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.bodies import RigidBody, Solid, is_dynamic, mass_of, pose_at
from taichi_phys.scene.robot_parts import RobotLink

SIZE, TRAITS, SURFACE, ANCHOR, OFFSET, ORIENTATION, TRAVEL, TURN = range(ROWS := 8)
"""A collider's rows in the table.

SIZE         half extents, and the rounding radius
TRAITS       the kind of shape, the square root of its friction, its bounding radius, and its slop
SURFACE      its restitution; in two parts, the row at which a mesh's tree starts; and its solid's mark
ANCHOR       with OFFSET, its position at the end of the substep, split as a point's is
OFFSET       also the most that a led collider's surface moves to make up a shortfall (body_track.py)
ORIENTATION  at the end of the substep
TRAVEL       what a substep adds to the position; and its body's mass
TURN         the quaternion that a substep turns it by
"""

SLOP = 2e-6
"""Times a shape's size: the rounding error in a distance to it, with some to spare."""

ROOT_SPLIT = 4096
"""A float holds no more than 24 bits of an index."""

UNBOUNDED = 1e15
"""The ground's bounding radius, m. Its square fits in f32."""


class Poses(NamedTuple):
    positions: Floats
    orientations: Floats


class Constants(NamedTuple):
    rows: Floats
    """The table, but for the poses."""
    radii: Floats
    trees: Floats


class Colliders:
    """The solids' poses live on the host in f64. Within a frame, each moves and turns at a constant rate.

    Nothing is made of their shapes until a system opens a track.
    """

    def __init__(self, solids: Sequence[Solid], frame: float, with_trees: bool) -> None:
        """Particles meet a mesh through a tree, which cloth has no use for."""
        self.solids, self._frame, self._with_trees = solids, frame, with_trees
        self.kinematic = [i for i, solid in enumerate(solids) if getattr(solid, "motion", None)]
        self._scripted = [i for i in self.kinematic if not isinstance(solids[i], RobotLink)]
        self.moving = [i for i, solid in enumerate(solids) if is_dynamic(solid)] + self.kinematic
        self.numbers = {solid: index for index, solid in enumerate(solids)}
        self.tracks: list[Track] = []
        self.reset()

    def __len__(self) -> int:
        return len(self.solids)

    @cached_property
    def pivots(self) -> Floats:
        """The point of each solid that goes straightest, in its own axes."""
        return np.array([pivot_of(solid) or (0, 0, 0) for solid in self.solids], float).reshape(-1, 3)

    @cached_property
    def marks(self) -> Ints:
        """For each solid: one more than its index, and negative unless it is dynamic."""
        return np.arange(1, len(self) + 1) * np.where([*map(is_dynamic, self.solids)], 1, -1)

    @cached_property
    def parts(self) -> ColliderParts:
        return ColliderParts(self.solids)

    @cached_property
    def seats(self) -> Poses:
        """The colliders' poses in their solids' axes."""
        return Poses(*self.parts.posed(np.zeros((len(self), 3)), np.tile([0, 0, 0, 1.0], (len(self), 1))))

    @cached_property
    def constants(self) -> Constants:
        shapes, kinds, owners = [p.shape for p in self.parts.distinct], self.parts.kinds, self.parts.owners
        rows, radii = np.zeros((len(shapes), ROWS, 4)), np.zeros(len(shapes))
        meshes: dict[int, Mesh] = {}
        for index, (own, shape) in enumerate(zip(rows, shapes, strict=True)):
            kind, own[SIZE] = distance.form_of(shape)
            radius = np.linalg.norm(own[SIZE, :3]) + own[SIZE, 3]
            bounds = (UNBOUNDED, SLOP) if shape is None else (radius, SLOP * radius)
            if isinstance(shape, Mesh):
                meshes[index], radius = shape, lengths(shape.vertices)[shape.faces].max()
                bounds = -UNBOUNDED, SLOP * radius  # never near: cloth meets a mesh by its triangles
            own[TRAITS], radii[index] = (kind, 0, *bounds), radius
        trees, roots = mesh_trees.forest(list(meshes.values()) if self._with_trees else [])
        if self._with_trees:
            rows[list(meshes), SURFACE, 1:3] = np.column_stack(np.divmod(roots, ROOT_SPLIT))
        rows = rows[kinds]
        rows[:, TRAITS, 1] = np.sqrt([solid.friction for solid in self.solids])[owners]
        rows[:, SURFACE, 0] = np.array([solid.restitution for solid in self.solids])[owners]
        rows[:, SURFACE, 3] = self.marks[owners]
        masses = [
            mass_of(solid) if isinstance(solid, RigidBody) and is_dynamic(solid) else 0
            for solid in self.solids
        ]
        rows[:, TRAVEL, 3] = np.array(masses)[owners]
        return Constants(rows, radii[kinds], trees)

    def reset(self) -> None:
        poses = Poses(np.zeros((len(self), 3)), np.zeros((len(self), 4)))
        for index, solid in enumerate(self.solids):
            poses.positions[index], poses.orientations[index] = pose_at(solid, 0.0)
        self.place(poses)

    def place(self, poses: Poses) -> None:
        self.poses = poses
        self._upload(poses, poses)

    def head_for(self, end: Poses) -> None:
        """Prepare the frame that ends with these poses."""
        if self.kinematic:
            self._upload(self.poses, end)
            self.poses = end

    def sampled(self, time: float) -> Poses:
        """`poses`, with the bodies that follow a motion where they are at that time."""
        poses = Poses(*(part.copy() for part in self.poses))
        for index in self._scripted:
            poses.positions[index], poses.orientations[index] = pose_at(self.solids[index], time)
        return poses

    def _upload(self, start: Poses, end: Poses) -> None:
        if self.tracks:
            start, end = (Poses(*self.parts.posed(*poses)) for poses in (start, end))
            travel, turn = difference(start, end)
            for track in self.tracks:
                track.follow(start, travel, turn)


class Track:
    """The colliders' table, for a system with its own number of substeps. It costs nothing until opened."""

    is_led = False
    """By dynamic bodies, which then feel what they touch."""

    def __init__(self, memory: Memory, colliders: Colliders, substeps: int) -> None:
        self.colliders, self._memory, self._substeps = colliders, memory, substeps
        self.fastest = memory.zeros(1)
        """The furthest that any collider's surface moves in a substep."""
        self.strides = memory.zeros(2 * len(self) if self.is_led else 0, 4)
        """Each led collider's TRAVEL and TURN, without the shortfall that it makes up only once."""
        self._is_open, self._last_fastest = False, 0.0

    def __len__(self) -> int:
        return len(self.colliders.parts)

    def open(self) -> None:
        """Make the table, and keep it up from now on."""
        if self._is_open:
            return
        self._is_open = True
        self.table = self._memory.zeros(len(self) * ROWS, 4)
        if len(self):
            self.colliders.tracks.append(self)
            still = np.zeros((len(self), 3))
            self.follow(Poses(*self.colliders.parts.posed(*self.colliders.poses)), still, still)

    def record_advance(self, recorder: Recorder) -> None:
        work = 20 * len(self) * bool(self.colliders.moving)
        recorder.add("colliders", _advance, self.table, len(self), nanoseconds=work)

    def follow(self, start: Poses, travel: Floats, turn: Floats) -> None:
        """All by collider, and over a frame."""
        rows, radii = self.colliders.constants.rows.copy(), self.colliders.constants.radii
        rows[:, ANCHOR, :3], rows[:, OFFSET, :3] = split_precision(start.positions)
        rows[:, ORIENTATION] = start.orientations
        rows[:, TRAVEL, :3] = travel / self._substeps
        rows[:, TURN] = Rotation.from_rotvec(turn / self._substeps).as_quat()
        self.table.write(rows.reshape(-1, 4))
        self._last_fastest = float((lengths(travel) + lengths(turn) * radii).max() / self._substeps)
        self.fastest.write(np.array([self._last_fastest]))

    def read_fastest(self) -> float:
        """It waits for the device only if bodies lead."""
        return float(self.fastest.read()[0]) if self.is_led else self._last_fastest


def difference(start: Poses, end: Poses) -> tuple[Floats, Floats]:
    """Each translation, and each shortest rotation as a vector."""
    turn = Rotation.from_quat(end.orientations) * Rotation.from_quat(start.orientations).inv()
    return end.positions - start.positions, turn.as_rotvec()


@func
def owner_of(table: Template, row: int) -> int:
    return int(table[row + SURFACE].w)


@func
def tree_root(table: Template, row: int) -> int:
    return int(table[row + SURFACE].y) * ROOT_SPLIT + int(table[row + SURFACE].z)


@func
def arm_from(table: Template, row: int, anchor: Vec4, offset: Vec3, substeps_ago: float) -> Vec3:
    return (anchor - table[row + ANCHOR]).xyz + (
        offset - (table[row + OFFSET] - substeps_ago * table[row + TRAVEL]).xyz
    )


@func
def is_still(table: Template, row: int) -> bool:
    return table[row + TRAVEL].xyz.norm_sqr() + table[row + TURN].xyz.norm_sqr() == 0


@func
def swing(quaternion: Vec4, vector: Vec3) -> Vec3:
    """What a rotation adds to a vector. A small turn gives a small, accurate result."""
    added = Vec3(0.0)
    if quaternion.xyz.norm_sqr() > 0:
        twice = 2 * quaternion.xyz.cross(vector)
        added = quaternion.w * twice + quaternion.xyz.cross(twice)
    return added


@kernel
def _advance(serial: Template, table: Vec4Array, count: int) -> None:
    ti.loop_config(serialize=serial)
    for collider in range(count):
        row = collider * ROWS
        table[row + ORIENTATION] = product(table[row + TURN], table[row + ORIENTATION]).normalized()
        table[row + OFFSET] = table[row + OFFSET] + Vec4(table[row + TRAVEL].xyz, 0.0)
