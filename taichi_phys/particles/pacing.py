"""Picks the substeps and iterations that the user left unset.

A sweep with the step h makes a row no stiffer than 1/(lag·h²) (see elasticity.py), and n iterations make
that n times more. Each material's needs are put as a rate, the least value of √n / h.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Floats
from taichi_phys.errors import warn
from taichi_phys.particles import elasticity
from taichi_phys.particles.elasticity import Pace
from taichi_phys.particles.elements import Elements
from taichi_phys.particles.sheet import Sheet
from taichi_phys.particles.tethers import SWING_LOAD
from taichi_phys.runtime.sweep import crowding
from taichi_phys.scene.forces import Wind
from taichi_phys.scene.scene import Solver

EXTRA_STRETCH = 0.002
"""The mean strain that the solver may add to cloth that swings by its own weight."""

EXTRA_IF_TEARING = 0.0002
"""The same for cloth that can tear, which gets no tethers, and is pulled far harder than by its weight."""

STANDARD_GRAVITY = 9.81
"""m/s². Cloth without weight still collides and is pulled, so no lesser load is assumed."""

RESOLVED = 4.0
"""A row has its true stiffness, within a few percent, when its compliance is this many times its lag."""

LEAST_RATE = 600.0
"""Substeps a second. Symplectic Euler is then 0.5% out after a third of a second of free fall."""

LEAST_HELD_RATE = 480.0
"""Updates a second of the held forces. Any fewer, and the cloth round a pin strains while it waits."""

SPAN_RATE = 120.0
"""Searches a second for cloth that touches. At half that, it creeps on slopes and catches on flat edges."""

MOST_RATE = 120_000.0
MOST_ITERATIONS = 64

TYPICAL = 0.8
"""The quantile of a mesh's elements that stands for them all, so that a few slivers do not set the pace."""


class Pacing(NamedTuple):
    frame: float
    substeps: int
    iterations: int
    jacobi: bool
    held_substeps: int
    """The forces of tethers and hinges are held for this many substeps."""

    @property
    def pace(self) -> Pace:
        return Pace(self.frame / self.substeps, self.iterations, self.jacobi)

    @property
    def spans(self) -> list[range]:
        """Runs of substeps, between which collisions are detected."""
        return cut(range(self.substeps), math.ceil(self.frame * SPAN_RATE - 1e-9))

    @property
    def held_pace(self) -> Pace:
        return Pace(self.held_substeps * self.pace.step, self.iterations, self.jacobi)


def cut(substeps: range, parts: int) -> list[range]:
    """Into runs of nearly one length, none of them empty."""
    ends = sorted({substeps.start + len(substeps) * part // parts for part in range(parts + 1)})
    return [range(start, end) for start, end in itertools.pairwise(ends)]


def choose(
    solver: Solver,
    loaded: Sequence[tuple[Sheet, float]],
    gravity: float,
    wind: Wind | None,
    least_rate: float,
) -> Pacing:
    """Each sheet comes with the mass that it may bear. All else wants `least_rate` substeps a second."""
    jacobi, sheets = solver.method == "jacobi", [sheet for sheet, _ in loaded]
    load = max(gravity, STANDARD_GRAVITY)
    gust = float(np.linalg.norm(np.asarray(wind.velocity, float))) * (1 + wind.turbulence) if wind else 0
    gale = wind.density * wind.drag * gust**2 / 2 if wind else 0
    for_bending = [_resolving_rate(sheet, sheet.hinges, jacobi) for sheet in sheets]
    needs = [
        max(
            _stretch_rate(sheet, load * (1 + borne / sheet.masses.sum()), gale, jacobi),
            rate if math.isfinite(rate) else 0,
        )
        for (sheet, borne), rate in zip(loaded, for_bending, strict=True)
    ]
    rate = min(max(needs, default=0), MOST_RATE)
    if solver.substeps is None:
        iterations = solver.iterations or 1
        substeps = math.ceil(solver.dt * max(rate / math.sqrt(iterations), least_rate, LEAST_RATE) - 1e-9)
        for sheet, need in zip(sheets, needs, strict=True):
            if need > MOST_RATE:
                wanted = math.ceil(solver.dt * need / math.sqrt(iterations))
                warn(
                    f"{checks.label(sheet.cloth)} needs {wanted:,} substeps to be as stiff as its fabric, "
                    f"and gets {substeps:,}. "
                    "Use a coarser mesh or a softer fabric, or set Solver(substeps=...)."
                )
    else:
        substeps = solver.substeps
        iterations = solver.iterations or int(np.clip((solver.dt * rate / substeps) ** 2, 1, MOST_ITERATIONS))
    bending_rate = max([LEAST_HELD_RATE, *for_bending])
    interval = max(int(substeps / (solver.dt * bending_rate) + 1e-9), 1)
    return Pacing(solver.dt, substeps, iterations, jacobi, min(interval, substeps))


def solver_compliance(sheet: Sheet, pace: Pace) -> float:
    """What infinitely stiff cloth yields under these sweeps, m/N."""
    return _compliance_per_step_squared(sheet, pace.jacobi) * pace.step**2 / pace.iterations


def _stretch_rate(sheet: Sheet, load: float, gale: float, jacobi: bool) -> float:
    """Enough to keep the extra stretch small, or to give the fabric its true stiffness if that is less.

    `load` is an acceleration, and `gale` the wind's pressure.
    """
    fabric = sheet.cloth.fabric
    pressure = SWING_LOAD * fabric.density * load + gale + sheet.cloth.pressure / 2
    mean_tension = pressure * sheet.surface.extent / 2
    extra = EXTRA_STRETCH if fabric.tear_strain is None else EXTRA_IF_TEARING
    bounding = math.sqrt(mean_tension * _compliance_per_step_squared(sheet, jacobi) / extra)
    return min(bounding, _resolving_rate(sheet, sheet.triangles, jacobi))


def _compliance_per_step_squared(sheet: Sheet, jacobi: bool) -> float:
    along_threads = _lags(sheet, sheet.triangles, jacobi)[:, :2].mean(axis=1)
    return _typical(sheet.surface.areas * along_threads)


def _resolving_rate(sheet: Sheet, elements: Elements, jacobi: bool) -> float:
    lags = _lags(sheet, elements, jacobi)
    stiffness = np.where(lags > 0, elements.stiffness, 0)
    return math.sqrt(RESOLVED * _typical((stiffness * lags).max(axis=1)))


def _lags(sheet: Sheet, elements: Elements, jacobi: bool) -> Floats:
    shares = crowding(elements.corners, sheet.inverse_masses > 0, jacobi)
    return (
        elasticity.lag_per_mobility(jacobi)
        * shares[:, None]
        * elements.mobility(sheet.surface.points, sheet.inverse_masses)
    )


def _typical(values: Floats) -> float:
    values = values[values > 0]
    return float(np.quantile(values, TYPICAL, method="lower")) if len(values) else 0.0


def rate_under_drag(linear: float, quadratic: float, speed: float, gravity: float) -> float:
    """Substeps a second that keep an explicit integrator stable: twice the rate at which drag acts."""
    return 2 * (linear + 2 * max(quadratic * speed, math.sqrt(quadratic * gravity)))
