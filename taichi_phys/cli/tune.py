"""taichi-phys tune."""

import sys
from pathlib import Path

from taichi_phys.errors import SceneError, SimulationError, warn
from taichi_phys.inputs import scene_files
from taichi_phys.studies.tuning import plot


def tune(
    name: str,
    settings: list[str],
    budget_ms: float | None,
    tolerance: str | None,
    seconds: float | None,
    output: Path | None,
    backend: str,
) -> bool:
    """Returns whether the advice fits."""
    path, share = scene_files.find(name), None if tolerance is None else share_of(tolerance)
    if not output and plot.can_draw():
        output = Path(f"{path.stem}-tuning.png")
    if output:
        plot.require_drawable(output)
    scene = scene_files.build(path, settings)

    from taichi_phys.studies.tuning.study import checked_goal, study

    def tell(news: str) -> None:
        print(f"{path.stem}: {news}", file=sys.stderr, flush=True)

    with scene_files.blaming(path, SimulationError):
        tuning = study(scene, path.stem, checked_goal(share, budget_ms), seconds, backend, tell)
    print(tuning, flush=True)
    if output:
        tuning.plot(output)
    tell(f"the plot is in {output}" if output else "for a plot, run: pip install 'taichi-phys[plots]'")
    return tuning.fits


def share_of(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise SceneError(f"--tolerance needs a share, such as 1% or 0.01, not {text!r}.") from None
    if share >= 1 and not text.endswith("%"):
        warn(f"--tolerance {text} is {share:.0%}. For a percentage, write {text}%.")
    return share
