"""The kernels over a stiff body's tets, in the units of soft_descent.py.

A tet's `shapes` are three gradients, with 2μ·V·h², λ·V·h² and damping / h beside them. Its `states` are the
rotation, then ε in two rows with the swelling and whether it is crushed beside them. `pasts` are those two
rows as the substep began.
"""

from taichi_phys.motion.rotations import matrix_of
from taichi_phys.particles.soft_strain import followed, swelling_of, symmetric_part, tensor
from taichi_phys.runtime import lanes
from taichi_phys.runtime.lanes import store
from taichi_phys.runtime.language import Int4Array, Template, Vec4, Vec4Array, func, kernel, rolled, ti
from taichi_phys.runtime.vectors import composed, dot, stacked, times, transposed


@func
def _edges(values: Template, ids: Template) -> Template:
    first = values[ids[0]]
    return values[ids[1]] - first, values[ids[2]] - first, values[ids[3]] - first


@func
def _stressed(edges: Template, shapes: Template, quaternion: Vec4, past_pull: Vec4, past: Vec4) -> Template:
    """A tet's three rows of state, and the energy's gradient at its last three corners.

    `past` has the shear as the substep began, and whether the tet is crushed now.
    """
    a, b, c = shapes
    deformation = composed(transposed(edges), stacked(a, b, c))
    turn = followed(quaternion, deformation)
    rotation = matrix_of(turn)
    along, across = symmetric_part(composed(transposed(rotation), deformation))
    swelling, by_along, by_across, crushed = swelling_of(along, across, past.w)
    pull = Vec4(along - 1, swelling)
    kept = c.w * (1 - past.w)  # a crushed tet's rotation jumps, so its damper has nothing to go on from
    damped, shear = (1 + c.w) * pull - kept * past_pull, (1 + c.w) * across - kept * past.xyz
    pressure = b.w * damped.w
    piola = composed(
        rotation, tensor(a.w * damped.xyz + pressure * by_along, a.w * shear + pressure * by_across)
    )
    return turn, pull, Vec4(across, crushed), times(piola, a), times(piola, b), times(piola, c)


@kernel
def stress(
    serial: Template,
    tets: Int4Array,
    shapes: Vec4Array,
    anchors: Vec4Array,
    offsets: Vec4Array,
    states: Vec4Array,
    pasts: Vec4Array,
    forces: Vec4Array,
    count: int,
    begins: int,
) -> None:
    """A block at a time: gather, work in lanes, scatter. A column left unread would cost half the lanes."""
    ti.loop_config(serialize=serial)
    for block in range(lanes.blocks(count)):
        vectors, rows, first = lanes.scratch(3 * 3), lanes.scratch(4 * 6), block * lanes.width()
        pushes, found = lanes.scratch(3 * 3), lanes.scratch(4 * 3)
        for lane in rolled(lanes.width()):
            tet = min(first + lane, count - 1)
            if begins:
                store(pasts, 2 * tet, states[3 * tet + 1])
                store(pasts, 2 * tet + 1, states[3 * tet + 2])
            spans, shifts = _edges(anchors, tets[tet]), _edges(offsets, tets[tet])
            own = states[3 * tet], pasts[2 * tet], Vec4(pasts[2 * tet + 1].xyz, states[3 * tet + 2].w)
            for row in ti.static(range(3)):
                lanes.put(vectors, 3 * row, lane, (spans[row] + shifts[row]).xyz)
                lanes.load(rows, 4 * row, lane, shapes[3 * tet + row])
                lanes.load(rows, 4 * (3 + row), lane, own[row])
        for lane in range(lanes.width()):
            edges = stacked(
                lanes.get(vectors, 0, lane), lanes.get(vectors, 3, lane), lanes.get(vectors, 6, lane)
            )
            a, b, c, turn, pull, shear = [lanes.loaded(rows, 4 * row, lane) for row in ti.static(range(6))]
            results = _stressed(edges, (a, b, c), turn, pull, shear)
            for row in ti.static(range(3)):
                lanes.load(found, 4 * row, lane, results[row])
                lanes.put(pushes, 3 * row, lane, results[3 + row])
        for lane in rolled(min(lanes.width(), count - first)):
            total = Vec4(0.0)
            for row in ti.static(range(3)):
                force = Vec4(lanes.get(pushes, 3 * row, lane), 0.0)
                store(states, 3 * (first + lane) + row, lanes.loaded(found, 4 * row, lane))
                store(forces, 4 * (first + lane) + 1 + row, force)
                total -= force
            store(forces, 4 * (first + lane), total)


@kernel
def bend(
    serial: Template,
    tets: Int4Array,
    shapes: Vec4Array,
    states: Vec4Array,
    moves: Vec4Array,
    terms: Vec4Array,
    first_term: int,
) -> None:
    """The energy's curvature along the moves, as Gauss and Newton have it."""
    ti.loop_config(serialize=serial)
    for tet in range(tets.shape[0]):
        a, b, c = shapes[3 * tet], shapes[3 * tet + 1], shapes[3 * tet + 2]
        edges = _edges(moves, tets[tet])
        change = composed(transposed(stacked(edges[0], edges[1], edges[2])), stacked(a, b, c))
        along, across = symmetric_part(composed(transposed(matrix_of(states[3 * tet])), change))
        pull, shear = states[3 * tet + 1], states[3 * tet + 2]
        _swelling, by_along, by_across, _crushed = swelling_of(pull.xyz + 1, shear.xyz, shear.w)
        swelling = dot(by_along, along) + 2 * dot(by_across, across)
        curvature = a.w * (dot(along, along) + 2 * dot(across, across)) + b.w * swelling * swelling
        terms[first_term + tet] = Vec4((1 + c.w) * curvature, 0.0, 0.0, (change * change).sum())
