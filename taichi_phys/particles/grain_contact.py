"""The contact of two grains.

Jacobi's method can undo only a share of an overlap in one step, which makes a contact a spring. Here that
share is fixed, so that a heap has a true state of rest. Friction is a spring too, which a contact remembers
(Cundall and Strack 1979): it holds for ever below Coulomb's limit. Approach is stopped by mass splitting
(Tonge 2012), which is exact for two grains alone.

Everything is a length: what would move the two apart in one step.
"""

from taichi_phys.particles.pair_pass import Interaction
from taichi_phys.runtime.packs import Packs, array, least, most, sqrt, where

STIFFNESS = 0.5
"""The share of an overlap that a step undoes. The densest packings are just stable with it."""

SHEAR = 2 / 7
"""Friction's spring, as a share of that."""

ROLLING = 0.5
"""Grains here do not roll, and so would interlock. With this share of the friction between them, the tangent
of a heap's slope is about the whole of it."""

PACKED = 12
"""Neighbours. A grain that touches more has softer contacts."""

RELAXED, RELAXATION_STEPS = 0.45, 32
"""A contact loses this share of its force over that many steps. Without the loss, a heap would bounce."""

FIRM = 0.02
"""Radii. A load heals a dent too, but a greater one than this no faster."""

EASING = 5.0
"""1/s at which a dent heals. Grains that are put into each other start with one, and so part gently."""

UNHURRIED = 6
"""Neighbours. With more, a dent heals more slowly, since the speeds of a whole clump add up."""

BRIDGE = 0.05
"""Radii. Cohesion fades out over this gap."""

UNMET = 1e30
"""A new pair's dent: all of its overlap."""


def _touch(normal: Packs, distance: Packs, a: Packs, b: Packs, memory: Packs, step: Packs) -> Packs:
    """Returns the impulse times the step, and whether they touch. The memory is the shear and the dent.

    A spot ends with the inverse mass, and a velocity with the number of contacts, or 0 if that is unknown.
    The traits are the radius, the square root of the friction, the restitution and the cohesion.
    """
    radii, frictions, restitutions, cohesions = zip(a[2], b[2], strict=True)
    radius, overlap = least(*radii), radii[0] + radii[1] - distance
    move = step * (a[1][:3] - b[1][:3])
    approach = -(normal @ move)
    is_known = least(a[1][3], b[1][3]) > 0
    share = 1 / where(is_known, most(a[1][3], b[1][3]), PACKED)
    stiffness, restitution = STIFFNESS * least(PACKED * share, 1.0), most(*restitutions)

    shear, dent = memory[:3], most(least(memory[3], overlap), 0.0)
    healing = least(overlap - dent, FIRM * radius) * (1 / RELAXATION_STEPS) + EASING * step * dent
    healing *= where(is_known, least(UNHURRIED * share, 1.0), 0.0)
    dent = most(dent + most((RELAXED * overlap - dent) * (1 / RELAXATION_STEPS), -healing), 0.0)
    depth, gap = most(overlap - dent, 0.0), most(-overlap, 0.0)
    bounces = (restitution > 0) & (approach > gap + depth)
    push = where(
        bounces, share * (1 + restitution) * approach, most(stiffness * depth + share * (approach - gap), 0.0)
    )

    slip, grip = move + approach * normal, ROLLING * frictions[0] * frictions[1] * push
    shear = shear - (normal @ shear) * normal + SHEAR * stiffness * slip
    rub = shear + (1 - SHEAR * stiffness) * share * (1 + share) * 0.5 * slip
    rub, shear = (each * least(grip / sqrt(each @ each + 1e-30), 1.0) for each in (rub, shear))

    cling = least(*cohesions) * (4 / BRIDGE * step * step) * radius * most(BRIDGE * radius - gap, 0.0)
    impulse = (push * normal - rub) * (1 / (a[0][3] + b[0][3])) - cling * normal
    touches = gap <= 2 * most(approach, 0.0)
    return array(*impulse, where(touches, 1.0, 0.0)), array(*shear, dent)


CONTACT = Interaction(_touch, inputs=3, remembers=True)
