"""What a solve gives back."""

from dataclasses import dataclass

from taichi_phys.arrays import Flags, Floats


@dataclass(frozen=True, eq=False)
class IKResult:
    """Each array starts with the targets' batch axes."""

    q: Floats
    """Inside the limits. Where a target is out of reach, it is the nearest that was found."""
    converged: Flags
    position_error: Floats
    """m."""
    rotation_error: Floats
    """rad. Zero for a target that is a point."""
