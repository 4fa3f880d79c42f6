"""Stiff bodies by implicit Euler.

A pass moves the points from where they would fly to, x̃, to the least of ½·|x − x̃|²_M + h²·(elastic and
damping energy), by nonlinear conjugate gradients. The preconditioner is the inverse of that energy's matrix
at rest, turned with each point (Müller 2002). That is all but exact for a stiff body: two iterations do.
"""

import functools
from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Floats, Ints, reciprocal, split_precision
from taichi_phys.motion.points import Points
from taichi_phys.particles import soft_descent as descent
from taichi_phys.particles.soft_balance import Balance
from taichi_phys.particles.soft_preconditioner import STAGE, Preconditioner
from taichi_phys.particles.soft_solid import SoftSolid
from taichi_phys.particles.soft_stress import bend, stress
from taichi_phys.runtime.language import Compiled
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder, replay_of
from taichi_phys.runtime.scan import chunks

SOLVED = 0.05
"""Of the residual of the guess."""

NEAR = 1e-4
"""Of a body's size: the most that the next move may be expected to be, for it to be left out."""

SLIGHT = 1e-6
"""A move of this share of a body's size is lost in the rounding of its strain."""

OVERSHOT = 0.8
"""A move is halved if the force against it at its end is this share of that along it at its start."""

VIOLENT = 0.2
"""A step that changes a tet's deformation by this much is no guess for the next, which would fly apart."""

MOST_ITERATIONS = 100

STATE_COLUMNS = 0, 1, 2, 3, 11, 4, 5, 6, 8, 9, 10, 7
"""Where the columns of `Tets.measured` are among its `states`."""


