"""What dynamic bodies did to some points in a substep. coupling/reactions.py gives them the opposite."""

from typing import NamedTuple

from taichi_phys.runtime.language import Template, Vec3, Vec4, func, ti
from taichi_phys.runtime.memory import Buffer, Memory

SLOTS = 2
"""A point meets so many dynamic bodies at once. It is lifted out of any more, a substep later."""

PIN_MASS = 10.0
"""Against a body, a pin counts as so many times that body's mass."""


class Touches(NamedTuple):
    anchors: Buffer
    offsets: Buffer
    velocities: Buffer
    bodies: Buffer
    """For each of a point's slots: one more than the body's index, or zero."""
    impulses: Buffer
    """On the point, times the step; and the mass that rides on the body: negative if it sticks."""
    stops: Buffer
    """For each point that a body touched: what walls did to it, which no body's giving way can add to."""
    lags: Buffer
    """For each point that is squeezed against something else: how far it has slipped along the body, as far
    as friction remembers; and its overlap. It may be empty."""
    are_ties: bool = False
    """Whether a body can pull them too."""

    @staticmethod
    def of(
        memory: Memory,
        anchors: Buffer,
        offsets: Buffer,
        velocities: Buffer,
        count: int,
        remembers: bool = False,
    ) -> "Touches":
        """Room for the first `count` points."""
        slots = memory.zeros(SLOTS * count, dtype=int), memory.zeros(SLOTS * count, 4)
        return Touches(
            anchors, offsets, velocities, *slots, memory.zeros(count, 4), memory.zeros(count * remembers, 4)
        )


@func
def slot_for(bodies: Template, point: int, body: int) -> int:
    """Or -1, if both are taken."""
    first, second = bodies[SLOTS * point], bodies[SLOTS * point + 1]
    other = ti.select((second == 0) | (second == body), SLOTS * point + 1, -1)
    return ti.select((first == 0) | (first == body), SLOTS * point, other)


@func
def note(bodies: Template, impulses: Template, slot: int, body: int, impulse: Vec3, rider: float) -> None:
    impulses[slot] = Vec4(ti.select(bodies[slot] == body, impulses[slot].xyz, 0.0) + impulse, rider)
    bodies[slot] = body
