"""Running a simulation into videos and exports."""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Pixels
from taichi_phys.errors import SceneError
from taichi_phys.files import PathLike, as_path
from taichi_phys.interrupts import interrupts_deferred
from taichi_phys.output.exports import EXPORTERS
from taichi_phys.output.exports.cast import Cast
from taichi_phys.output.exports.exporter import Exporter
from taichi_phys.output.journal import Journal
from taichi_phys.output.moments import Source, moments
from taichi_phys.output.recording import Recording
from taichi_phys.output.targets import Target, reporting_disk_errors
from taichi_phys.output.writers import PICTURE_SUFFIXES, Writer, open_writer
from taichi_phys.render import renderers
from taichi_phys.render.drawlist import Model, Snapshot
from taichi_phys.render.framing import Framing
from taichi_phys.runtime.profiling import START_UP, charged_to
from taichi_phys.simulation.simulation import Simulation

LARGEST_SIDE = 8192


def record(
    sim: Simulation,
    path: PathLike | Sequence[PathLike],
    seconds: float,
    fps: float = 30,
    size: ArrayLike = (1280, 720),
    renderer: str = "auto",
) -> Recording:
    """Advance by `seconds`, and write what happens to one path or several. The suffix picks the format.

    Pictures are .mp4, .webm, .gif or numbered .png files. For other tools there are .usd, .usda and .usdc;
    numbered .obj, .ply, .vtk and .vtu (or .pvd) files; trajectories in .npz; and energy and momentum in .csv.

    Frame k of each shows the time k / fps, interpolated where that falls inside a step. `renderer` is 'ggui',
    'raster', or 'auto' for GGUI where Vulkan works. A failure leaves existing files as they were, and
    Ctrl-C leaves the frames so far.
    """
    checks.checked("record", "sim", sim, checks.instance_of(Simulation, "a Simulation"))
    with Film(checks.one_or_several(path), seconds, fps, size, renderer) as film:
        film.shoot(sim)
    return Recording(tuple(film.published), film.frames, film.fps, Path.cwd())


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
        self.frames = max(round(self.seconds * self.fps), 1)
        self.published: list[Path] = []
        """What was written, once `shoot` has returned or been interrupted."""
        if not paths:
            raise SceneError("record: path is empty. Name at least one file.")
        with contextlib.ExitStack() as opened:
            self._targets: list[Target] = []
            for path in paths:
                self._targets.append(self._open(as_path(path)))
                opened.callback(self._targets[-1].discard)
            if len({os.path.realpath(target.claim) for target in self._targets}) < len(paths):
                raise SceneError("The same output is named twice. Drop one.")
            self._writers = [target for target in self._targets if isinstance(target, Writer)]
            self._exporters = [target for target in self._targets if isinstance(target, Exporter)]
            if self._writers:
                renderers.require(self._renderer)
            self.push(opened.pop_all())

    def shoot(
        self, sim: Simulation, on_frame: Callable[[], object] = lambda: None, journal: Journal | None = None
    ) -> None:
        """With a journal, `sim` must be at its start."""
        with charged_to(START_UP):
            model = Model(sim._world)
            if not (self._writers or journal):
                model.trails.clear()
            if self._exporters:
                self._begin_exports(Cast(sim._world, model, self.fps))
            draw = self._camera(sim, model) if self._writers else None
        if journal:
            source: Source = journal.open(sim, [target.staging.folder for target in self._targets])
        else:
            source = Source(sim, {name for exporter in self._exporters for name in exporter.readings})
        written = 0
        try:
            for moment in moments(source, model, self.frames, self.fps, self.seconds):
                with interrupts_deferred(), reporting_disk_errors():
                    if draw:
                        with charged_to("drawing" if written else START_UP):
                            picture = draw(moment.snapshot)
                        for writer in self._writers:
                            with charged_to(writer.stage):
                                writer.write(picture)
                    for exporter in self._exporters:
                        with charged_to(exporter.stage):
                            exporter.write(moment)
                    written += 1
                on_frame()
        except KeyboardInterrupt:
            if journal:
                journal.save()
            if written:
                self._finish(interrupted=True)
            raise
        self._finish(interrupted=False)

    def _open(self, path: Path) -> Target:
        if (suffix := path.suffix.lower()) in PICTURE_SUFFIXES:
            return open_writer(path, self.fps, self._size)
        if suffix in EXPORTERS:
            return EXPORTERS[suffix](path)
        raise SceneError(
            f"Cannot write '{path}': its suffix names no format. "
            f"Use {', '.join(PICTURE_SUFFIXES)} for pictures, or {', '.join(EXPORTERS)} for other tools."
        )

    def _begin_exports(self, cast: Cast) -> None:
        with reporting_disk_errors():
            for exporter in self._exporters:
                exporter.begin(cast)

    def _camera(self, sim: Simulation, model: Model) -> Callable[[Snapshot], Pixels]:
        framing = Framing(sim._world, model, aspect=self._size[0] / self._size[1])
        renderer = renderers.open_renderer(self._renderer, sim.backend, *self._size)
        self.callback(renderer.close)
        return lambda snapshot: renderer.draw(model.posed(snapshot), framing.view(snapshot))

    def _finish(self, interrupted: bool) -> None:
        with interrupts_deferred(), reporting_disk_errors():
            for target in self._targets:  # all of them first, so that if one fails, none is replaced
                with charged_to(target.stage):
                    target.seal()
            for target in self._targets:
                self.published.append(target.publish(interrupted))
