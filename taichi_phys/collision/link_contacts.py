"""Keeps the contacts of ropes up to date within a span.

A plane that is fixed for a span serves for sheets. A rope rolls and slides round another within one, and
would sink in beside the plane. So before each substep its contacts get their nearest points anew.
"""

from taichi_phys.collision.feature_pairs import GRIP, PLACE, PLANE, ROWS, FeaturePairs, weights_at
from taichi_phys.collision.nearest import nearest, polygon_of
from taichi_phys.collision.paths import between
from taichi_phys.collision.soup import Soup
from taichi_phys.motion.points import Points
from taichi_phys.runtime.language import Int4Array, IntArray, Template, Vec4, Vec4Array, bulky, kernel, ti
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.vectors import dot


def record_renewal(
    recorder: Recorder, points: Points, soup: Soup, contacts: FeaturePairs, elapsed: float
) -> None:
    """`elapsed` is the time since the contacts were found."""
    buffers = points.anchors, points.offsets, soup.skins, contacts.points, contacts.rows, contacts.length
    recorder.add("rope contacts", _renew, *buffers, elapsed, nanoseconds=lambda: 40 * contacts.count)


@bulky
@kernel
def _renew(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    skins: Vec4Array,
    points: Int4Array,
    rows: Vec4Array,
    count: IntArray,
    elapsed: float,
) -> None:
    ti.loop_config(serialize=serial)
    for contact in range(count[0]):
        ids, row = points[contact], ROWS * contact
        if skins[ids[0]].w + skins[ids[1]].w > 0:
            place, plane, grip = rows[row + PLACE], rows[row + PLANE], rows[row + GRIP]
            quad = ti.select(place.x < -0.5, 1.0, 0.0)
            lines = [between(anchors, offsets, ids[0], ids[k]) for k in ti.static(range(1, 4))]
            polygon = polygon_of(*lines, quad)
            distance, normal, s, t = nearest(polygon, quad)
            # A pair that has just been pushed through keeps the plane that leads back.
            if distance > 0 and dot(normal, plane) > 0:
                moves = ti.Matrix.rows([offsets[ids[k]] for k in ti.static(range(4))])
                site = Vec4(s - 2 * quad, t, place.z, 0.0)
                was, arm = (weights_at(place) @ moves).xyz, (weights_at(site) @ moves).xyz
                line = polygon[0, :] + (place.x + 2 * quad) * polygon[1, :] + place.y * polygon[2, :]
                kept = plane.w + dot(plane, line - was)
                gained = max(min(distance - kept, place.w) - elapsed * place.z, 0.0)
                rows[row + PLACE] = Vec4(site.xyz, place.w - gained)
                rows[row + PLANE] = Vec4(normal, dot(normal, arm) + kept + gained - distance)
                rows[row + GRIP] = Vec4(grip.xyz + (arm - was), grip.w)
