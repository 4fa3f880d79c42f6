"""Running a simulation into a video."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.errors import SceneError, SimulationError
from taichi_phys.files import PathLike, as_path
from taichi_phys.interrupts import interrupts_deferred
from taichi_phys.output.writers import open_writer
from taichi_phys.render import renderers
from taichi_phys.render.drawlist import Model, Snapshot
from taichi_phys.render.framing import Framing
from taichi_phys.simulation.simulation import Simulation

LARGEST_SIDE = 8192
ROUNDING = 1e-6
"""Of a frame: a time this close to a frame's end is that frame's end."""


@dataclass(frozen=True)
class Recording:
    path: Path
    """For PNG frames, the pattern of their names."""
    frames: int
    fps: float


def record(
    sim: Simulation,
    path: PathLike,
    seconds: float,
    fps: float = 30,
    size: ArrayLike = (1280, 720),
    renderer: str = "auto",
) -> Recording:
    """Advance by `seconds`, and write what happens as .mp4, .webm, .gif or numbered .png files.

    Frame k shows the time k / fps, interpolated where that falls inside a step. `renderer` is 'ggui',
    'raster', or 'auto' for GGUI where Vulkan works. A failure leaves an existing file as it was, and
    Ctrl-C leaves the frames so far.
    """
    checks.checked("record", "sim", sim, checks.instance_of(Simulation, "a Simulation"))
    with Film([path], seconds, fps, size, renderer) as film:
        film.shoot(sim)
    return film.recordings[0]


class Film(contextlib.ExitStack):
    """Outputs that are checked and open, waiting for a simulation."""

    def __init__(
        self, paths: Sequence[PathLike], seconds: float, fps: float, size: ArrayLike, renderer: str
    ) -> None:
        super().__init__()
        self.seconds = checks.checked("record", "seconds", seconds, checks.positive)
        self.fps = checks.checked("record", "fps", fps, checks.positive)
        width, height = checks.checked(
            "record", "size", size, checks.several(2, checks.whole(2, LARGEST_SIDE))
        )
        self._size = width, height
        self._renderer = checks.checked("record", "renderer", renderer, checks.one_of(*renderers.NAMES))
        renderers.require(self._renderer)
        self.frames = max(round(self.seconds * self.fps), 1)
        self.recordings: list[Recording] = []
        """What was written, once `shoot` has returned or been interrupted."""
        files = [as_path(path) for path in paths]
        if len({os.path.realpath(file) for file in files}) < len(files):
            raise SceneError("The same output is named twice. Drop one.")
        self._writers = []
        with contextlib.ExitStack() as opened:
            for file in files:
                self._writers.append(open_writer(file, self.fps, self._size))
                opened.callback(self._writers[-1].discard)
            self.push(opened.pop_all())

    def shoot(self, sim: Simulation, on_frame: Callable[[], object] = lambda: None) -> None:
        model = Model(sim._world)
        framing = Framing(sim._world, model, aspect=self._size[0] / self._size[1])
        renderer = renderers.open_renderer(self._renderer, sim.backend, *self._size)
        self.callback(renderer.close)
        written = 0
        try:
            for snapshot in _snapshots(sim, model, self.frames, self.fps, self.seconds):
                with interrupts_deferred(), _reporting_disk_errors():
                    frame = renderer.draw(model.posed(snapshot), framing.view(snapshot))
                    for writer in self._writers:
                        writer.write(frame)
                    written += 1
                on_frame()
        except KeyboardInterrupt:
            if written:
                self._finish(written, interrupted=True)
            raise
        self._finish(written, interrupted=False)

    def _finish(self, frames: int, interrupted: bool) -> None:
        with interrupts_deferred(), _reporting_disk_errors():
            for writer in self._writers:  # all of them first, so that if one fails, none is replaced
                writer.seal()
            for writer in self._writers:
                self.recordings.append(Recording(writer.publish(interrupted), frames, self.fps))


def _snapshots(sim: Simulation, model: Model, frames: int, fps: float, seconds: float) -> Iterator[Snapshot]:
    """The state at each video frame's time. Afterwards the simulation runs on to `seconds`."""
    dt, stepped = sim.solver.dt, 0
    earlier = latest = model.note(Snapshot.of(sim._world))
    for frame in range(frames):
        due = frame / fps / dt
        if (ahead := math.ceil(due - ROUNDING) - stepped) > 0:
            # Reading the state is dear, so it is skipped where neither a frame nor a trail needs it.
            needed = ahead if model.trails else 1 if stepped + ahead - due < ROUNDING else min(ahead, 2)
            sim.step(ahead - needed)
            for _ in range(needed):
                sim.step()
                earlier, latest = latest, model.note(Snapshot.of(sim._world))
            stepped += ahead
        yield latest if stepped - due < ROUNDING else latest.towards(earlier, stepped - due)
    sim.step(max(round(seconds / dt) - stepped, 0))


@contextlib.contextmanager
def _reporting_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SimulationError(
            f"Cannot write the output: {error}. Check the folder and its free space."
        ) from None
