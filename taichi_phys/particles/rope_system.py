"""All the ropes in a world, on the device."""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Array, Floats
from taichi_phys.motion.points import Points
from taichi_phys.particles.pacing import Pacing
from taichi_phys.particles.point_set import Material
from taichi_phys.particles.rope_links import Links
from taichi_phys.particles.rope_wind import RopeWind
from taichi_phys.particles.strand import Strand
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.forces import Wind, acts_on
from taichi_phys.scene.objects import SceneItem


class RopeSystem(Material):
    def __init__(
        self,
        memory: Memory,
        parts: Sequence[tuple[slice, Strand]],
        points: Points,
        plan: Pacing,
        items: Sequence[SceneItem],
    ) -> None:
        self._plan, self._links = plan, Links(memory, parts, points, plan.pace.step)
        wind = next((force for force in items if isinstance(force, Wind)), None)
        blown = [part for part in parts if wind and acts_on(wind, part[1].rope)]
        self._wind = RopeWind(memory, wind, blown, points) if wind and blown else None

    def head_for(self, time: float) -> None:
        if self._wind:
            self._wind.gusts.head_for(time - self._plan.frame / 2)

    def record_frame_start(self, recorder: Recorder) -> None:
        if self._wind:
            self._wind.record_frame_start(recorder)

    def record_forces(self, recorder: Recorder, substep: int) -> None:
        if self._wind:
            self._wind.record_drag(recorder, self._plan.pace.step)

    def record_pass(self, recorder: Recorder, first: bool, last: bool) -> None:
        self._links.record_pass(recorder, first)

    @property
    def changing(self) -> list[Buffer]:
        return [self._links.tensions]

    def reset(self) -> None:
        self._links.tensions.write(np.zeros(len(self._links.tensions)))

    def calm(self, part: int, positions: Floats) -> None:
        tensions = self._links.tensions.read()
        tensions[self._links.spans[part]] = 0
        self._links.tensions.write(tensions)

    def read(self) -> dict[str, Array]:
        tensions = self._links.tensions.read()
        return {f"rope{index}.tensions": tensions[span] for index, span in enumerate(self._links.spans)}

    def write(self, state: dict[str, Array]) -> None:
        tensions = self._links.tensions.read()
        for index, span in enumerate(self._links.spans):
            tensions[span] = state[f"rope{index}.tensions"]
        self._links.tensions.write(tensions)

    def energy(self, part: int, positions: Floats) -> float:
        return 0.0
