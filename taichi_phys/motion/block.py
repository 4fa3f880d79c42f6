"""The rows in which an integrator keeps a block of points (see runtime/lanes.py)."""

ANCHOR, OFFSET, VELOCITY, STEADY, AIR, TRIAL_OFFSET, TRIAL_VELOCITY, ACCELERATION = range(0, 24, 3)
"""Vectors. STEADY is the acceleration that does not change within a step; the last is that at the trial."""

MOVES, OWNER, SAIL, TIME, TRIAL_TIME, STEP, WISH, LEFT, SHARE, KNOWN, ROWS = range(24, 35)
"""Scalars.

MOVES  1 if forces move the point
OWNER  the index of its object
SAIL   the wind's acceleration per squared speed
WISH   the step that an adaptive integrator would take next, and LEFT what it has yet to cover
SHARE  1 if the force at hand acts on it
KNOWN  1 if its first stage is left from the last step
"""
