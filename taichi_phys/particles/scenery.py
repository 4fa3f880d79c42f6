"""The outlines of rigid bodies, as points."""

import functools
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Array, Flags, Floats, Ints
from taichi_phys.collision.colliders import ANCHOR, OFFSET, ORIENTATION, ROWS, TRAVEL, TURN, Track, swing
from taichi_phys.collision.outlines import Fit, Outline, faces_of, wires_of
from taichi_phys.collision.soup import SOLID, WIRE, Part
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.motion.points import Points, rebased
from taichi_phys.particles.fittings import Fitted
from taichi_phys.particles.point_set import PointSet, Skin
from taichi_phys.runtime.language import Template, Vec4, Vec4Array, kernel, ti
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene import shapes
from taichi_phys.scene.bodies import RigidBody, is_dynamic

INSET, ROPE_INSET = 2.0, 0.1
"""In radii of the skin. A box's edges would show through cloth from 2.4 on; a rope only needs a side."""


class Scenery:
    """Its points follow the particles and their spare: those that move first."""

    def __init__(self, memory: Memory, track: Track, sets: Sequence[PointSet]) -> None:
        self._track, solids = track, track.colliders.solids
        self._outlined: list[tuple[int, RigidBody, shapes.Part]] = []
        """For each of `parts`: its solid's index, that solid, and the part of its shape."""
        self.parts: list[Part] = []
        self.fitted: list[Fitted] = []
        """The outlines of dynamic bodies."""
        self._first = end = sum(map(len, sets)) + 1
        local, owners, seats = [np.zeros((0, 4))], [np.zeros(0, int)], track.colliders.seats
        for collider, owner, given, outline, traits in _outlines(track, sets):
            body = solids[owner]
            assert isinstance(body, RigidBody)
            self._outlined.append((owner, body, given))
            self.parts.append(Part(end, *outline, body.friction, False, False, not body.static, traits))
            local.append(np.column_stack([outline.points, np.full(len(outline.points), collider)]))
            owners.append(np.full(len(outline.points), owner))
            if is_dynamic(body):
                turned = Rotation.from_quat(seats.orientations[collider]).apply(outline.points.copy())
                self.fitted.append(
                    Fitted(body, end + np.arange(len(turned)), turned + seats.positions[collider])
                )
            end += len(outline.points)
        self.count, self.moving_count = end - self._first, sum(len(p.rest) for p in self.parts if p.moves)
        self.solid_of_point = np.concatenate(owners)
        self._local = memory.upload(np.concatenate(local))
        """Each point in its collider's axes, and that collider."""

    def record_poses(
        self, recorder: Recorder, points: Points, count: int, substeps: int, span: float
    ) -> None:
        """Put the first `count` points on their bodies, heading for where they are after `substeps`.

        Those of a dynamic body stay where contacts left them, unless there are no substeps.
        """
        track = self._track
        buffers = track.table, track.strides, self._local, points.anchors, points.offsets, points.velocities
        recorder.add("colliders", _pose, *buffers, self._first, count, substeps, span, nanoseconds=40 * count)

    def read(self, points: Points) -> dict[str, Array]:
        """Contacts leave the outlines of dynamic bodies a little out of place."""
        return {name: buffer.read()[self.yielding, :3] for name, buffer in self._stored(points).items()}

    def write(self, points: Points, state: dict[str, Array]) -> None:
        """Outlines that another release laid out differently stay on their bodies."""
        for name, buffer in self._stored(points).items():
            if len(state[name]) == len(self.yielding):
                values = buffer.read()
                values[self.yielding, :3] = state[name]
                buffer.write(values)

    @property
    def yielding(self) -> Ints:
        """The points of `fitted`."""
        return np.concatenate([np.zeros(0, int), *(each.points for each in self.fitted)])

    def _stored(self, points: Points) -> dict[str, Buffer]:
        return {"outlines.anchors": points.anchors, "outlines.offsets": points.offsets} if self.fitted else {}

    def engulfed(self, positions: Floats, nudged: Floats) -> tuple[Flags, Flags]:
        """The points that lie inside an outlined shape, even when `nudged`; and the solids that hold any."""
        colliders = self._track.colliders
        points, solids = np.zeros(len(positions), bool), np.zeros(len(colliders), bool)
        for index, _, part in self._outlined:
            rotation = Rotation.from_quat(colliders.poses.orientations[index])
            in_body = rotation.inv().apply(np.r_[positions, nudged] - colliders.poses.positions[index])
            inside = shapes.contains(part.shape, part._within(in_body)).reshape(2, -1).all(axis=0)
            points |= inside
            solids[index] |= inside.any()
        return points, solids

    @property
    def bodies(self) -> list[RigidBody]:
        """One for each of `parts`."""
        return [body for _, body, _ in self._outlined]


