"""The outlines of rigid bodies, as points that forces do not move."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Flags, Floats
from taichi_phys.collision import outlines
from taichi_phys.collision.colliders import ANCHOR, OFFSET, ORIENTATION, ROWS, TRAVEL, TURN, Track, swing
from taichi_phys.collision.soup import Part
from taichi_phys.motion.points import Points, rebased
from taichi_phys.particles.sheet import Sheet
from taichi_phys.runtime.language import Template, Vec4, Vec4Array, kernel, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.bodies import RigidBody
from taichi_phys.scene.shapes import contains


class Scenery:
    """Its points follow the particles and their spare: the kinematic ones first."""

    def __init__(self, memory: Memory, track: Track, sheets: Sequence[Sheet]) -> None:
        self._table, self._colliders = track.table, (colliders := track.colliders)
        self._bodies: list[tuple[int, RigidBody]] = []
        self.parts: list[Part] = []
        self._first = end = sum(map(len, sheets)) + 1
        bodies = [(i, solid) for i, solid in enumerate(colliders.solids) if isinstance(solid, RigidBody)]
        spread = max((float(sheet.surface.point_spreads.max()) for sheet in sheets), default=0)
        gap = min((sheet.radius for sheet in sheets), default=0)
        local = [np.zeros((0, 4))]
        for index, body in sorted(bodies, key=lambda pair: pair[1].static) if sheets else []:
            if (outline := outlines.outline_of(body.shape, spread, gap)) is not None:
                self._bodies.append((index, body))
                self.parts.append(Part(end, *outline, body.friction, False, False, moves=not body.static))
                local.append(np.column_stack([outline.points, np.full(len(outline.points), index)]))
                end += len(outline.points)
        self.count, self.moving_count = end - self._first, sum(len(p.rest) for p in self.parts if p.moves)
        self.solid_of_point = np.concatenate(local)[:, 3].astype(int)
        self._local = memory.upload(np.concatenate(local))
        """Each point in its body's axes, and that body."""

    def record_poses(
        self, recorder: Recorder, points: Points, count: int, substeps: int, span: float
    ) -> None:
        """Put the first `count` points on their bodies, heading for where they are after `substeps`."""
        buffers = self._table, self._local, points.anchors, points.offsets, points.velocities
        recorder.add("colliders", _pose, *buffers, self._first, count, substeps, span, nanoseconds=40 * count)

    def engulfed(self, positions: Floats) -> tuple[Flags, Flags]:
        """The points that lie inside an outlined shape, and the solids that hold any."""
        poses = self._colliders.poses
        points, solids = np.zeros(len(positions), bool), np.zeros(len(self._colliders), bool)
        for index, body in self._bodies:
            arms = positions - poses.positions[index]
            inside = contains(body.shape, Rotation.from_quat(poses.orientations[index]).inv().apply(arms))
            points, solids[index] = points | inside, inside.any()
        return points, solids

    @property
    def bodies(self) -> list[RigidBody]:
        return [body for _, body in self._bodies]


@kernel
def _pose(
    serial: Template,
    table: Vec4Array,
    local: Vec4Array,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    first: int,
    count: int,
    substeps: float,
    span: float,
) -> None:
    ti.loop_config(serialize=serial)
    for index in range(count):
        row, point = ROWS * int(local[index].w), first + index
        arm = local[index].xyz + swing(table[row + ORIENTATION], local[index].xyz)
        anchor, rest = rebased(table[row + ANCHOR], Vec4(arm, 0.0))
        anchors[point], offsets[point] = anchor, rest + table[row + OFFSET]
        turn = table[row + TURN]
        sine = turn.xyz.norm()
        half_angle = substeps * ti.atan2(sine, turn.w)
        whole = Vec4(turn.xyz * (ti.sin(half_angle) / (sine + 1e-30)), ti.cos(half_angle))
        velocities[point] = Vec4(substeps * table[row + TRAVEL].xyz + swing(whole, arm), 0.0) / span
