"""The kernels of mingling.py."""

from taichi_phys.collision import bvh
from taichi_phys.collision.feature_pairs import GRIP, PLACE, PLANE, ROWS
from taichi_phys.collision.nearest import nearest
from taichi_phys.collision.paths import ROUNDING, between
from taichi_phys.particles.contact import RECOVERY_SPEED
from taichi_phys.particles.grain_contact import ROLLING
from taichi_phys.particles.repulsion import SLACK
from taichi_phys.runtime.language import (
    Int4Array,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    bulky,
    kernel,
    rolled,
    ti,
)
from taichi_phys.runtime.vectors import dot, length, stacked

RECOVERY = 0.5
"""The share of an overlap that a substep undoes, at no more than the recovery speed."""

LEAST_BOUNCE = 0.1
"""m/s. A slower approach only comes to rest."""


@kernel
def take(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    places: IntArray,
    first: int,
    origins: Vec4Array,
    nodes: Vec4Array,
    anew: int,
) -> None:
    ti.loop_config(serialize=serial)
    for index in range(places.shape[0]):
        anchor = anchors[places[index]]
        if anew:
            origins[first + index] = anchor
        nodes[first + index] = Vec4((anchor - origins[first + index]).xyz, 0.0) + offsets[places[index]]


@kernel
def give(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    places: IntArray,
    first: int,
    origins: Vec4Array,
    nodes: Vec4Array,
    velocities: Vec4Array,
    moves: Vec4Array,
    memos: Vec4Array,
    step: float,
) -> None:
    ti.loop_config(serialize=serial)
    for index in range(places.shape[0]):
        point = places[index]
        taken = (anchors[point] - origins[first + index]).xyz + offsets[point].xyz
        change = Vec4(nodes[first + index].xyz - taken, 0.0)
        if dot(change, change) > 0:
            offsets[point] = offsets[point] + change
            if point < moves.shape[0]:
                velocities[point], moves[point] = velocities[point] + change / step, moves[point] + change
            if point < memos.shape[0]:
                memos[point].w = 0.0


@kernel
def watch(
    serial: Template,
    nodes: Vec4Array,
    expected: Vec4Array,
    strides: Vec4Array,
    skins: Vec4Array,
    strayed: IntArray,
) -> None:
    """A particle that is not alive has an inverse mass below zero."""
    ti.loop_config(serialize=serial)
    for node in range(nodes.shape[0]):
        now, heading = nodes[node], expected[node] + strides[node]
        expected[node] = heading
        if (now.w >= 0) & ((heading.w < 0) | (dot(now - heading, now - heading) > skins[node].w ** 2)):
            strayed[0] = 1


@kernel
def bound(
    serial: Template,
    origins: Vec4Array,
    begins: Vec4Array,
    nodes: Vec4Array,
    skins: Vec4Array,
    expected: Vec4Array,
    strides: Vec4Array,
    features: Int4Array,
    substeps: float,
    boxes: Vec4Array,
) -> None:
    """Each node is expected to go on as it has moved in this substep."""
    ti.loop_config(serialize=serial)
    for node in range(nodes.shape[0]):
        expected[node], strides[node] = nodes[node], Vec4((nodes[node] - begins[node]).xyz, 0.0)
    ti.loop_config(serialize=serial)
    for feature in range(features.shape[0]):
        ids = features[feature]
        low, high, end_low, end_high = (
            Vec3(bvh.NOWHERE),
            Vec3(-bvh.NOWHERE),
            Vec3(bvh.NOWHERE),
            Vec3(-bvh.NOWHERE),
        )
        for corner in rolled(ti.select(ids[0] == ids[1], 1, 3)):
            node = ids[corner]
            start = (origins[node] + begins[node]).xyz
            end = start + substeps * strides[node].xyz
            if nodes[node].w >= 0 and length(end) < bvh.NOWHERE:  # not if it has diverged
                room = skins[node].x + skins[node].w + ROUNDING * abs(start)
                low, high = min(low, start - room), max(high, start + room)
                end_low, end_high = min(end_low, end - room), max(end_high, end + room)
        for row, side in ti.static(enumerate([low, high, end_low, end_high])):
            boxes[bvh.ROWS * feature + row] = Vec4(side, ids[3])


@kernel
def name_nodes(
    serial: Template,
    pairs: IntArray,
    count: IntArray,
    features: Int4Array,
    spare: int,
    points: Int4Array,
    rows: Vec4Array,
) -> None:
    """The spare stands in for a corner that is repeated."""
    ti.loop_config(serialize=serial)
    for pair in range(count[0]):
        a, b, c, _ = features[pairs[2 * pair + 1]]
        sphere = features[pairs[2 * pair]][0]
        points[pair] = ti.Vector([sphere, a, ti.select(b == a, spare, b), ti.select(c == b, spare, c)])
        for row in ti.static(range(ROWS)):
            rows[ROWS * pair + row] = Vec4(0.0)


@bulky
@kernel
def meet(
    serial: Template,
    origins: Vec4Array,
    begins: Vec4Array,
    nodes: Vec4Array,
    skins: Vec4Array,
    points: Int4Array,
    count: IntArray,
    step: float,
    rows: Vec4Array,
) -> None:
    """Write each pair's contact for this substep. One whose last normal still clears it is left slack."""
    ti.loop_config(serialize=serial)
    for pair in range(count[0]):
        sphere, a, second, third = points[pair]
        spare, normal = nodes.shape[0] - 1, rows[ROWS * pair + PLANE].xyz
        b = ti.select(second == spare, a, second)
        c = ti.select(third == spare, b, third)
        own, other, least = skins[sphere], skins[a], SLACK
        reach = own.x + other.x
        ends = [between(origins, nodes, corner, sphere) for corner in ti.static([a, b, c])]
        is_alive = min(nodes[sphere].w, nodes[a].w) >= 0
        if is_alive and min(dot(ends[0], normal), dot(ends[1], normal), dot(ends[2], normal)) < 1.1 * reach:
            sides = [
                between(origins, begins, start, end)
                for start, end in ti.static([(a, sphere), (b, a), (c, a)])
            ]
            gap, normal, s, t = nearest(stacked(*sides), 0.0)
            if third == spare:
                s, t = ti.select(second == spare, 0.0, s + t), 0.0
            arm = (begins[sphere] - ((1 - s - t) * begins[a] + s * begins[b] + t * begins[c])).xyz
            parting = min(reach - gap, RECOVERY * max(reach - gap, 0.0), RECOVERY_SPEED * step)
            approach = gap - dot((1 - s - t) * ends[0] + s * ends[1] + t * ends[2], normal)
            friction, bounce = own.y * other.y * ti.select(second == spare, ROLLING, 1.0), max(own.z, other.z)
            if (bounce > 0) & (min(own.z, other.z) >= 0) & (approach > max(gap - reach, LEAST_BOUNCE * step)):
                parting = max(parting, bounce * approach)
            if nodes[sphere].w + nodes[a].w + nodes[b].w + nodes[c].w > 0:
                least = dot(normal, arm) + parting
            rows[ROWS * pair + PLACE], rows[ROWS * pair + GRIP] = (
                Vec4(s, t, 0.0, 0.0),
                Vec4(arm, friction),
            )
        rows[ROWS * pair + PLANE] = Vec4(normal, least)