def _outlines(track: Track, sets: Sequence[PointSet]) -> list[tuple[int, int, shapes.Part, Outline, int]]:
    """Each outline with its collider, solid and part before it, and its traits. Those that move come first.

    Soft bodies get wires of their own: their vertices touch a face, and cloth's keep half its thickness away.
    """
    colliders, skins = track.colliders, [each.skin for each in sets]
    classes = {WIRE | SOLID * skin.is_solid for skin in skins}
    fits = {key: _fit([s for s in skins if WIRE | SOLID * s.is_solid == key]) for key in sorted(classes)}

    @functools.cache
    def made(kind: int, can_land: bool) -> list[tuple[Outline, int]]:
        shape = colliders.parts.distinct[kind].shape
        if isinstance(shape, Mesh):
            return [(faces_of(shape, fits[WIRE].inset if can_land and WIRE in fits else 0), 0)]
        return [(wires, key) for key, fit in fits.items() if shape and (wires := wires_of(shape, fit))]

    owners, kinds = colliders.parts.owners.tolist(), colliders.parts.kinds.tolist()
    found = [
        (collider, owner, given, *outline)
        for collider, (owner, kind) in enumerate(zip(owners, kinds, strict=True))
        if (given := colliders.parts.distinct[kind].given)
        for outline in made(kind, is_dynamic(colliders.solids[owner]))
    ]
    moving = set(colliders.moving)
    return sorted(found, key=lambda entry: entry[1] not in moving)


def _fit(skins: Sequence[Skin]) -> Fit:
    gap = min(skin.radius for skin in skins)
    insets = [INSET * skin.radius for skin in skins if skin.triangles[0, 1] != skin.triangles[0, 2]]
    spread = max(float(skin.spreads.max()) for skin in skins)
    return Fit(spread, gap, max(insets, default=ROPE_INSET * gap), max(s.radius - s.margin for s in skins))


@kernel
def _pose(
    serial: Template,
    table: Vec4Array,
    strides: Vec4Array,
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
        collider, point = int(local[index].w), first + index
        row = ROWS * collider
        arm = local[index].xyz + swing(table[row + ORIENTATION], local[index].xyz)
        anchor, rest = rebased(table[row + ANCHOR], Vec4(arm, 0.0))
        if offsets[point].w == 0 or substeps == 0:
            anchors[point], offsets[point].xyz = anchor, (rest + table[row + OFFSET]).xyz
        travel, turn = table[row + TRAVEL], table[row + TURN]
        if 2 * collider + 1 < strides.shape[0]:
            travel, turn = strides[2 * collider], strides[2 * collider + 1]
        sine = turn.xyz.norm()
        half_angle = substeps * ti.atan2(sine, turn.w)
        whole = Vec4(turn.xyz * (ti.sin(half_angle) / (sine + 1e-30)), ti.cos(half_angle))
        velocities[point] = Vec4(substeps * travel.xyz + swing(whole, arm), 0.0) / span
