"""The kernels over a stiff body's points. soft_implicit.py puts them in order.

A node is a point of such a body: `nodes` holds the point, its first and end corner in `corners`, and its
largest tet. Its `traits` are one over its body's mean mass, one over its diagonal, and the least move that
counts. All forces are times h² and over that mean mass.
"""

from taichi_phys.motion.rotations import inverse, rotated
from taichi_phys.runtime.language import (
    Int4Array,
    IntArray,
    Template,
    Vec4,
    Vec4Array,
    func,
    kernel,
    rolled,
    ti,
)
from taichi_phys.runtime.scan import CHUNK
from taichi_phys.runtime.vectors import dot, length

RESIDUAL, CHANGE, LINE = range(3)
"""Rows of `totals`: what `gather`, `turn_back`, and `aim` with `bend` leave in `terms`."""

TRUSTED = 1.0
"""The most that one move may change a tet's deformation."""

ROUNDING = 5e-7
"""Of an offset."""


@kernel
def rebase(serial: Template, nodes: Int4Array, anchors: Vec4Array, memory: Vec4Array) -> None:
    """`memory` has three rows a node: an anchor, the last solution from there, and the stride to that."""
    ti.loop_config(serialize=serial)
    for node in range(nodes.shape[0]):
        anchor = anchors[nodes[node].x]
        memory[3 * node + 1] = memory[3 * node + 1] + (memory[3 * node] - anchor)
        memory[3 * node] = anchor


@kernel
def guess(
    serial: Template,
    nodes: Int4Array,
    offsets: Vec4Array,
    targets: Vec4Array,
    memory: Vec4Array,
    moves: Vec4Array,
    first_pass: int,
) -> None:
    """Go on from the last solutions, which no contact has dented. A later pass adds dents to the target."""
    ti.loop_config(serialize=serial)
    for node in range(nodes.shape[0]):
        point, solved, stride = nodes[node].x, memory[3 * node + 1], memory[3 * node + 2]
        offset = offsets[point]
        targets[point] = offset if first_pass else offset + (targets[point] - solved)
        if offset.w > 0:
            offsets[point] = Vec4((solved + first_pass * stride).xyz, offset.w)
        memory[3 * node + 2], moves[point] = (1 - first_pass) * stride, Vec4(0.0)


@kernel
def remember(
    serial: Template, nodes: Int4Array, offsets: Vec4Array, is_violent: IntArray, memory: Vec4Array
) -> None:
    ti.loop_config(serialize=serial)
    for node in range(nodes.shape[0]):
        solved = Vec4(offsets[nodes[node].x].xyz, 0.0)
        memory[3 * node + 2] = (memory[3 * node + 2] + (solved - memory[3 * node + 1])) * (1 - is_violent[0])
        memory[3 * node + 1] = solved


@kernel
def gather(
    serial: Template,
    nodes: Int4Array,
    traits: Vec4Array,
    corners: IntArray,
    forces: Vec4Array,
    states: Vec4Array,
    offsets: Vec4Array,
    targets: Vec4Array,
    moves: Vec4Array,
    residuals: Vec4Array,
    vectors: Vec4Array,
    terms: Vec4Array,
) -> None:
    """The force that is left at each node, also turned into its axes at rest. Beside it is the last one."""
    ti.loop_config(serialize=serial)
    for node in range(nodes.shape[0]):
        point, first, end, tet = nodes[node]
        offset, trait, move, total = offsets[point], traits[node], moves[point], Vec4(0.0)
        if offset.w > 0:
            total = (targets[point] - offset) * (trait.x / offset.w)
            for corner in rolled(first, end):
                total -= forces[corners[corner]]
        residuals[2 * node] = total
        vectors[point] = Vec4(rotated(inverse(states[3 * tet]), total.xyz), 0.0)
        size = length(move) / (trait.z + ROUNDING * length(offset))
        terms[node] = Vec4(
            trait.y * dot(total, total), dot(total, move), dot(residuals[2 * node + 1], move), size
        )


@kernel
def turn_back(
    serial: Template,
    nodes: Int4Array,
    states: Vec4Array,
    offsets: Vec4Array,
    residuals: Vec4Array,
    vectors: Vec4Array,
    terms: Vec4Array,
) -> None:
    ti.loop_config(serialize=serial)
    for node in range(nodes.shape[0]):
        point, residual = nodes[node].x, residuals[2 * node]
        answer = rotated(states[3 * nodes[node].w], vectors[point].xyz) * float(offsets[point].w > 0)
        terms[node] = Vec4(dot(answer, residual - residuals[2 * node + 1]), 0.0, 0.0, 0.0)
        vectors[point], residuals[2 * node + 1] = Vec4(answer, 0.0), residual


@kernel
def aim(
    serial: Template,
    nodes: Int4Array,
    traits: Vec4Array,
    offsets: Vec4Array,
    residuals: Vec4Array,
    vectors: Vec4Array,
    totals: Vec4Array,
    moves: Vec4Array,
    terms: Vec4Array,
) -> None:
    """A direction that is conjugate to the last move, by Hestenes and Stiefel's rule."""
    ti.loop_config(serialize=serial)
    for node in range(nodes.shape[0]):
        point, fall = nodes[node].x, totals[RESIDUAL].z - totals[RESIDUAL].y
        move = vectors[point] + ti.select(fall > 0, max(totals[CHANGE].x / fall, 0.0), 0.0) * moves[point]
        inertia = traits[node].x * dot(move, move) / max(offsets[point].w, 1e-30)
        moves[point], terms[node] = move, Vec4(inertia, dot(move, residuals[2 * node]), 0.0, 0.0)


@kernel
def advance(
    serial: Template, nodes: Int4Array, totals: Vec4Array, moves: Vec4Array, offsets: Vec4Array, retreats: int
) -> None:
    """To the least of the parabola along the moves; or half of the way back."""
    ti.loop_config(serialize=serial)
    for node in range(nodes.shape[0]):
        point, line = nodes[node].x, totals[LINE]
        reach = TRUSTED / ti.sqrt(line.w + 1e-30)
        move = moves[point] * ti.select(retreats, 0.5, min(max(line.y / (line.x + 1e-36), -reach), reach))
        moves[point], offsets[point] = move, offsets[point] + Vec4((1 - 2 * retreats) * move.xyz, 0.0)


@func
def _total(terms: Template, first: int, end: int) -> Vec4:
    total = Vec4(0.0)
    for index in rolled(first, end):
        total = Vec4(total.xyz + terms[index].xyz, max(total.w, terms[index].w))
    return total


@kernel
def add_up(
    serial: Template, terms: Vec4Array, sums: Vec4Array, totals: Vec4Array, count: int, chunks: int, row: int
) -> None:
    """Three columns are summed, and the greatest of the fourth is kept."""
    ti.loop_config(serialize=serial)
    for chunk in range(chunks):
        sums[chunk] = _total(terms, chunk * CHUNK, min(chunk * CHUNK + CHUNK, count))
    ti.loop_config(serialize=serial)
    for _ in range(1):
        totals[row] = _total(sums, 0, chunks)
