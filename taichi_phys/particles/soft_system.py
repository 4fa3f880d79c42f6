"""All the soft bodies in a world, on the device."""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Array, Floats
from taichi_phys.motion.points import Points
from taichi_phys.particles.pacing import Pacing
from taichi_phys.particles.point_set import Material
from taichi_phys.particles.soft_air import SoftAir
from taichi_phys.particles.soft_implicit import ImplicitStep, guesses_at
from taichi_phys.particles.soft_solid import SoftSolid
from taichi_phys.particles.soft_sweep import TetSweep
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.forces import acts_on, wind_in
from taichi_phys.scene.objects import SceneItem


class SoftSystem(Material):
    def __init__(
        self,
        memory: Memory,
        parts: Sequence[tuple[slice, SoftSolid]],
        points: Points,
        plan: Pacing,
        items: Sequence[SceneItem],
    ) -> None:
        self._solids, self._plan = [solid for _, solid in parts], plan
        self._soft = [index for index, solid in enumerate(self._solids) if solid.is_resolved(plan.pace)]
        self._stiff = [index for index in range(len(parts)) if index not in self._soft]
        soft, stiff = ([parts[index] for index in group] for group in (self._soft, self._stiff))
        self.sweep = TetSweep(memory, soft, points, plan.pace) if soft else None
        self.implicit = ImplicitStep(memory, stiff, points, plan.pace.step) if stiff else None
        groups = (self.sweep, self._soft), (self.implicit, self._stiff)
        self._solvers = [(solver, group) for solver, group in groups if solver]
        """Each with the indices of its bodies."""
        wind = wind_in(items)
        blown = [part for part in parts if wind and acts_on(wind, part[1].body)]
        self._air = SoftAir(memory, wind, blown, points) if wind and blown else None

    def head_for(self, time: float) -> None:
        if self._air:
            self._air.gusts.head_for(time - self._plan.frame / 2)

    def note_masses(self) -> None:
        if self.implicit:
            self.implicit.note_masses()

    def record_frame_start(self, recorder: Recorder) -> None:
        for solver, _ in self._solvers:
            solver.record_frame_start(recorder)
        if self._air:
            self._air.record_frame_start(recorder)

    def record_forces(self, recorder: Recorder, substep: int) -> None:
        if self._air:
            self._air.record_drag(recorder, self._plan.pace.step)

    def record_pass(self, recorder: Recorder, first: bool, last: bool) -> None:
        if self.sweep:
            self.sweep.record_pass(recorder, last)
        if self.implicit:
            self.implicit.record_pass(recorder, first)

    @property
    def changing(self) -> list[Buffer]:
        return [buffer for solver, _ in self._solvers for buffer in solver.changing]

    def reset(self) -> None:
        starts = [self.put_at(part, solid.start_positions()) for part, solid in enumerate(self._solids)]
        self.write({name: values for start in starts for name, values in start.items()})

    def calm(self, part: int, positions: Floats) -> None:
        self.write(self.read() | self.put_at(part, positions))

    def put_at(self, part: int, positions: Floats) -> dict[str, Array]:
        """The state of one that was put there."""
        solid = self._solids[part]
        tets = solid.tets.measured(positions, solid.principal[1] if part in self._soft else None)
        return {f"soft{part}.tets": tets, f"soft{part}.guesses": guesses_at(positions)}

    def read(self) -> dict[str, Array]:
        state: dict[str, Array] = {}
        for solver, group in self._solvers:
            counts = [len(self._solids[part].tets.corners) for part in group]
            state |= _shared_out("tets", solver.read_tets(), group, counts)
        if self.implicit:
            counts = [len(self._solids[part]) for part in self._stiff]
            state |= _shared_out("guesses", self.implicit.read_guesses(), self._stiff, counts)
        return state

    def write(self, state: dict[str, Array]) -> None:
        for solver, group in self._solvers:
            solver.write_tets(np.concatenate([state[f"soft{part}.tets"] for part in group]))
        if self.implicit:
            self.implicit.write_guesses(
                np.concatenate([state[f"soft{part}.guesses"] for part in self._stiff])
            )

    def energy(self, part: int, positions: Floats) -> float:
        """A stiff body's is of the strain that its last solve left, without the contacts' dents."""
        tets = self._solids[part].tets
        return tets.energy(
            self.read()[f"soft{part}.tets"] if part in self._stiff else tets.measured(positions)
        )


def _shared_out(field: str, rows: Floats, parts: list[int], counts: list[int]) -> dict[str, Array]:
    shares = np.split(rows, np.cumsum(counts[:-1], dtype=int))
    return {f"soft{part}.{field}": share for part, share in zip(parts, shares, strict=True)}
