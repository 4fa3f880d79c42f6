"""taichi-phys run."""

import contextlib
import hashlib
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from taichi_phys.errors import SceneError, SimulationError, count_of
from taichi_phys.files import as_path, read_bytes
from taichi_phys.inputs import scene_files

if TYPE_CHECKING:
    from taichi_phys.scene.scene import Scene


def run(
    name: str,
    outputs: list[Path],
    settings: list[str],
    seconds: float,
    fps: float,
    size: str,
    backend: str,
    renderer: str,
    checkpoint_every: float | None,
    resume: bool,
    profile: bool,
) -> None:
    sides = sides_of(size)
    path = scene_files.find(name)
    scene = scene_files.build(path, settings)

    from taichi_phys.cli.profile import profiled
    from taichi_phys.output.journal import Journal
    from taichi_phys.output.record import Film
    from taichi_phys.simulation.simulation import Simulation

    started, outputs = time.perf_counter(), outputs or [Path(f"{path.stem}.mp4")]
    with Film(outputs, seconds, fps, sides, renderer) as film:
        journal = None
        if resume or checkpoint_every is not None:
            terms = {"--seconds": seconds, "--fps": fps, "--set": sorted(settings), **_source_of(scene, path)}
            journal = Journal(as_path(outputs[0]), checkpoint_every, resume, terms)
        try:
            with (
                scene_files.blaming(path, SimulationError),
                Simulation(scene, backend) as sim,
                journal or contextlib.nullcontext(),
                profiled(sim, film.frames, started) if profile else contextlib.nullcontext(),
                _progress(path.stem, film.frames) as advance,
            ):
                film.shoot(sim, advance, journal)
                took = time.perf_counter() - started
            print(
                f"{seconds:g} s in {count_of(film.frames, 'frame')} took {took:.1f} s "
                f"on {sim.backend}, with {count_of(sim.solver.substeps or 0, 'substep')} a step.",
                file=sys.stderr,
            )
        finally:
            for output in film.published:
                print(output)


def _source_of(scene: "Scene", path: Path) -> dict[str, object]:
    """A checkpoint knows a Force's function only by its name, so the file that has one must not change."""
    from taichi_phys.scene.forces import Force

    if not any(isinstance(item, Force) for item in scene.objects):
        return {}
    return {"the scene file's digest": hashlib.sha256(read_bytes(path)).hexdigest()[:16]}


def sides_of(size: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"(\d+)\s*[x×,]\s*(\d+)", size.lower())):
        raise SceneError(f"--size needs WIDTHxHEIGHT, such as 1280x720, not {size!r}.")
    return int(sides[1]), int(sides[2])


@contextlib.contextmanager
def _progress(title: str, frames: int) -> Iterator[Callable[[], None]]:
    """A bar on a terminal; in a log, a line for each tenth."""
    console = Console(stderr=True)
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns, console=console, auto_refresh=False, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        task, done = bar.add_task(title, total=frames), 0

        def advance() -> None:
            nonlocal done
            done += 1
            bar.update(task, completed=done, refresh=True)
            if not console.is_terminal and 10 * done // frames > 10 * (done - 1) // frames:
                print(f"{title}: frame {done}/{frames} ({done / frames:.0%})", file=sys.stderr, flush=True)

        yield advance
