"""What rays met, for the user."""

from dataclasses import dataclass

from taichi_phys.arrays import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class RayHits:
    """The first thing that each ray met. Fields have the rays' shape: one ray gives scalars and vectors."""

    hit: Flags
    distances: Floats
    """From the origin, m. Infinite for a miss."""
    points: Floats
    """(..., 3), m. For a miss, the ray's origin."""
    normals: Floats
    """(..., 3): unit, and facing the ray. Zero for a miss."""
    objects: Ints
    """Indices into `scene.objects`. -1 for a miss."""
    elements: Ints
    """A cloth's or a soft body's face, a rope's link, a particle, or a robot's link. Otherwise -1."""
