"""The panel's figures. They are dear, so they are taken seldom enough not to slow the scene."""

import contextlib
import time
from collections.abc import Iterator

from taichi_phys.runtime.interludes import working_time
from taichi_phys.runtime.profiling import profiling
from taichi_phys.simulation.measures import worst_penetration, worst_strain
from taichi_phys.simulation.simulation import Simulation

SHARE = 0.1
"""Of the time on the wall, at most."""


class Seldom:
    """Work that waits at least so many seconds for its next turn, and longer if it is slow."""

    def __init__(self, period: float) -> None:
        self._period, self._next = period, time.perf_counter()

    @property
    def is_due(self) -> bool:
        return time.perf_counter() >= self._next

    @contextlib.contextmanager
    def turn(self, usual: float = 0.0) -> Iterator[None]:
        """`usual` seconds of the block would have been spent anyway."""
        started = time.perf_counter()
        yield
        ended = time.perf_counter()
        self._next = ended + min(max(self._period, (ended - started - usual) / SHARE), 10 * self._period)


class Readings:
    def __init__(self, sim: Simulation) -> None:
        self.measures: dict[str, str] = {}
        self.stages: dict[str, float] = {}
        """ms of a recent step, the slowest first."""
        self.step_seconds = 0.0
        self._sim, self._measured = sim, -1
        self._measuring, self._profiling = Seldom(0.3), Seldom(1.0)

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        """Round a step. Now and then, its launches are timed one by one."""
        if self.step_seconds and self._profiling.is_due:
            with self._profiling.turn(usual=self.step_seconds), profiling() as spent:
                yield
            self.stages = {stage: nanoseconds / 1e6 for stage, nanoseconds in spent.most_common()}
            return
        started = working_time()
        yield
        took = working_time() - started
        is_first_fair = took < self.step_seconds / 4 or not self.step_seconds  # the first step compiles
        self.step_seconds += (took - self.step_seconds) * (1.0 if is_first_fair else 0.3)

    def refresh(self, version: int) -> None:
        """`version` changes with the state."""
        if version == self._measured or not self._measuring.is_due:
            return
        self._measured, world = version, self._sim._world
        with self._measuring.turn():
            energy, strain, depth = self._sim.energy(), worst_strain(world), worst_penetration(world)
        self.measures = {
            "energy": f"{energy.total:.5g} J",
            "  kinetic": f"{energy.kinetic:.5g} J",
            "worst strain": "-" if strain is None else f"{100 * strain:.2f} %",
            "worst penetration": f"{1000 * depth:.2f} mm",
        }
