"""A batch of rays against one tree of things. Each kernel shortens the hits that the last one left.

A position is an anchor and an offset, and each is subtracted from its like, so nothing is lost far from zero.
"""

from taichi_phys.collision.kinds import KIND, MESH
from taichi_phys.collision.ray_solids import convex_hit, rod_span
from taichi_phys.collision.ray_surfaces import surface_hit
from taichi_phys.collision.ray_tree import new_walk, next_item
from taichi_phys.collision.rays import (
    MISS,
    ROUNDING,
    axes_along,
    ball_span,
    distance_into,
    slabs_of,
    triangle_distance,
)
from taichi_phys.runtime.language import (
    FloatArray,
    Int4Array,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    func,
    kernel,
    ti,
)
from taichi_phys.runtime.vectors import back, cross, dot, stacked, times, unit

ANCHOR, OFFSET, DIRECTION = range(RAY_ROWS := 3)
"""A ray's rows. Its hit is a normal and a distance, and its label an object and an element."""

POINT_ROWS = 2
"""An anchor and an offset. For a ball, a link or a piece, the anchor's w is its radius."""

AXES, PIECE_ROWS = 2, 5
"""After its position, a piece has a row for each of its axes, with its half extent along it."""

LINK_ROWS = 3
"""After its middle, a link has only the row of the axis along it."""

ON_GROUND = 1e-6
"""m. A ray that starts no deeper than this is on the ground, and not in it."""


@func
def _from_point(rays: Template, ray: int, rows: Template, row: int) -> Vec3:
    """The ray's origin, seen from the position at a row."""
    anchor, offset = rays[RAY_ROWS * ray + ANCHOR], rays[RAY_ROWS * ray + OFFSET]
    return ((anchor - rows[row + ANCHOR]) + (offset - rows[row + OFFSET])).xyz


@func
def _is_nearer(distance: float, item: int, best: float, found: int) -> bool:
    """A tie goes to the first item, however the tree is grouped."""
    return (distance < best) | ((distance == best) & ((found < 0) | (item < found)))


@func
def _store(hits: Template, labels: Template, ray: int, hit: Vec4, direction: Vec3, label: Template) -> None:
    normal = unit(hit.xyz / max(ti.abs(hit.xyz).max(), 1e-30))
    normal = ti.select(dot(normal, normal) > 0.5, normal, -direction)
    hits[ray] = Vec4(ti.select(dot(normal, direction) > 0, -normal, normal), hit.w)
    labels[2 * ray], labels[2 * ray + 1] = label


@kernel
def cast_at_pieces(
    serial: Template,
    rays: Vec4Array,
    hits: Vec4Array,
    labels: IntArray,
    hidden: IntArray,
    nodes: Vec4Array,
    first_leaf: int,
    owners: IntArray,
    rows: Vec4Array,
    ids: Int4Array,
    geometry: Vec4Array,
    heights: FloatArray,
    first_ground: int,
    has_surfaces: Template,
) -> None:
    """Grounds come last, and are not in the tree."""
    ti.loop_config(serialize=serial)
    for ray in range(hits.shape[0]):
        direction, best, found = rays[RAY_ROWS * ray + DIRECTION].xyz, hits[ray], -1
        for ground in range(first_ground, owners.shape[0]):
            height = _from_point(rays, ray, rows, PIECE_ROWS * ground).z
            if (direction.z < -ROUNDING) & (height >= -ON_GROUND) & (hidden[owners[ground]] == 0):
                distance = max(height, 0.0) / -direction.z
                if distance <= best.w:
                    best, found = Vec4(0.0, 0.0, 1.0, distance), ground
        slabs, walk = slabs_of(rays[RAY_ROWS * ray + ANCHOR].xyz, direction, 0.0), new_walk()
        while True:
            piece = next_item(nodes, first_leaf, slabs, best.w, walk)
            if piece < 0:
                break
            if hidden[owners[piece]] == 0:
                row, own, hit = PIECE_ROWS * piece, ids[piece], Vec4(MISS)
                x, y, z = rows[row + AXES], rows[row + AXES + 1], rows[row + AXES + 2]
                axes = stacked(x, y, z)
                origin, way = times(axes, _from_point(rays, ray, rows, row)), times(axes, direction)
                if own[KIND] < MESH:
                    hit = convex_hit(geometry, own, Vec4(x.w, y.w, z.w, rows[row + ANCHOR].w), origin, way)
                elif ti.static(has_surfaces):
                    hit = surface_hit(geometry, heights, own, origin, way, best.w)
                if _is_nearer(hit.w, piece, best.w, found):
                    best, found = Vec4(back(axes, hit), hit.w), piece
        if found >= 0:
            _store(hits, labels, ray, best, direction, ti.Vector([owners[found], -1]))


