"""What a point's contact with a dynamic body has beyond one with a wall.

A wall only stops a point's approach, and lifts it out of an overlap with no force. But a point that lies
between a body and the floor must bear the body. So here an overlap pushes too, as a spring. Whatever of that
push nothing undoes was only a lift, and is taken back from the impulse.
"""

from taichi_phys.runtime.language import Template, Vec3, func
from taichi_phys.runtime.vectors import dot, length

STUCK = 1e-3
"""Of its push: a point that is left with less slip than this sticks."""


@func
def rubbed(sliding: Vec3, grip: float) -> Vec3:
    """As much of a slide as friction takes off."""
    slid = length(sliding)
    return sliding if slid <= grip else sliding * (grip / slid)


@func
def pressed_out(slip: Vec3, push: Vec3, lag: Vec3, normal: Vec3, overlap: float, friction: float) -> Template:
    """What to add to a wall's push, how far out that goes, and whether the point then sticks.

    `slip` is the point's move relative to the body, and `lag` what it has slipped before against its will.
    """
    left = slip + push
    depth = max(overlap - dot(left, normal), 0.0) if overlap > 0 else 0.0
    left += lag
    sliding = left - dot(left, normal) * normal
    added = depth * normal - rubbed(sliding, friction * depth)
    sticks = (friction > 0) & (length(sliding) <= friction * depth + STUCK * length(push))
    return added, depth, sticks


@func
def mere_lift(normal: Vec3, depth: float, later_pushes: Vec3) -> Vec3:
    return min(max(depth + dot(normal, later_pushes), 0.0), depth) * normal
