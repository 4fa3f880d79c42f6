"""The rows in which an integrator keeps a block of points (see runtime/lanes.py)."""

from taichi_phys.runtime.language import Template, macro

ANCHOR, OFFSET, VELOCITY, STEADY, AIR, TRIAL_OFFSET, TRIAL_VELOCITY = range(0, 21, 3)
"""Vectors. STEADY is the acceleration that does not change within a step."""

MOVES, OWNER, SAIL, TIME, TRIAL_TIME, STEP, WISH, LEFT, SHARE, KNOWN, ROWS = range(21, 32)
"""Scalars.

MOVES  1 if forces move the point
OWNER  the index of its object
SAIL   the wind's acceleration per squared speed
WISH   the step that an adaptive integrator would take next, and LEFT what it has yet to cover
SHARE  1 if the force at hand moves it
KNOWN  1 if its first stage is left from the last step
"""


@macro
def rows_of(stage: Template) -> Template:
    """The first of its three in the rates, which are scratch of their own."""
    return 3 * (stage & 7)  # the mask tells LLVM that no index wraps
