"""Damps a taut rope's vibration, before its lengths are solved.

Within that solve, a damper would take the way that tension draws a point into a contact for a speed. The
rope's force would then not be along its links, and would do work. Here it sees only the speeds that the last
substep left, in an implicit step of its own, which can only take energy out.
"""

from taichi_phys.particles.rope_chain import BEFORE, CHANGE, PULL, fitted_turn, link_at
from taichi_phys.runtime.language import Template, Vec3, Vec4, func, rolled
from taichi_phys.runtime.vectors import cross, dot, identity, outer

FIRM = 1 + 1e-5
"""On the diagonal. Without it, rounding could make the last pivot of a rope between pins negative."""


@func
def damp(
    anchors: Template,
    offsets: Template,
    velocities: Template,
    predicted: Template,
    rope: Template,
    rows: Template,
    width: int,
    scratch: int,
    step: float,
    fall: Vec3,
) -> None:
    """Thomas's two sweeps. Between them, the rotation to spare is fitted so that the pulls have no torque.

    `scratch` is a row that each link can lend, and `fall` what gravity has just added to a free point's move.
    """
    pivot, moves, middles = 0.0, Vec3(0.0), Vec3(0.0)
    weights, turns, total = identity(0.0), Vec3(0.0), 1e-30
    for link in rolled(rope[0], rope[1]):
        point, row = rope[2] + link, width * link
        near, far, tension = offsets[point].w, offsets[point + 1].w, rows[row + CHANGE].w
        coming = step * (velocities[point + 1] - velocities[point]).xyz
        move = coming - (float(far > 0) - float(near > 0)) * fall
        moves = move + near * pivot * moves
        middles = link_at(anchors, predicted, point) - coming - move / 2 + near * pivot * middles
        # The solve that follows damps by one substep's worth.
        drag = max(tension, 0.0) * (rows[row + PULL].w - 1) / rows[row + BEFORE].w
        pivot = drag / (1 + drag * (FIRM * (near + far) - near * pivot * near))
        weights += outer(pivot * middles, middles)
        turns += pivot * cross(middles, moves)
        total += pivot * dot(middles, middles)
        rows[row + CHANGE], rows[row + scratch] = Vec4(moves, tension), Vec4(middles, pivot)

    turn, after = fitted_turn(weights, turns, total), Vec3(0.0)
    for count in rolled(rope[1] - rope[0] + 1):
        link = rope[1] - 1 - count
        offset, pull = offsets[rope[2] + link + 1], Vec3(0.0)
        if link >= rope[0]:
            kept = rows[width * link + scratch]
            pull = kept.w * (rows[width * link + CHANGE].xyz - cross(turn, kept.xyz) + offset.w * after)
        offsets[rope[2] + link + 1], after = offset + Vec4(offset.w * (after - pull), 0.0), pull
