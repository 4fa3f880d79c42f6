"""One small sphere against one collider."""

from taichi_phys.collision import distance
from taichi_phys.collision.colliders import (
    OFFSET,
    ORIENTATION,
    SIZE,
    SURFACE,
    TRAITS,
    TRAVEL,
    TURN,
    swing,
    tree_root,
)
from taichi_phys.collision.mesh_trees import distance_to_mesh
from taichi_phys.particles.squeezing import (
    rubbed,
)
from taichi_phys.runtime.language import (
    Template,
    Vec3,
    Vec4,
    func,
    ti,
)

WATCH_RADII, WATCH_AHEAD = 2.0, 8.0
"""A collider is watched if it could be that near within this many substeps."""

MOST_STRIDES = 4096
CORNER_PUSHES = 4


@func
def _trace_mesh(
    trees: Template,
    root: int,
    start: Vec3,
    move: Vec3,
    radius: float,
    friction: float,
    slop: float,
    gap: float,
) -> Template:
    """In strides too short to cross anything, each pushed back out. `gap` is a least value for the start.

    Returns the push with its friction, the normal, how deep the move went, and the gap at the end.
    """
    total, lifted, normal = Vec3(0.0), Vec3(0.0), Vec3(0.0)
    reached, left, length = start, 1.0, move.norm()
    away = max(radius + gap, 0.0)
    for turn in range(MOST_STRIDES):
        share = min(
            max(away - radius / 2, away / 2, ti.select(turn > 0, radius / 16, 0.0)) / (length + 1e-30), left
        )
        stride = share * move
        for _ in range(CORNER_PUSHES):
            away, normal = distance_to_mesh(
                trees, root, reached + stride, 2 * radius + 2 * WATCH_AHEAD * length
            )
            depth = min(radius - away + slop, -normal.dot(stride))
            if depth <= 1e-4 * share * length:
                break
            push = depth * normal - rubbed(stride - stride.dot(normal) * normal, friction * depth)
            stride, total, lifted = stride + push, total + push, lifted + depth * normal
        reached, left = reached + stride, left - share
        if left <= 0:
            break
    depth = lifted.norm()
    return total - left * move, lifted / depth if depth > 0 else normal, depth, away - radius


@func
def _rebound(
    stride: Vec3,
    slip: Vec3,
    push: Vec3,
    normal: Vec3,
    depth: float,
    load: float,
    fall: float,
    bounce: float,
    owed: float,
) -> float:
    """What to add along the normal to `stride + push`. All are relative to the surface, and times the step.

    A bounce is worked out from the speed at the time of impact, so that it neither gains nor loses height.
    `fall` is gravity's part, and `load` the square of all that the substep added to the velocity.
    What a body moves to make up what it `owed` is a spring's recoil: no speed to match or to bounce off.
    """
    wanted, approach = -owed, -slip.dot(normal)
    if bounce > 0 and depth > 0 and approach > 2 * ti.sqrt(load):
        at_end = approach + fall / 2
        kept = bounce * max(ti.sqrt(max(at_end**2 - 2 * fall * depth, 0.0)) - owed, 0.0)
        wanted += kept + (at_end + stride.dot(normal))
    return max(wanted - (stride + push).dot(normal), 0.0)


@func
def meet(
    has_meshes: Template,
    table: Template,
    trees: Template,
    row: int,
    arm: Vec3,
    move: Vec4,
    stride: Vec3,
    traits: Vec4,
    least_gap: float,
    fall: Vec3,
    moving: float,
) -> Template:
    """What to add to the move and the stride; the normal, depth and gap; the last gap; and the slip."""
    kind, root_friction, _, slop = table[row + TRAITS]
    turned, orientation = moving * swing(table[row + TURN], arm), table[row + ORIENTATION]
    carried, friction = moving * table[row + TRAVEL].xyz + turned, root_friction * traits.y
    slip, inverse = move.xyz - carried, Vec4(-orientation.xyz, orientation.w)
    start, way = arm + turned + swing(inverse, arm + turned), slip + swing(inverse, slip)
    push, normal, depth, gap, last_gap = Vec3(0.0), Vec3(0.0), 0.0, 0.0, 0.0
    if kind != distance.MESH:
        normal, depth, gap = distance.first_contact(int(kind), table[row + SIZE], start, way, traits.x, slop)
        push = depth * normal - rubbed(way - way.dot(normal) * normal, friction * depth)
        last_gap = max(gap - way.norm(), min(gap, 0.0))
    elif ti.static(has_meshes):
        push, normal, depth, gap = _trace_mesh(
            trees, tree_root(table, row), start, way, traits.x, friction, slop, least_gap
        )
        last_gap = gap
    push, normal = push + swing(orientation, push), normal + swing(orientation, normal)
    kick = push
    if depth > 0 or gap < slop:
        relative, bounce = (
            stride - carried,
            ti.select(traits.z < 0, 0.0, max(traits.z, table[row + SURFACE].x)),
        )
        extra = _rebound(
            relative, slip, push, normal, depth, move.w, -fall.dot(normal), bounce, table[row + OFFSET].w
        )
        relative += push
        kick += extra * normal - rubbed(relative - relative.dot(normal) * normal, friction * extra)
    return push, kick, normal, depth, gap, last_gap, slip


@func
def nearest_surface(
    has_meshes: Template, table: Template, trees: Template, row: int, arm: Vec3, furthest: float
) -> Template:
    """The distance from a collider, or anything from `furthest` up; and the direction in which it grows."""
    kind, orientation = int(table[row + TRAITS].x), table[row + ORIENTATION]
    point, away, normal = arm + swing(Vec4(-orientation.xyz, orientation.w), arm), furthest, Vec3(0.0)
    if kind != distance.MESH:
        away, normal = distance.signed_distance(kind, table[row + SIZE], point)
    elif ti.static(has_meshes):
        away, normal = distance_to_mesh(trees, tree_root(table, row), point, furthest)
    return away, normal + swing(orientation, normal)
