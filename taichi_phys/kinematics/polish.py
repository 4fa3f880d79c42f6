"""Newton's method in f64, for answers that fall short of a tolerance only because kernels work in f32."""

import numpy as np

from taichi_phys.arrays import Floats, lengths
from taichi_phys.kinematics.chain import Chain
from taichi_phys.kinematics.units import TURN_WEIGHT
from taichi_phys.scene.targets import positions_of

STEPS = 12
"""One or two are enough, but at full stretch each gains only a factor of four."""


def polished_errors(chain: Chain, values: Floats, targets: Floats, tolerances: Floats) -> Floats:
    """It changes those values in place. Tolerances and errors have a row for distances and one for angles."""
    errors = chain.errors(values, targets)
    if not np.count_nonzero(is_short := errors > tolerances):
        return errors
    rows = np.flatnonzero(is_short.any(axis=0))
    # A slide with no end takes the link beyond the reach, where f32 is coarser.
    extents = np.maximum(lengths(positions_of(targets[rows]) - chain.origin), chain.reach)
    blurs = chain.blur * np.array([extents, np.ones(len(rows))])
    if len(rows := rows[(errors[:, rows] <= np.maximum(tolerances, blurs)).all(axis=0)]):
        values[rows] = _polished(chain, values[rows], targets[rows])
        errors[:, rows] = chain.errors(values[rows], targets[rows])
    return errors


def _polished(chain: Chain, values: Floats, targets: Floats) -> Floats:
    """Each is kept at its best, and inside the limits."""
    weights = np.repeat([1 / chain.reach, TURN_WEIGHT * (targets.ndim == 3)], 3)
    best, least = values.copy(), np.full(len(values), np.inf)
    for _ in range(STEPS):
        errors = weights * chain.residuals(values, targets)
        sizes = lengths(errors)
        is_better = sizes < least
        best[is_better], least = values[is_better], np.minimum(least, sizes)
        if not (is_better & (sizes > 1e-15)).any():
            break
        jacobians = weights[:, None] * chain.tree.jacobian(values, len(chain.tree.kinds) - 1) * chain.units
        wished = values + _steps(jacobians, errors) * chain.units
        is_free = (chain.low <= wished) & (wished <= chain.high)
        values = (values + _steps(jacobians * is_free[:, None], errors) * chain.units).clip(
            chain.low, chain.high
        )
    return best


def _steps(jacobians: Floats, errors: Floats) -> Floats:
    damping = (0.01 * lengths(errors) + 1e-13)[:, None, None] * np.eye(6)
    pulls = np.linalg.solve(jacobians @ jacobians.swapaxes(1, 2) + damping, errors[..., None])
    return (jacobians * pulls).sum(axis=1)