class ImplicitStep:
    """The bodies that are too stiff for a sweep."""

    def __init__(
        self, memory: Memory, parts: Sequence[tuple[slice, SoftSolid]], points: Points, step: float
    ) -> None:
        self._points, self._step = points, step
        self._members = members = np.concatenate([np.arange(span.start, span.stop) for span, _ in parts])
        tets = np.concatenate([solid.tets.corners + span.start for span, solid in parts])
        volumes = np.concatenate([solid.tets.volumes for _, solid in parts])
        corners, nodes = _incidence(tets, volumes, members)
        self._corners, self._nodes, self._tets = map(memory.upload, (corners, nodes, tets))
        self._traits = memory.upload(np.concatenate([_traits(solid, step) for _, solid in parts]))
        self._shapes = memory.upload(np.concatenate([_shapes(solid, step) for _, solid in parts]))
        self._pasts, self._states, self._forces = (memory.zeros(rows * len(tets), 4) for rows in (2, 3, 4))
        self._residuals, self._memory = (memory.zeros(rows * len(members), 4) for rows in (2, 3))
        self._moves, self._totals = memory.zeros(points.count, 4), memory.zeros(3, 4)
        self._terms = memory.zeros(len(members) + len(tets), 4)
        self._sums = memory.zeros(chunks(len(self._terms)), 4)
        self._balance = Balance(memory, parts, points)
        self._preconditioner = Preconditioner(memory, parts, step)
        self._is_violent, self._was_violent = memory.zeros(1, dtype=int), False
        self._inverse_masses, self._is_prepared = self._read_inverse_masses(), False

    @property
    def changing(self) -> list[Buffer]:
        return [self._states, self._memory]

    def read_tets(self) -> Floats:
        """What each one tracks, and the strain that its damper goes on from."""
        return self._states.read().reshape(-1, 12)[:, STATE_COLUMNS]

    def write_tets(self, state: Floats) -> None:
        rows = np.zeros((len(state), 12))
        rows[:, STATE_COLUMNS] = state
        self._states.write(rows.reshape(-1, 4))

    def read_guesses(self) -> Floats:
        """For each point: an anchor, the last solution from there, and the stride that led to it."""
        return self._memory.read()[:, :3].reshape(-1, 9)

    def write_guesses(self, guesses: Floats) -> None:
        self._memory.write(np.pad(guesses.reshape(-1, 3), ((0, 0), (0, 1))))

    def note_masses(self) -> None:
        """The preconditioner is made anew if any of its own have changed."""
        before, self._inverse_masses = self._inverse_masses, self._read_inverse_masses()
        self._is_prepared &= np.array_equal(before[self._members], self._inverse_masses[self._members])

    def _read_inverse_masses(self) -> Floats:
        return self._points.offsets.read()[: self._points.count, 3].astype(float)

    def record_frame_start(self, recorder: Recorder) -> None:
        recorder.call(self._prepare)
        self._over_nodes(recorder, descent.rebase, self._points.anchors, self._memory)

    def record_pass(self, recorder: Recorder, first: bool) -> None:
        offsets, targets = self._points.offsets, self._balance.before
        self._over_nodes(recorder, descent.guess, offsets, targets, self._memory, self._moves, int(first))
        self._balance.record(recorder, self._step)
        self._record_residual(recorder, begins=first)
        recorder.call(self._solve)
        self._balance.record(recorder, self._step)
        self._over_nodes(recorder, descent.remember, offsets, self._is_violent, self._memory)

    def _solve(self) -> None:
        before, replay = float(self._totals.read()[descent.RESIDUAL, 0]), self._iteration
        goal, is_violent = SOLVED**2 * before, False
        for _ in range(MOST_ITERATIONS):
            replay.run()
            (squared, slope, first_slope, move), _, (curvature, fall, _, change) = (
                self._totals.read().tolist()
            )
            is_violent |= change * fall**2 > (VIOLENT * curvature) ** 2
            is_far = squared > goal or squared * move**2 > before * (NEAR / SLIGHT) ** 2
            if not (is_far and move > 1):
                break
            before = squared
            replay = self._retreat if slope < -OVERSHOT * first_slope else self._iteration
        if is_violent != self._was_violent:
            self._is_violent.write(np.array([is_violent]))
            self._was_violent = is_violent

    def _prepare(self) -> None:
        if not self._is_prepared:
            self._preconditioner.build(self._inverse_masses)
            self._iteration = replay_of(self._record_iteration)
            self._retreat = replay_of(functools.partial(self._record_move, retreats=True))
            self._is_prepared = True

    def _record_iteration(self, recorder: Recorder) -> None:
        vectors, terms = self._preconditioner.vectors, self._terms
        known = self._points.offsets, self._residuals, vectors
        self._preconditioner.record(recorder)
        self._over_nodes(recorder, descent.turn_back, self._states, *known, terms)
        self._record_total(recorder, descent.CHANGE, len(self._nodes))
        self._over_nodes(recorder, descent.aim, self._traits, *known, self._totals, self._moves, terms)
        tets = self._tets, self._shapes, self._states, self._moves, terms, len(self._nodes)
        recorder.add(STAGE, bend, *tets, nanoseconds=30 * len(self._tets))
        self._record_total(recorder, descent.LINE, len(terms))
        self._record_move(recorder, retreats=False)

    def _record_move(self, recorder: Recorder, retreats: bool) -> None:
        self._over_nodes(recorder, descent.advance, self._totals, self._moves, self._points.offsets, retreats)
        self._record_residual(recorder, begins=False)

    def _record_residual(self, recorder: Recorder, begins: bool) -> None:
        points, forces, work = self._points, self._forces, 45 * len(self._tets)
        tets = self._tets, self._shapes, points.anchors, points.offsets, self._states, self._pasts, forces
        recorder.add(STAGE, stress, *tets, len(self._tets), int(begins), nanoseconds=work)
        inputs = self._traits, self._corners, forces, self._states, points.offsets, self._balance.before
        outputs = self._residuals, self._preconditioner.vectors, self._terms
        recorder.add(STAGE, descent.gather, self._nodes, *inputs, self._moves, *outputs, nanoseconds=work / 5)
        self._record_total(recorder, descent.RESIDUAL, len(self._nodes))

    def _record_total(self, recorder: Recorder, row: int, count: int) -> None:
        buffers = self._terms, self._sums, self._totals
        recorder.add(STAGE, descent.add_up, *buffers, count, chunks(count), row, nanoseconds=count)

    def _over_nodes(self, recorder: Recorder, kernel: Compiled, *arguments: object) -> None:
        recorder.add(STAGE, kernel, self._nodes, *arguments, nanoseconds=5 * len(self._nodes))


def guesses_at(positions: Floats) -> Floats:
    """For points that were put there."""
    return np.hstack([*split_precision(positions), np.zeros_like(positions)])


def _incidence(tets: Ints, volumes: Floats, members: Ints) -> tuple[Ints, Ints]:
    """The tets' corners in the order of their points, the largest first; and the nodes."""
    corners = np.lexsort([-volumes.repeat(4), tets.ravel()])
    first, end = np.searchsorted(tets.ravel()[corners], [members, members + 1])
    return corners, np.column_stack([members, first, end, corners.take(first, mode="clip") // 4])


def _traits(solid: SoftSolid, step: float) -> Floats:
    tets = solid.tets
    stiffness = (
        (2 * tets.shear_modulus + tets.lame_modulus) * tets.volumes[:, None] * (tets.gradients**2).mean(2)
    )
    springs = np.bincount(tets.corners.ravel(), stiffness.ravel(), len(solid))
    ease = solid.mean_mass * reciprocal(solid.masses + step * (step + solid.body.damping) * springs)
    return np.column_stack(np.broadcast_arrays(1 / solid.mean_mass, ease, SLIGHT * solid.size, 0.0))


def _shapes(solid: SoftSolid, step: float) -> Floats:
    moduli = solid.tets.stiffness[:, (0, -1)] * step**2 / solid.mean_mass
    beside = np.column_stack([moduli, np.full(len(moduli), solid.body.damping / step)])
    return np.dstack([solid.tets.gradients[:, 1:], beside]).reshape(-1, 4)
