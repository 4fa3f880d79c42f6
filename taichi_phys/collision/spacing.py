"""How far apart two pieces of surface are kept."""

from taichi_phys.runtime.language import Template, Vec3, func
from taichi_phys.runtime.packs import Packs, equal, in_scalars, least, length, where
from taichi_phys.runtime.vectors import stacked

MARGIN = 0.15
"""Of their slack: a pair that is expected to come this near its thickness gets a contact."""

FLOOR = 0.1
"""Of its thickness: no pair is ever let closer than this."""

CLEARED = 0.3
"""Of its thickness: how far apart a pair is put that would have gone below the floor."""

PINCHED = 0.25
"""Of the thickness, between two triangles that are tied: a gripper may hold layers pressed together."""

COINCIDENT = 0.01
"""Of its thickness: a pair that begins this close has no side to be kept on, as along a fresh tear."""

OF_REST_DISTANCE, OF_CENTRE_DISTANCE = 0.5, 0.2
"""Within one cloth, the thickness is at most these shares of the distances at rest between two features,
and between the centres of their triangles. Otherwise a fine mesh would push itself apart."""

OF_ARC = 0.5
"""The second share for a rope, which is then as thick as it is drawn all round its tightest bend."""

OF_SLACK = 0.05
"""The thickness between features that coincide at rest."""


def centre_in_packs(corners: Packs, is_link: Packs) -> Packs:
    """A triangle's or a link's centre at rest, scaled by its share."""
    return corners.sum(axis=0) * where(is_link, OF_ARC / 3, OF_CENTRE_DISTANCE / 3)


@func
def centre_of(rest: Template, a: int, b: int, c: int) -> Vec3:
    return in_scalars(centre_in_packs, stacked(rest[a], rest[b], rest[c]), b == c)


def leeway_of(slack: Packs, ropes: Packs, move: Packs) -> Packs:
    """Beyond its thickness: a pair that is expected to come this near gets a contact.

    A rope that runs round a bend leaves its straight path by as much as it moves.
    """
    return MARGIN * slack + where(ropes > 0, least(move, slack / 2), 0)


def widest_thickness(radii: Packs, part: Packs, other_part: Packs, between_centres: Packs) -> Packs:
    """Between any features of two triangles."""
    return where(equal(part, other_part), least(radii, length(between_centres)), radii)
