"""Makes the reference run, and then scores and times settings against it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter

from taichi_phys.arrays import Floats
from taichi_phys.errors import SceneError, SimulationError, warn
from taichi_phys.scene.scene import Scene
from taichi_phys.studies.tuning.runs import Run, picked, run
from taichi_phys.studies.tuning.scoring import NUDGE, Errors, Yardstick
from taichi_phys.studies.tuning.settings import Setting, integrators_in
from taichi_phys.studies.tuning.trials import Trial

CONVERGED = 1 / 3
"""The share of the error in question that the reference's own may be."""

MOST_REFINEMENTS = 2
"""Doublings of the reference's substeps, after the two that it starts with."""

PROGRESS = 0.7
"""A doubling that leaves more of the error than this has met chaos or rounding, and is the last."""

ROUNDING = 1e-7
"""No error is known better than this in f32."""

ROUNDS = 3
"""Of timing, for the finalists."""

SLOWEST = 10
"""Times the reference's slowest frame. Far too few substeps can tangle cloth, which is slow to part."""


class Bench:
    def __init__(self, scene: Scene, frames: int, wanted: float, tell: Callable[[str], None]) -> None:
        """`wanted` is the error that the reference should be good enough to judge."""
        self._scene, self._frames, self._tell = scene, frames, tell
        self._runs: dict[Setting, Run] = {}
        self.trials: dict[Setting, Trial] = {}
        self.retimed: set[Setting] = set()
        self.own = self._own_setting()
        self.usual, twin = self._first_run()
        """What the scene would get with its counts unset; the reference is this with more substeps."""
        self._refine(twin, wanted)
        reference = self._runs[self.reference]
        self._slowest = SLOWEST * max(_without_spikes(reference.seconds).max(), 0.01)
        self._warnings = reference.warnings
        for message in self._warnings:
            warn(message)
        for setting, done in self._runs.items():
            self.trials[setting] = self._scored(setting, done)
        self._runs.clear()

    def trial(self, setting: Setting) -> Trial:
        if setting not in self.trials:
            try:
                done = run(setting.applied(self._scene), self._frames, slowest=self._slowest)
                self.trials[setting] = self._scored(setting, done)
            except (SceneError, SimulationError) as error:
                self.trials[setting] = self._failed(setting, str(error))
            self._tell(f"{setting}: {self.trials[setting]._outcome}")
        return self.trials[setting]

    def retime(self, settings: Sequence[Setting]) -> None:
        """In turns, so that a busy spell falls on all alike. Runs repeat, so each frame gets its median."""
        self._tell(f"timing {len(settings)} of them {ROUNDS} times more")
        scenes = [setting.applied(self._scene) for setting in settings]
        rounds = [[run(scene, self._frames, reads=False).seconds for scene in scenes] for _ in range(ROUNDS)]
        for setting, seconds in zip(settings, np.median(rounds, axis=0), strict=True):
            self.trials[setting] = replace(self.trials[setting], ms=1e3 * float(seconds.mean()))
        self.retimed.update(settings)

    def _own_setting(self) -> Setting:
        """Its counts are written out only if that changes nothing: kinds may each pick their iterations."""
        solver, integrators = picked(self._scene), integrators_in(self._scene)
        solver = solver if solver.iterations == 1 else self._scene.solver
        integrator = integrators.pop() if len(integrators) == 1 else None
        return Setting(solver.substeps, solver.iterations, solver.method, integrator)

    def _first_run(self) -> tuple[Setting, Run]:
        """And its twin. Springs may be too stiff for rk4, and a scene may diverge as it stands."""
        integrator = "rk4" if integrators_in(self._scene) else None
        try:
            return self._twins(integrator, 1)
        except SimulationError:
            return self._twins(self.own.integrator, 4)

    def _twins(self, integrator: str | None, factor: int) -> tuple[Setting, Run]:
        solver = picked(Setting(None, None, "gauss_seidel", integrator).applied(self._scene))
        substeps = max(factor * (solver.substeps or 1), math.ceil((self.own.substeps or 1) / 2))
        setting = Setting(substeps, solver.iterations, solver.method, integrator)
        self._run(setting)
        scene = setting.applied(self._scene)
        nudged = replace(scene.solver, dt=scene.solver.dt * (1 + NUDGE))
        return setting, run(replace(scene, solver=nudged), self._frames)

    def _refine(self, twin: Run, wanted: float) -> None:
        """What the last doubling changed stands for the reference's own error, as it is at first order."""
        substeps, gravity = self.usual.substeps or 1, np.asarray(self._scene.gravity, float)
        ladder = [self._runs[self.usual], self._run(self.usual.at(2 * substeps))]
        for doublings in range(2, 3 + MOST_REFINEMENTS):
            self.reference = self.usual.at(substeps * 2**doublings)
            ladder.append(self._run(self.reference))
            self._yardstick = Yardstick(ladder[-1].readings, gravity)
            self._early = self._yardstick.early(ladder[0].readings, twin.readings)
            coarser, self._doubts = (self._errors(each) for each in ladder[-3:-1])
            worst = max(self._doubts, key=self._doubts.__getitem__)
            if not CONVERGED * wanted < self._doubts[worst] < PROGRESS * coarser[worst]:
                break
        self.early_seconds = ladder[-1].readings[self._early - 1].time

    def _run(self, setting: Setting) -> Run:
        self._tell(f"{setting}: towards the reference")
        self._runs[setting] = run(setting.applied(self._scene), self._frames)
        return self._runs[setting]

    def _errors(self, done: Run) -> Errors:
        return self._yardstick.errors(done.readings, self._early)

    def _scored(self, setting: Setting, done: Run) -> Trial:
        if len(done.warnings) > len(self._warnings):
            news = [message for message in done.warnings if message not in self._warnings]
            return self._failed(setting, (news or done.warnings)[0])
        errors = {name: error + self._doubts[name] for name, error in self._errors(done).items()}
        errors["path"] = max(errors["path"], ROUNDING)
        ms = 1e3 * float(_without_spikes(done.seconds).mean())
        return Trial(setting.solver(self._scene.solver), setting.integrator, ms, errors)

    def _failed(self, setting: Setting, reason: str) -> Trial:
        return Trial(setting.solver(self._scene.solver), setting.integrator, failure=reason)


def _without_spikes(seconds: Floats) -> Floats:
    """A kernel that only contacts need is compiled in the frame where they first come."""
    return median_filter(seconds, size=5, mode="mirror")
