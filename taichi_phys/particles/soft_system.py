"""All the soft bodies in a world, on the device."""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Array, Floats
from taichi_phys.motion.points import Points
from taichi_phys.particles.pacing import Pacing
from taichi_phys.particles.point_set import Material
from taichi_phys.particles.soft_solid import SoftSolid
from taichi_phys.particles.soft_sweep import TetSweep
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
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
        self._solids = [solid for _, solid in parts]
        self._sweep = TetSweep(memory, parts, points, plan.pace)

    def record_frame_start(self, recorder: Recorder) -> None:
        self._sweep.record_frame_start(recorder)

    def record_pass(self, recorder: Recorder, first: bool, last: bool) -> None:
        self._sweep.record_pass(recorder, last)

    @property
    def changing(self) -> list[Buffer]:
        return self._sweep.changing

    def reset(self) -> None:
        for part, solid in enumerate(self._solids):
            self.calm(part, solid.start_positions())

    def calm(self, part: int, positions: Floats) -> None:
        self.write(self.read() | {f"soft{part}.tets": np.hstack(self._solids[part].tets.measured(positions))})

    def read(self) -> dict[str, Array]:
        ends = np.cumsum([len(solid.tets.corners) for solid in self._solids])
        return {
            f"soft{part}.tets": rows for part, rows in enumerate(np.split(self._sweep.read_tets(), ends[:-1]))
        }

    def write(self, state: dict[str, Array]) -> None:
        self._sweep.write_tets(
            np.concatenate([state[f"soft{part}.tets"] for part in range(len(self._solids))])
        )

    def energy(self, part: int, positions: Floats) -> float:
        return self._solids[part].tets.energy(positions)
