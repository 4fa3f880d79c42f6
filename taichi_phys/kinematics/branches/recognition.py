"""Which family a chain is of, from its axes alone."""

import itertools
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Flags, Floats, dots
from taichi_phys.errors import SceneError, count_of
from taichi_phys.geometry.poses import inverted
from taichi_phys.geometry.tree import PRISMATIC
from taichi_phys.kinematics.branches.axis import Axis, meeting
from taichi_phys.kinematics.branches.families import Backwards, Family, PointingArm, ThreeParallel, WristedArm
from taichi_phys.kinematics.branches.linkage import Linkage
from taichi_phys.kinematics.branches.parts import Hinges, Joints, Limb, Placer, Wish
from taichi_phys.kinematics.chain import chain_to
from taichi_phys.scene.skeleton import Skeleton
from taichi_phys.scene.targets import is_pose

LOOSE = 2e-3
"""Axes meet or are parallel within this, in rad or as a share of the chain's length. It lets π be 3.14."""
TIGHT = 1e-4
"""The same where a special case only saves work, and there is a general formula to fall back on."""
BLURS = 2e-7, 1e-4
"""The least and the greatest distance from a singularity at which a joint counts as free."""

CURE = "Use solve_ik with method='dls', which takes any chain."


@dataclass(frozen=True)
class Form:
    """A chain, and the closed form for one kind of target."""

    linkage: Linkage
    family: Family
    elbow: int
    shoulder: Floats
    wrist: Floats
    """The ends of the two bones, at zero."""
    swivels: bool
    """Whether the elbow can go round the line between them."""
    flaw: float
    """How far the axes are from the family's, m or rad."""

    def branches(self, wish: Wish) -> Floats:
        """(branches, targets, joints), with no regard to limits."""
        if is_pose(wish.targets):
            wish = wish._replace(targets=wish.targets @ inverted(self.linkage.home))
        values = np.stack(np.broadcast_arrays(*self.family.values(wish)), axis=-1)
        return values.reshape(-1, *values.shape[-2:])

    def bends_away(self, q: Floats, poles: Floats) -> Flags:
        """Whether the elbow and the pole are on opposite sides of the line from shoulder to wrist."""
        axes, elbow = self.linkage.axes, self.linkage.axes[self.elbow]
        if self.linkage.in_ball[0]:
            turns = Joints(axes[:3], is_ball=True).rotation(list(np.moveaxis(q[..., :3], -1, 0)))
            poles = self.shoulder + np.einsum("...ij,...i->...j", turns, poles - self.shoulder)
        else:
            for joint in range(self.elbow):
                poles = axes[joint].carried(-q[..., joint], poles)
        side = np.cross(elbow.direction, elbow.carried(q[..., self.elbow], self.wrist) - self.shoulder)
        return dots(side, elbow.point - self.shoulder) * dots(side, poles - self.shoulder) < -1e-12


_forms: WeakKeyDictionary[Skeleton, dict[tuple[int, bool], Form]] = WeakKeyDictionary()


def form_of(owner: str, skeleton: Skeleton, link: str, for_poses: bool) -> Form:
    row, known = skeleton._index(owner, link), _forms.setdefault(skeleton, {})
    if (row, for_poses) not in known:
        try:
            known[row, for_poses] = _recognised(_linkage_to(skeleton, row), for_poses)
        except checks.Invalid as why:
            raise SceneError(
                f"{owner}: {checks.label(skeleton)} has no closed form for {link!r}: {why}. {CURE}"
            ) from None
    return known[row, for_poses]


def _linkage_to(skeleton: Skeleton, row: int) -> Linkage:
    for step in skeleton._tree.path_to(row):
        link = skeleton.links[step]
        if link.mimic or skeleton._tree.kinds[step] == PRISMATIC:
            fault = "mimics another" if link.mimic else "is prismatic"
            raise checks.Invalid(f"joint {link.joint_name or link.name!r} {fault}")
    chain = chain_to(skeleton, row)
    if not 2 <= (count := len(chain.columns)) <= 7:
        raise checks.Invalid(f"its chain has {count_of(count, 'joint')}, and the closed forms have 2 to 7")
    return Linkage(chain)


def _recognised(linkage: Linkage, for_poses: bool) -> Form:
    count = len(linkage.axes)
    attempts = [(_Survey.wristed, 3), (_Survey.three_parallel, 3), (_Survey.backwards, 3)] * (count == 6)
    for attempt, placed in [*attempts, *((_Survey.wristed, placed) for placed in (4, 3, 2))]:
        if form := attempt(_Survey(linkage, for_poses), placed):
            # Now that the flaw is known, a joint can be free within it.
            found = attempt(_Survey(linkage, for_poses, float(np.clip(10 * form.flaw, *BLURS))), placed)
            return found or form
    raise checks.Invalid(_Survey(linkage, for_poses).obstacle())


