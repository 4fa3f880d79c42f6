"""The frame that each link of a rod carries, and the strains between them. NumPy only.

A frame is a quaternion whose Z axis runs along its link. A joint has the index of the link after it. Its
curvature is the rotation vector from one frame to the next: X and Y bend, and Z twists. Neighbouring
quaternions keep like signs, so that a joint can turn by more than half a turn.
"""

import math

import numpy as np
from scipy.linalg import solveh_banded
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, Ints, dots, lengths, perpendicular, unit
from taichi_phys.particles.strand import Strand

POISSON_RATIO = 0.3

BENT = 0.02
"""The sine of the least angle at which three pins in a row make a plane."""


class RodFrames:
    def __init__(self, strand: Strand) -> None:
        self._strand, rope = strand, strand.rope
        self._rest_frames = transported(strand.at_ease)
        self.rest_curvatures = curvatures(self._rest_frames)
        self.clamped = clamped = rope._clamped_links
        self.twisted = np.zeros_like(clamped)
        """The links of the clamp that `twist` turns."""
        if rope.twist:
            clamp_numbers = np.cumsum(clamped & ~np.r_[False, clamped[:-1]])
            self.twisted = clamped & (clamp_numbers == clamp_numbers[-1])

        # A clamped link does not bend, so the joint at its end stands for only half a link.
        free = strand.lengths * ~clamped
        spans = (np.r_[0, free[:-1]] + free) / 2
        spans = np.where(spans > 0, spans, strand.lengths)
        assert rope.youngs_modulus is not None
        stretching = rope.youngs_modulus * math.pi * rope.radius**2
        bending = stretching * rope.radius**2 / 4
        twisting = bending / (1 + (POISSON_RATIO if rope.poisson_ratio is None else rope.poisson_ratio))
        self.compliances = np.column_stack(
            [spans / bending, spans / bending, spans / twisting, strand.lengths / stretching]
        )
        """To each link's four strains: its joint's curvature less that at rest, and its stretch in m."""

    def guides(self) -> tuple[Ints, Floats]:
        """Where a clamp is bent, its pins say how it is rolled.

        For each link: the neighbouring link that does so, as −1 or 1, or else 0; and that link's direction in
        this one's frame.
        """
        strand, count = self._strand, len(self.clamped)
        at_ease, at_start = (unit(np.diff(points, axis=0)) for points in (strand.at_ease, strand.rest))
        sines = np.minimum(*(lengths(np.cross(each[:-1], each[1:])) for each in (at_ease, at_start)))
        is_corner = self.clamped[:-1] & self.clamped[1:] & ~self.twisted[1:] & (sines > BENT)
        sides = np.where(np.r_[is_corner, False], 1, -1 * np.r_[False, is_corner])
        return sides, Rotation.from_quat(self._rest_frames).inv().apply(at_ease[np.arange(count) + sides])

    def fitted(self, positions: Floats, twist: float) -> tuple[Floats, Floats]:
        """The frames that strain it least at these positions, then wound up by `twist`; and the strains."""
        frames, strand = transported(positions), self._strand
        rolls = self._easiest_rolls(curvatures(frames))
        if self.twisted.any():
            first, others = int(self.twisted.argmax()), np.flatnonzero(self.clamped & ~self.twisted)
            give = np.cumsum(self.compliances[:, 2])
            rolls += twist * (np.interp(give, give[[others[-1], first]], (0, 1)) if len(others) else 1)
        frames = _product(
            frames, np.column_stack([0 * rolls, 0 * rolls, np.sin(rolls / 2), np.cos(rolls / 2)])
        )
        stretches = lengths(np.diff(positions, axis=0)) - strand.lengths
        return frames, np.column_stack([curvatures(frames) - self.rest_curvatures, stretches])

    def energy(self, strains: Floats) -> float:
        return float((np.square(strains, dtype=float) / self.compliances).sum() / 2)

    def _easiest_rolls(self, bends: Floats) -> Floats:
        """Least squares: each joint would line its bend up with that at rest, and would not be twisted."""
        turns = (bends[1:, :2] @ (1, 1j)) * (self.rest_curvatures[1:, :2] @ (1, -1j))
        matters = np.abs(turns) > 1e-9
        if not matters.any():
            return np.zeros(len(bends))
        wanted = np.zeros(len(turns))
        wanted[matters] = np.unwrap(np.angle(turns[matters]))
        lining, twisting = np.abs(turns) / self.compliances[1:, 0] / 2, 1 / self.compliances[1:, 2]

        def on_links(of_joints: Floats) -> Floats:
            return np.r_[0, of_joints] + np.r_[of_joints, 0]

        bands = [np.r_[0, -twisting], on_links(lining + twisting)]
        return np.asarray(solveh_banded(bands, on_links(lining * wanted)))


def transported(points: Floats) -> Floats:
    """Frames along a polyline with no twist between them (Bishop 1975)."""
    tangents = unit(np.diff(points, axis=0))
    tangents[~tangents.any(axis=1)] = 0, 0, 1
    before = np.r_[[(0, 0, 1)], tangents[:-1]]
    halfway = before + tangents
    is_reversed = lengths(halfway) < 1e-6
    halfway[is_reversed] = perpendicular(before[is_reversed])
    frames = np.column_stack([np.cross(before, unit(halfway)), dots(before, unit(halfway))])
    for doubling in range(len(frames).bit_length()):  # the running product of those turns
        frames[2**doubling :] = _product(frames[2**doubling :], frames[: -(2**doubling)])
    return frames


def curvatures(frames: Floats) -> Floats:
    """The first link has no joint, and gets zeros."""
    turns = _product(frames[:-1] * (-1, -1, -1, 1), frames[1:])
    angles = 2 * np.arctan2(lengths(turns[:, :3]), turns[:, 3])
    return np.concatenate([np.zeros((1, 3)), unit(turns[:, :3]) * angles[:, None]])


def _product(a: Floats, b: Floats) -> Floats:
    """Unlike SciPy's, it promises to keep the sign."""
    vectors = a[:, 3:] * b[:, :3] + b[:, 3:] * a[:, :3] + np.cross(a[:, :3], b[:, :3])
    return np.column_stack([vectors, a[:, 3] * b[:, 3] - dots(a[:, :3], b[:, :3])])
