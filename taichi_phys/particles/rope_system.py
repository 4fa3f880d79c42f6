"""All the ropes in a world, on the device."""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Array, Floats
from taichi_phys.motion.points import Points
from taichi_phys.particles.pacing import Pacing
from taichi_phys.particles.point_set import Material
from taichi_phys.particles.rods import Rods
from taichi_phys.particles.rope_chain import Chains
from taichi_phys.particles.rope_links import LimpRopes
from taichi_phys.particles.rope_wind import RopeWind
from taichi_phys.particles.strand import Strand
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.forces import acts_on, wind_in
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.rope import twist_at


class RopeSystem(Material):
    def __init__(
        self,
        memory: Memory,
        parts: Sequence[tuple[slice, Strand]],
        points: Points,
        plan: Pacing,
        items: Sequence[SceneItem],
    ) -> None:
        self._plan, self._strands = plan, [strand for _, strand in parts]
        limp, stiff = (
            [p for p in parts if (p[1].rope.youngs_modulus is None) == is_limp] for is_limp in (True, False)
        )
        self._rods = Rods(memory, stiff, points, plan.pace.step) if stiff else None
        self._solvers: list[Chains] = [LimpRopes(memory, limp, points, plan.pace.step)] if limp else []
        self._solvers += filter(None, [self._rods])
        wind = wind_in(items)
        blown = [part for part in parts if wind and acts_on(wind, part[1].rope)]
        self._wind = RopeWind(memory, wind, blown, points) if wind and blown else None

    def head_for(self, time: float) -> None:
        if self._rods:
            self._rods.wind_up(time - self._plan.frame, time)
        if self._wind:
            self._wind.gusts.head_for(time - self._plan.frame / 2)

    def record_frame_start(self, recorder: Recorder) -> None:
        if self._wind:
            self._wind.record_frame_start(recorder)

    def record_forces(self, recorder: Recorder, substep: int) -> None:
        if self._wind:
            self._wind.record_drag(recorder, self._plan.pace.step)

    def record_pass(self, recorder: Recorder, first: bool, last: bool) -> None:
        for solver in self._solvers:
            solver.record_pass(recorder, first)

    @property
    def changing(self) -> list[Buffer]:
        return [solver.rows for solver in self._solvers]

    def reset(self) -> None:
        if rods := self._rods:
            rods.twists = {strand: twist_at(strand.rope, 0.0) for strand in rods.strands}
        for solver in self._solvers:
            solver.write(
                {strand: solver.still(strand, strand.start_positions()) for strand in solver.strands}
            )

    def calm(self, part: int, positions: Floats) -> None:
        strand = self._strands[part]
        solver = next(solver for solver in self._solvers if strand in solver.strands)
        solver.write({strand: solver.still(strand, positions)})

    def read(self) -> dict[str, Array]:
        states = {strand: state for solver in self._solvers for strand, state in solver.read().items()}
        for strand, twist in self._rods.twists.items() if self._rods else ():
            states[strand]["twist"] = np.array([twist])
        return {
            f"rope{index}.{name}": values
            for index, strand in enumerate(self._strands)
            for name, values in states[strand].items()
        }

    def write(self, state: dict[str, Array]) -> None:
        names = {strand: f"rope{index}" for index, strand in enumerate(self._strands)}
        for solver in self._solvers:
            solver.write(
                {s: {name: state[f"{names[s]}.{name}"] for name in solver.STATE} for s in solver.strands}
            )
        if rods := self._rods:
            rods.twists = {strand: float(state[f"{names[strand]}.twist"][0]) for strand in rods.strands}

    def energy(self, part: int, positions: Floats) -> float:
        """From the strains as they were solved. A contact's push since then would count for far too much."""
        rods, strand = self._rods, self._strands[part]
        return rods.energy(strand) if rods and strand in rods.strands else 0.0