@kernel
def cast_at_triangles(
    serial: Template,
    rays: Vec4Array,
    hits: Vec4Array,
    labels: IntArray,
    hidden: IntArray,
    nodes: Vec4Array,
    first_leaf: int,
    names: IntArray,
    points: Vec4Array,
    corners: IntArray,
) -> None:
    """`names` has each triangle's label."""
    ti.loop_config(serialize=serial)
    for ray in range(hits.shape[0]):
        direction, best, found = rays[RAY_ROWS * ray + DIRECTION].xyz, hits[ray], -1
        slabs, walk = slabs_of(rays[RAY_ROWS * ray + ANCHOR].xyz, direction, 0.0), new_walk()
        axes = axes_along(direction)
        while True:
            triangle = next_item(nodes, first_leaf, slabs, best.w, walk)
            if triangle < 0:
                break
            if hidden[names[2 * triangle]] == 0:
                i, j, k = [POINT_ROWS * corners[3 * triangle + corner] for corner in ti.static(range(3))]
                a, b, c = [-_from_point(rays, ray, points, row) for row in ti.static([i, j, k])]
                distance = triangle_distance(axes, a, b, c)
                if _is_nearer(distance, triangle, best.w, found):
                    side = (points[j] - points[i]) + (points[j + OFFSET] - points[i + OFFSET])
                    other = (points[k] - points[i]) + (points[k + OFFSET] - points[i + OFFSET])
                    best, found = Vec4(cross(side, other), distance), triangle
        if found >= 0:
            _store(hits, labels, ray, best, direction, ti.Vector([names[2 * found], names[2 * found + 1]]))


@func
def ball_hit(rays: Template, ray: int, direction: Vec3, rows: Template, ball: int) -> Vec4:
    origin = _from_point(rays, ray, rows, POINT_ROWS * ball)
    span = ball_span(origin, direction, rows[POINT_ROWS * ball + ANCHOR].w)
    return Vec4(span.normal, distance_into(span, origin))


@func
def link_hit(rays: Template, ray: int, direction: Vec3, rows: Template, link: int) -> Vec4:
    row = LINK_ROWS * link
    axes, radius = axes_along(rows[row + AXES].xyz), rows[row + ANCHOR].w
    origin = times(axes, _from_point(rays, ray, rows, row))
    span = rod_span(origin, times(axes, direction), radius, rows[row + AXES].w, True)
    return Vec4(back(axes, span.normal), distance_into(span, origin))


@kernel
def cast_at_rounds(
    serial: Template,
    rays: Vec4Array,
    hits: Vec4Array,
    labels: IntArray,
    hidden: IntArray,
    nodes: Vec4Array,
    first_leaf: int,
    names: IntArray,
    rows: Vec4Array,
    hit_on: Template,
) -> None:
    """Balls or links, by `ball_hit` or `link_hit`. `names` has each one's label."""
    ti.loop_config(serialize=serial)
    for ray in range(hits.shape[0]):
        direction, best, found = rays[RAY_ROWS * ray + DIRECTION].xyz, hits[ray], -1
        slabs, walk = slabs_of(rays[RAY_ROWS * ray + ANCHOR].xyz, direction, 0.0), new_walk()
        while True:
            item = next_item(nodes, first_leaf, slabs, best.w, walk)
            if item < 0:
                break
            if hidden[names[2 * item]] == 0:
                hit = hit_on(rays, ray, direction, rows, item)
                if _is_nearer(hit.w, item, best.w, found):
                    best, found = hit, item
        if found >= 0:
            _store(hits, labels, ray, best, direction, ti.Vector([names[2 * found], names[2 * found + 1]]))
