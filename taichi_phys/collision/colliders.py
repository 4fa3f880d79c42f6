"""The ground and the static and kinematic bodies, as a table on the device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, lengths, split_precision
from taichi_phys.collision import distance, mesh_trees
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.runtime.language import Template, Vec3, Vec4, Vec4Array, func, kernel, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.bodies import Ground, Solid, is_dynamic, pose_at

SIZE, TRAITS, SURFACE, ANCHOR, OFFSET, ORIENTATION, TRAVEL, TURN = range(ROWS := 8)
"""A collider's rows in the table.

SIZE         half extents, and the rounding radius
TRAITS       the kind of shape, the square root of its friction, its bounding radius, and its slop
SURFACE      its restitution, and in two parts, the row at which a mesh's tree starts
ANCHOR       with OFFSET, its position at the end of the substep, split as a point's is
ORIENTATION  at the end of the substep
TRAVEL       what a substep adds to the position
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


class Colliders:
    """Poses live on the host in f64. Within a frame, each body moves and turns at a constant rate."""

    def __init__(self, solids: Sequence[Solid], frame: float, with_trees: bool) -> None:
        """Particles meet a mesh through a tree, which cloth has no use for."""
        self.solids, self._frame = solids, frame
        self.kinematic = [i for i, solid in enumerate(solids) if getattr(solid, "motion", None)]
        self.moving = [i for i, solid in enumerate(solids) if is_dynamic(solid)] + self.kinematic
        self.rows, self.radii = np.zeros((len(solids), ROWS, 4)), np.zeros(len(solids))
        meshes: dict[int, Mesh] = {}
        for index, (rows, solid) in enumerate(zip(self.rows, solids, strict=True)):
            kind, rows[SIZE] = distance.form_of(solid)
            radius = np.linalg.norm(rows[SIZE, :3]) + rows[SIZE, 3]
            bounds = (UNBOUNDED, SLOP) if isinstance(solid, Ground) else (radius, SLOP * radius)
            if isinstance(mesh := getattr(solid, "shape", None), Mesh):
                meshes[index], radius = mesh, lengths(mesh.vertices[mesh.faces.ravel()]).max()
                bounds = -UNBOUNDED, SLOP * radius  # never near: cloth meets a mesh by its triangles
            rows[TRAITS], rows[SURFACE, 0] = (kind, np.sqrt(solid.friction), *bounds), solid.restitution
            self.radii[index] = radius
        self.trees, roots = mesh_trees.forest(list(meshes.values()) if with_trees else [])
        if with_trees:
            self.rows[list(meshes), SURFACE, 1:3] = np.column_stack(np.divmod(roots, ROOT_SPLIT))
        self.tracks: list[Track] = []
        self.reset()

    def __len__(self) -> int:
        return len(self.solids)

    def reset(self) -> None:
        poses = np.array([np.concatenate(pose_at(solid, 0.0)) for solid in self.solids]).reshape(-1, 7)
        self.place(Poses(poses[:, :3], poses[:, 3:]))

    def place(self, poses: Poses) -> None:
        self.poses = poses
        self._upload(poses, poses)

    def head_for(self, end: Poses) -> None:
        """Prepare the frame that ends with these poses."""
        if self.moving:
            self._upload(self.poses, end)
            self.poses = end

    def velocities(self, time: float) -> tuple[Floats, Floats]:
        """Linear and angular, over the frame that starts at `time`."""
        travel, turn = _difference(self.poses, self.sampled(time + self._frame))
        return travel / self._frame, turn / self._frame

    def sampled(self, time: float) -> Poses:
        """`poses`, with the kinematic bodies where they are at that time."""
        poses = Poses(*(part.copy() for part in self.poses))
        for index in self.kinematic:
            poses.positions[index], poses.orientations[index] = pose_at(self.solids[index], time)
        return poses

    def _upload(self, start: Poses, end: Poses) -> None:
        for track in self.tracks:
            track.follow(start, end)


class Track:
    """The colliders' table, for a system with its own number of substeps."""

    def __init__(self, memory: Memory, colliders: Colliders, substeps: int) -> None:
        self.colliders, self._substeps = colliders, substeps
        self.table = memory.zeros(len(colliders) * ROWS, 4)
        self.fastest = memory.zeros(1)
        """The furthest that any collider's surface moves in a substep."""
        self.stride = 0.0
        """The same, for the host."""
        colliders.tracks.append(self)
        self.follow(colliders.poses, colliders.poses)

    def __len__(self) -> int:
        return len(self.colliders)

    def record_advance(self, recorder: Recorder) -> None:
        work = 20 * len(self) * bool(self.colliders.moving)
        recorder.add("colliders", _advance, self.table, len(self), nanoseconds=work)

    def follow(self, start: Poses, end: Poses) -> None:
        if not len(self):
            return
        travel, turn = _difference(start, end)
        rows = self.colliders.rows.copy()
        rows[:, ANCHOR, :3], rows[:, OFFSET, :3] = split_precision(start.positions)
        rows[:, ORIENTATION] = start.orientations
        rows[:, TRAVEL, :3] = travel / self._substeps
        rows[:, TURN] = Rotation.from_rotvec(turn / self._substeps).as_quat()
        self.table.write(rows.reshape(-1, 4))
        self.stride = float((lengths(travel) + lengths(turn) * self.colliders.radii).max()) / self._substeps
        self.fastest.write(np.array([self.stride]))


def _difference(start: Poses, end: Poses) -> tuple[Floats, Floats]:
    """Each body's translation, and its shortest rotation as a vector."""
    turn = Rotation.from_quat(end.orientations) * Rotation.from_quat(start.orientations).inv()
    return end.positions - start.positions, turn.as_rotvec()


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
        a, b = table[row + TURN], table[row + ORIENTATION]
        product = Vec4(a.w * b.xyz + b.w * a.xyz + a.xyz.cross(b.xyz), a.w * b.w - a.xyz.dot(b.xyz))
        table[row + ORIENTATION] = product.normalized()
        table[row + OFFSET] = table[row + OFFSET] + table[row + TRAVEL]
