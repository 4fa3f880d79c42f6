"""From a family's branches to answers that keep the limits and hold on the true geometry."""

import math
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Flags, Floats, Ints, dots, lengths
from taichi_phys.kinematics.branches.linkage import Linkage
from taichi_phys.kinematics.branches.parts import Wish
from taichi_phys.kinematics.branches.recognition import Form
from taichi_phys.kinematics.units import TURN_WEIGHT
from taichi_phys.scene.targets import is_pose

HIT = 1e-6
"""An answer that misses by no more than this is exact, m and rad."""
FLAW_GAIN = 10
"""A flaw in the axes makes a branch miss by at most this many times as much."""
SLIDE_COST = 1e-4
"""The miss that a radian's slide must save, so that a slide stops as soon as it has arrived."""
FIRST_SAMPLES, LATER_SAMPLES, ZOOMS = 16, 4, 11
"""On each side, in the search along a continuum. The last are 5e-8 rad apart."""
CLOSE = 0.1
"""A descent from the wish's own values is tried if they miss by less than this."""
STEPS = 60


class Branches(NamedTuple):
    """Each is (branches, targets, ...)."""

    q: Floats
    """Inside the limits, at the turn nearest the wish's."""
    misses: Floats
    swivels: Floats
    free: Flags
    """Which joints took the wish's own value, as those do that a singularity leaves free."""


def branches_of(form: Form, wish: Wish) -> Branches:
    values = form.branches(wish)
    q = form.linkage.fitted(values, wish.near)
    misses = form.linkage.misses(q, wish.targets)
    return Branches(q, misses, np.zeros_like(misses), values == wish.near)


def slide(form: Form, wish: Wish, found: Branches, wanted: Flags) -> None:
    """Where a branch that misses is one of a continuum, take the nearest member that does not."""
    excess = HIT + FLAW_GAIN * form.flaw
    branches, rows = np.nonzero(wanted & (found.misses > excess) & (found.free.any(axis=-1) | form.swivels))
    if not len(rows):
        return
    own = wish.rows(rows)
    joints: list[int | None] = [*np.flatnonzero(found.free[branches, rows].any(axis=0))[::-1].tolist()]
    for joint in joints + [None] * form.swivels:
        is_free = joint is None or found.free[branches, rows, joint]
        if len(chosen := np.flatnonzero(is_free & (found.misses[branches, rows] > excess))):
            near, at = wish.near[rows[chosen]], (branches[chosen], rows[chosen])
            shifts, found.q[at], found.misses[at] = _searched(form, own.rows(chosen), near, at[0], joint)
            _freedom(own, joint)[chosen] += shifts
    found.swivels[branches, rows] = own.swivels


def polish(form: Form, wish: Wish, found: Branches) -> None:
    """Take out what the flaw in the axes has left."""
    _descend(form.linkage, wish, found, found.misses < HIT + 2 * FLAW_GAIN * form.flaw)


def with_descent_from_near(linkage: Linkage, wish: Wish, found: Branches) -> Branches:
    """One more branch. By a singularity, a flaw can put those of the family far from the true ones."""
    q = wish.near[None].copy()
    misses = linkage.misses(q, wish.targets)
    extra = Branches(q, misses, np.zeros_like(misses), np.zeros_like(q, bool))
    _descend(linkage, wish, extra, misses < CLOSE)
    return Branches._make(np.concatenate(pair) for pair in zip(found, extra, strict=True))


def approach(linkage: Linkage, wish: Wish, found: Branches) -> None:
    """Where no branch arrives, bring each as near as it goes, by the measure of the iterative methods."""
    _descend(linkage, wish, found, found.misses.min(axis=0) > HIT, TURN_WEIGHT * linkage.reach)


def _descend(linkage: Linkage, wish: Wish, found: Branches, wanted: Flags, lever: float = 1.0) -> None:
    """Levenberg–Marquardt steps inside the limits, with a radian's miss counted as `lever` metres."""
    branches, rows = np.nonzero(wanted & (found.misses > HIT / 2))
    if not len(rows):
        return
    weights = np.repeat([1, lever * is_pose(wish.targets)], 3)
    errors = weights * linkage.residuals(found.q[branches, rows], wish.targets[rows])
    caution = np.full(len(rows), 0.1)
    for _ in range(STEPS):
        q, misses = found.q[branches, rows], lengths(errors)
        steps = _step(linkage, q, weights[:, None] * linkage.jacobian(q), errors, caution * misses + 1e-14)
        tried = linkage.fitted(q + steps, wish.near[rows])
        new_errors = weights * linkage.residuals(tried, wish.targets[rows])
        left = lengths(new_errors)
        is_better = left < misses
        found.q[branches, rows] = np.where(is_better[:, None], tried, q)
        found.misses[branches, rows] = np.minimum(left, misses)
        goes_on = (left > 1e-4 * HIT) & (lengths(steps) > 1e-9) & (np.abs(left - misses) > 1e-8 * misses)
        if not goes_on.any():
            break
        errors = np.where(is_better[:, None], new_errors, errors)[goes_on]
        caution = (caution * np.where(is_better, 0.3, 5))[goes_on]
        branches, rows = branches[goes_on], rows[goes_on]


def _step(linkage: Linkage, q: Floats, jacobians: Floats, errors: Floats, damping: Floats) -> Floats:
    """A joint that pushes on its limit is left out, unless it can get there the other way round."""
    (least, most), pulls = linkage.limits.T, dots(jacobians.swapaxes(1, 2), errors[:, None])
    can_move = np.where(pulls > 0, q < most, q > least) | (~linkage.in_ball & (most - least >= math.tau))
    jacobians = jacobians * can_move[:, None]
    stiffness = jacobians.swapaxes(1, 2) @ jacobians + damping[:, None, None] * np.eye(q.shape[1])
    return np.linalg.solve(stiffness, (pulls * can_move)[..., None])[..., 0]


def _searched(
    form: Form, wish: Wish, near: Floats, branches: Ints, joint: int | None
) -> tuple[Floats, Floats, Floats]:
    """The best shift of one freedom, with its q and its miss: a scan of the circle, then ever closer ones."""
    shifts, q, misses = np.zeros(len(near)), np.empty_like(near), np.empty(len(near))
    rows, width = np.arange(len(near)), math.pi
    for samples in [FIRST_SAMPLES] + [LATER_SAMPLES] * ZOOMS:
        tried = shifts[rows, None] + np.linspace(-width, width, 2 * samples + 1)
        each = np.repeat(rows, tried.shape[1])
        shifted = wish.rows(each)
        _freedom(shifted, joint)[:] += tried.ravel()
        values = form.branches(shifted)[branches[each], np.arange(len(each))]
        trials = form.linkage.fitted(values, near[each])
        left = form.linkage.misses(trials, shifted.targets).reshape(tried.shape)
        best = (np.maximum(left, FLAW_GAIN * form.flaw) + SLIDE_COST * np.abs(tried)).argmin(axis=1)
        at = np.arange(len(rows)), best
        shifts[rows], q[rows], misses[rows] = tried[at], trials.reshape(*tried.shape, -1)[at], left[at]
        is_flat = (best == samples) & (np.ptp(left[:, samples - 1 : samples + 2], axis=1) < 1e-3 * HIT)
        if not len(rows := rows[~is_flat]):
            break
        width /= samples
    return shifts, q, misses


def _freedom(wish: Wish, joint: int | None) -> Floats:
    """A view of one joint's wished values, or with None of the swivels."""
    return wish.swivels if joint is None else wish.near[:, joint]
