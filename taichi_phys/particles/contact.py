"""Points against colliders, with Coulomb friction.

Each point's whole move in a substep is traced in the collider's frame, so that nothing tunnels at any
speed. The move is cut back to the surface, and friction takes up to μ times that push off what is left.
"""

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.collision import distance
from taichi_phys.collision.colliders import (
    ANCHOR,
    OFFSET,
    ORIENTATION,
    ROWS,
    SIZE,
    TRAITS,
    TRAVEL,
    TURN,
    Colliders,
    swing,
)
from taichi_phys.motion.points import Points
from taichi_phys.runtime.language import Template, Vec3, Vec4, Vec4Array, func, kernel, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder

RECOVERY_SPEED = 0.5
"""m/s at which a point that starts inside a shape is lifted out. The lift never becomes velocity."""

MOST_PUSHES = 8
"""A push off one shape may drive a point into another. After this many it is wedged, and stops."""


class Contacts:
    def __init__(
        self, memory: Memory, points: Points, colliders: Colliders, radii: Floats, frictions: Floats
    ) -> None:
        self._points, self._colliders = points, colliders
        self._skins = memory.upload(np.pad(np.column_stack([radii, np.sqrt(frictions)]), ((0, 0), (0, 2))))
        self._pushes = memory.zeros(points.count, 4)

    def record_pass(self, recorder: Recorder, step: float, first: bool, last: bool) -> None:
        points, colliders = self._points, self._colliders
        recorder.add(
            "contacts",
            _collide,
            *(points.anchors, points.offsets, points.velocities, points.predicted, self._pushes, self._skins),
            *(colliders.table, len(colliders), step, float(first), RECOVERY_SPEED * step * last),
            nanoseconds=8 * points.count * len(colliders),
        )


@func
def _respond(table: Template, row: int, arm: Vec3, move: Vec3, skin: Vec4, most_lift: float) -> Template:
    """One point against one collider. `arm` leads from the collider to the point as the substep begins.

    Returns the push that contact and friction add to the move, how deep the move went, the move of a
    point that sticks, and the lift out of an overlap.
    """
    kind, root_friction, bounding_radius, slop = table[row + TRAITS]
    turned = swing(table[row + TURN], arm)
    carried = table[row + TRAVEL].xyz + turned
    slip = move - carried
    push, depth, lift = Vec3(0.0), 0.0, Vec3(0.0)
    if arm.norm_sqr() < (bounding_radius + skin.x + abs(slip).sum()) ** 2:
        orientation = table[row + ORIENTATION]
        inverse, start = Vec4(-orientation.xyz, orientation.w), arm + turned
        local_normal, depth, overlap = distance.first_contact(
            int(kind), table[row + SIZE], start + swing(inverse, start), slip + swing(inverse, slip), skin.x, slop
        )
        if depth > 0 or overlap > slop:
            normal = local_normal + swing(orientation, local_normal)
            sliding = slip - slip.dot(normal) * normal
            grip, slid = root_friction * skin.y * depth, sliding.norm()
            push = depth * normal - (sliding if slid <= grip else sliding * (grip / slid))
            lift = min(max(overlap - slop, 0.0), most_lift) * normal
    return push, depth, carried, lift


@kernel
def _collide(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    predicted: Vec4Array,
    pushes: Vec4Array,
    skins: Vec4Array,
    table: Vec4Array,
    count: int,
    step: float,
    first_pass: float,
    most_lift: float,
) -> None:
    """A later pass takes back the earlier push first, so that friction sees the substep's whole load."""
    ti.loop_config(serialize=serial)
    for point in range(skins.shape[0]):
        if offsets[point].w > 0:
            start = (predicted[point] - step * velocities[point]).xyz
            free = offsets[point] - (1 - first_pass) * pushes[point]
            total, total_lift = Vec3(0.0), Vec3(0.0)
            # Go round the colliders until all the others have been tried since the last push.
            visit, end, pushed = 0, count, 0
            while visit < end:
                row = ROWS * (visit if visit < count else visit % count)
                began = table[row + OFFSET] - table[row + TRAVEL]
                arm = (anchors[point] - table[row + ANCHOR]).xyz + (start - began.xyz)
                move = free.xyz - start + total
                push, depth, carried, lift = _respond(table, row, arm, move, skins[point], most_lift)
                total += push
                if visit < count:
                    total_lift += lift
                if depth > 0:
                    pushed += visit >= count
                    if pushed < MOST_PUSHES:
                        end = visit + count if depth > table[row + TRAITS].w else end
                    else:
                        end = visit
                        if depth > skins[point].x:
                            total = carried - (free.xyz - start)
                visit += 1
            pushes[point] = Vec4(total, 0.0)
            offsets[point] = free + Vec4(total + total_lift, 0.0)
            predicted[point] = predicted[point] + Vec4(total_lift, 0.0)
