"""What there is of one Particles, Grains or Fluid at one time."""

from typing import NamedTuple

from taichi_phys.arrays import Floats, Ints
from taichi_phys.scene.matter import Matter


class Cloud(NamedTuple):
    """The particles that it started with, and then each emitter's living ones, the oldest first."""

    matter: Matter
    ids: Ints
    """Ascending. A particle keeps its own for life, and no other ever has it."""
    positions: Floats
    velocities: Floats
    radii: Floats
    """For a fluid, half its spacing."""
