"""Soft bodies by XPBD: the seven rows of a tet's strain are solved together.

A tet's own axes are those in which Σ w·∇φ·∇φᵀ is diagonal. There the six rows of ε do not move each other,
and the volume's row is one Schur complement. A point that is made heavier only makes the step cautious.
"""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.motion.points import Points
from taichi_phys.motion.turns import rotation_of
from taichi_phys.particles import elasticity
from taichi_phys.particles.elasticity import Pace
from taichi_phys.particles.soft_balance import Balance
from taichi_phys.particles.soft_solid import SoftSolid
from taichi_phys.particles.soft_strain import ROWS, TRACKED, followed, swelling_of, symmetric_part, tensor
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.packs import Packs, array
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.sweep import Sweep, crowding
from taichi_phys.runtime.sweep_kernels import Constraint


def _solve(edges: Packs, weights: Packs, constants: Packs, state: Packs, is_last_pass: Packs) -> Packs:
    gradients, mobility, scale = constants[:9].reshape(3, 3), constants[9:12], constants[12]
    rows, held = constants[13:], state[TRACKED:]
    deformation = edges.T @ gradients
    quaternion = followed(state[:4], deformation)
    rotation = rotation_of(quaternion)
    along, across = symmetric_part(rotation.T @ deformation)
    swelling, by_along, by_across, crushed = swelling_of(along, across, state[4])
    error = elasticity.residual(array(*(along - 1), *across, swelling), rows, held)
    softness = elasticity.softness(rows)

    shearing = (mobility[[1, 2, 0]] + mobility[[2, 0, 1]]) * 0.5
    per_along, per_across = 1 / (mobility + softness[0:3]), 1 / (shearing + softness[3:6])
    tie_along, tie_across = by_along * mobility * per_along, by_across * shearing * per_across
    pressure = (tie_along @ error[0:3] + 2 * (tie_across @ error[3:6]) - error[6]) / (
        tie_along @ (by_along * softness[0:3]) + 2 * (tie_across @ (by_across * softness[3:6])) + softness[6]
    )
    pull = -error[0:3] * per_along - pressure * tie_along
    shear = -error[3:6] * per_across - pressure * tie_across

    stress = tensor(scale * (pull + pressure * by_along), scale * (shear + pressure * by_across))
    moves = gradients @ (stress @ rotation.T)
    held = elasticity.renewed(array(*pull, *shear, pressure), rows, held, is_last_pass)
    return array(-moves.sum(axis=0), *moves), array(*quaternion, crushed, *held)


CONSTRAINT = Constraint(
    "tets",
    _solve,
    points=4,
    constants=13 + ROWS * elasticity.ROW_CONSTANTS,
    state=TRACKED + ROWS * elasticity.ROW_STATE,
    nanoseconds=40,
)


class TetSweep:
    """The bodies that are soft enough for their substep."""

    def __init__(
        self, memory: Memory, parts: Sequence[tuple[slice, SoftSolid]], points: Points, pace: Pace
    ) -> None:
        self._points, self._step, positions = points, pace.step, np.zeros((points.count + 1, 3))
        self._balance = Balance(memory, parts, points)
        for span, solid in parts:
            positions[span] = solid.start_positions()
        corners = np.concatenate([solid.tets.corners + span.start for span, solid in parts])
        constants = np.concatenate([_constants(solid, pace) for _, solid in parts])
        self._sweep = Sweep(memory, CONSTRAINT, corners, constants, points.movable, positions, pace.jacobi)

    @property
    def changing(self) -> list[Buffer]:
        return [self._sweep.state]

    def read_tets(self) -> Floats:
        """What each one tracks, and the strain that its damper goes on from."""
        return self._sweep.read_state()[:, : TRACKED + ROWS]

    def write_tets(self, state: Floats) -> None:
        self._sweep.write_state(np.pad(state, ((0, 0), (0, ROWS))))

    def record_frame_start(self, recorder: Recorder) -> None:
        self._sweep.record_spans(recorder, self._points.anchors)

    def record_pass(self, recorder: Recorder, last: bool) -> None:
        self._balance.record_copy(recorder)
        self._sweep.record_pass(recorder, self._points.offsets, last)
        self._balance.record(recorder, self._step)


def _constants(solid: SoftSolid, pace: Pace) -> Floats:
    tets, (mobilities, axes) = solid.tets, solid.principal
    shares = crowding(tets.corners, solid.inverse_masses > 0, pace.jacobi)[:, None]
    along = shares * mobilities
    total = along.sum(axis=1, keepdims=True)
    # The lag is in series with the shear and the volume together. Taken off the first, it must be taken
    # off the second this many times for their sum to come out right.
    volume = total * (1 + 4 / 3 * tets.shear_modulus / (tets.lame_modulus or np.inf))
    unit = np.where(total > 0, total / 3, 1.0)
    damping = np.full_like(unit, solid.body.damping)
    rows = elasticity.rows(
        tets.stiffness, damping, np.hstack([along, (total - along) / 2, volume]), unit, pace
    )
    return np.hstack(
        [(tets.gradients[:, 1:] @ axes).reshape(-1, 9), along / unit, shares / unit, rows.constants]
    )