class _Survey:
    """Tests of a chain's axes, which note the worst flaw that they let pass."""

    def __init__(self, linkage: Linkage, for_poses: bool, blur: float = 0.0) -> None:
        self.linkage, self.for_poses, self.flaw = linkage, for_poses, 0.0
        self.axes = [replace(axis, blur=blur) for axis in linkage.axes]
        self.in_ball, self.tip = linkage.in_ball, linkage.home[:3, 3]

    def wristed(self, placed: int) -> Form | None:
        """The first joints place the point in which the others meet."""
        if not 0 <= len(self.axes) - placed <= 3 or not (wrist := self.cluster(placed, len(self.axes))):
            return None
        centre = self.tip
        if wrist.axes:
            centre = meeting(wrist.axes)[0] if wrist.axes[1:] else wrist.axes[0].foot_of(self.tip)
        if not (placer := self.placer(placed, centre)):
            return None
        family = WristedArm(placer, wrist, centre) if self.for_poses else PointingArm(placer, wrist, self.tip)
        shoulder = self.axes[0].point if placed == 2 else self.shoulder(placed)
        return Form(self.linkage, family, placed - 1, shoulder, centre, placed == 4, self.flaw)

    def three_parallel(self, placed: int) -> Form | None:
        axes, wrist = self.axes, self.axes[placed].point
        if self.in_ball.any() or not (self.parallel(1, 2) and self.parallel(2, 3) and self.cluster(4, 6)):
            return None
        if min(axes[0].sine_to(axes[1]), axes[3].sine_to(axes[4])) <= LOOSE:
            return None
        family: Family = ThreeParallel(axes, meeting(axes[4:])[0])
        if not self.for_poses:
            family = PointingArm(Hinges(axes[:placed], "last parallel"), Joints(axes[placed:]), self.tip)
        return Form(self.linkage, family, placed - 1, axes[1].point, wrist, False, self.flaw)

    def backwards(self, placed: int) -> Form | None:
        """A spherical shoulder, and three hinges."""
        self.axes, self.in_ball = Joints(self.axes).backwards().axes, self.in_ball[::-1]
        if not self.for_poses or not (form := self.wristed(placed)):
            return None
        return replace(form, family=Backwards(form.family), elbow=3, shoulder=form.wrist, wrist=form.shoulder)

    def placer(self, count: int, point: Floats) -> Placer | None:
        axes, elbow = self.axes[:count], self.axes[count - 1]
        if self.in_ball[count - 1] or self.is_on(count - 1, point):
            return None
        if count == 4:
            if not (shoulder := self.cluster(0, 3)) or self.is_on(3, centre := self.shoulder(count)):
                return None
            return Limb(shoulder, centre, elbow, self.linkage.limits[3])
        if self.in_ball[:count].any() or any(self.coincide(joint) for joint in range(count - 1)):
            return None
        if count == 2:
            return Hinges(axes, "plane") if self.parallel(0, 1) else None
        if (
            max(axis.sine_to(elbow) for axis in axes) <= LOOSE
            or meeting(axes)[1] <= LOOSE * self.linkage.reach
        ):
            return None
        if self.parallel(1, 2, TIGHT):
            return Hinges(axes, "last parallel")
        if self.parallel(0, 1, TIGHT):
            return Hinges(axes, "first parallel")
        return Hinges(axes, "first meet" if self.meet(0, 2, TIGHT) else "skew")

    def shoulder(self, placed: int) -> Floats:
        """Where the axes before the elbow meet, or else the joint just before it."""
        point, gap = meeting(self.axes[: placed - 1])
        return point if gap <= LOOSE * self.linkage.reach else self.axes[placed - 2].point

    def cluster(self, start: int, stop: int) -> Joints | None:
        """A ball, or hinges that meet, of which no two in a row are parallel."""
        axes, in_ball = self.axes[start:stop], self.in_ball[start:stop]
        if in_ball.any():
            return Joints(axes, is_ball=True) if in_ball.sum() == 3 and self.meet(start, stop) else None
        if any(a.sine_to(b) <= LOOSE for a, b in itertools.pairwise(axes)):
            return None
        return Joints(axes) if len(axes) < 2 or self.meet(start, stop) else None

    def meet(self, start: int, stop: int, tolerance: float = LOOSE) -> bool:
        return self._passes(meeting(self.axes[start:stop])[1], tolerance * self.linkage.reach)

    def parallel(self, a: int, b: int, tolerance: float = LOOSE) -> bool:
        return not self.coincide(a) and self._passes(self.axes[a].sine_to(self.axes[b]), tolerance)

    def coincide(self, joint: int) -> bool:
        """With the next."""
        following = self.axes[joint + 1]
        return self.axes[joint].sine_to(following) <= LOOSE and self.is_on(joint, following.point)

    def is_on(self, joint: int, point: Floats) -> bool:
        return self.axes[joint].distance_to(point) <= LOOSE * self.linkage.reach

    def _passes(self, flaw: float, tolerance: float) -> bool:
        if flaw <= tolerance:
            self.flaw = max(self.flaw, flaw)
        return flaw <= tolerance

    def obstacle(self) -> str:
        """What keeps the chain from the family that it is most like."""
        count, axes = len(self.axes), self.axes
        has = f"its chain has {count} joints"
        if together := [joint for joint in range(count - 1) if self.coincide(joint)]:
            return f"{has}, of which numbers {together[0] + 1} and {together[0] + 2} share one axis"
        if count == 2 and not self.parallel(0, 1):
            return f"{has}, whose axes are not parallel"
        if count == 7 and not self.meet(0, 3):
            return f"{has}, and its first three axes miss each other by {_gap(axes[:3])}"
        if count >= 6 and not self.meet(count - 3, count):
            nor = ", nor are axes 2 to 4 parallel with 5 and 6 meeting" * (count == 6)
            return f"{has}, and its last three axes miss each other by {_gap(axes[-3:])}{nor}"
        if count <= 4 and self.is_on(count - 1, self.tip):
            return f"{has}, and the last does not move the link's origin; a link further out may do"
        return f"{has}, which do not make two bones with an elbow between them and a wrist after"


def _gap(axes: list[Axis]) -> str:
    """The widest between two of the lines, or if each pair all but meets, among the three."""
    between_two = max(meeting(list(pair))[1] for pair in itertools.combinations(axes, 2))
    among_all = meeting(axes)[1]
    return f"{1e3 * (between_two if between_two > among_all / 2 else among_all):.3g} mm"
