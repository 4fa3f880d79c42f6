"""The kernels over a stiff body's tets, in the units of soft_descent.py.

A tet's `shapes` are three gradients, with 2μ·V·h², λ·V·h² and damping / h beside them. Its `states` are the
rotation, then ε in two rows with the swelling and whether it is crushed beside them. `pasts` are those two
rows as the substep began.
"""

from taichi_phys.motion.turns import rotation_of
from taichi_phys.particles.soft_strain import followed, swelling_of, symmetric_part, tensor
from taichi_phys.runtime import lanes
from taichi_phys.runtime.lanes import store
from taichi_phys.runtime.language import Int4Array, Template, Vec4, Vec4Array, func, kernel, rolled, ti
from taichi_phys.runtime.packs import Packs, array, in_scalars
from taichi_phys.runtime.vectors import stacked


@func
def _edges(values: Template, ids: Template) -> Template:
    first = values[ids[0]]
    return values[ids[1]] - first, values[ids[2]] - first, values[ids[3]] - first


def _stressed(edges: Packs, a: Packs, b: Packs, c: Packs, *state: Packs) -> Packs:
    """A tet's three rows of state, and the energy's gradient at its last three corners.

    `past` has the shear as the substep began, and whether the tet is crushed now.
    """
    (quaternion, past_pull, past), gradients = state, array(a, b, c)[:, :3]
    deformation = edges.T @ gradients
    turn = followed(quaternion, deformation)
    rotation = rotation_of(turn)
    along, across = symmetric_part(rotation.T @ deformation)
    swelling, by_along, by_across, crushed = swelling_of(along, across, past[3])
    pull, damping = array(*(along - 1), swelling), c[3]
    kept = damping * (1 - past[3])  # a crushed tet's rotation jumps, so its damper has nothing to go on from
    damped, shear = (1 + damping) * pull - kept * past_pull, (1 + damping) * across - kept * past[:3]
    pressure = b[3] * damped[3]
    piola = rotation @ tensor(a[3] * damped[:3] + pressure * by_along, a[3] * shear + pressure * by_across)
    return turn, pull, array(*across, crushed), *(gradients @ piola.T)


def _curved(edges: Packs, a: Packs, b: Packs, c: Packs, *state: Packs) -> Packs:
    """The energy's curvature along the moves of a tet's edges, and the square of the deformation's change."""
    (quaternion, pull, shear), change = state, edges.T @ array(a, b, c)[:, :3]
    along, across = symmetric_part(rotation_of(quaternion).T @ change)
    _, by_along, by_across, _ = swelling_of(pull[:3] + 1, shear[:3], shear[3])
    swelling = by_along @ along + 2 * (by_across @ across)
    curvature = a[3] * (along @ along + 2 * (across @ across)) + b[3] * swelling * swelling
    return (1 + c[3]) * curvature, (change * change).sum()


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
            results = in_scalars(_stressed, edges, a, b, c, turn, pull, shear)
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
        edges = _edges(moves, tets[tet])
        rows = [
            values[3 * tet + row] for values in ti.static([shapes, states]) for row in ti.static(range(3))
        ]
        curvature, change = in_scalars(_curved, stacked(*edges), *rows)
        terms[first_term + tet] = Vec4(curvature, 0.0, 0.0, change)
