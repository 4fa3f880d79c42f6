"""How far apart two pieces of surface are kept."""

from taichi_phys.runtime.language import Vec3, func, ti

MARGIN = 0.15
"""Of their slack: a pair that is expected to come this near its thickness gets a contact."""

FLOOR = 0.1
"""Of its thickness: no pair is ever let closer than this."""

CLEARED = 0.3
"""Of its thickness: how far apart a pair is put that would have gone below the floor."""

COINCIDENT = 0.01
"""Of its thickness: a pair that begins this close has no side to be kept on, as along a fresh tear."""

OF_REST_DISTANCE, OF_CENTRE_DISTANCE = 0.5, 0.2
"""Within one cloth, the thickness is at most these shares of the distances at rest between two features,
and between the centres of their triangles. Otherwise a fine mesh would push itself apart."""

OF_SLACK = 0.05
"""The thickness between features that coincide at rest."""


@func
def widest_thickness(radii: float, in_one_part: bool, between_centres: Vec3) -> float:
    """Between any features of two triangles."""
    return ti.select(in_one_part, min(radii, OF_CENTRE_DISTANCE * between_centres.norm()), radii)
