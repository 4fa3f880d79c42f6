"""Error against time, for someone who has not read the table."""

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Final

from taichi_phys.errors import SceneError
from taichi_phys.files import Staging, replacing
from taichi_phys.studies.tuning.trials import Trial, figure, percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from taichi_phys.studies.tuning.tuning import Tuning

SUFFIXES = ".png", ".svg", ".pdf"
INK, GOOD, BAD = "#222222", "#1a9850", "#d73027"
COLORS = "#1f63b5", "#e08214", "#8e5bb5", "#17a3b0", "#c2559c", "#8c6239", "#7f7f7f", "#a3a323"
SHAPES = "osD^vP"
POINTS: Final = "offset points"


def can_draw() -> bool:
    return importlib.util.find_spec("matplotlib") is not None


def require_drawable(path: Path) -> None:
    """It is called before a tuning too, so that a bad path wastes no run."""
    if path.suffix.lower() not in SUFFIXES:
        raise SceneError(f"Cannot write a plot to '{path}'. End its name with {', '.join(SUFFIXES)}.")
    if not can_draw():
        raise SceneError("A plot needs an extra. Run: pip install 'taichi-phys[plots]'")
    Staging(path).discard()


def draw(tuning: "Tuning", path: Path) -> None:
    require_drawable(path)
    with replacing(path) as file:
        figure_of(tuning).savefig(file, format=path.suffix[1:].lower())


def figure_of(tuning: "Tuning") -> "Figure":
    from matplotlib.figure import Figure

    page = Figure(figsize=(9, 5.4), dpi=100, layout="constrained")
    axes = page.subplots()
    axes.loglog()
    frontier = _points(tuning.frontier)
    axes.plot(*frontier, color="#ffd75e", linewidth=8, solid_capstyle="round", label="frontier")
    _draw_families(axes, tuning)
    _draw_limits(axes, tuning)
    axes.margins(0.2, 0.18)
    _draw_marks(axes, tuning)
    _label_axes(axes)
    title = f"The price of accuracy in {tuning._name or 'this scene'}"
    page.suptitle(title, x=0.01, ha="left", fontsize=13, fontweight="bold", parse_math=False)
    axes.set_title(
        "Each point is a run, and its number the substeps. Lower left is better.", loc="left", size=10
    )
    page.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return page


def _points(trials: list[Trial]) -> tuple[list[float], list[float]]:
    return [each.ms for each in trials], [100 * each.error for each in trials]


def _draw_families(axes: "Axes", tuning: "Tuning") -> None:
    families, ringed = tuning._families, (tuning.advice, tuning.current)
    has_sweeps = len({family[1:3] for family in families}) > 1
    for index, (family, trials) in enumerate(families.items()):
        color, shape = COLORS[index % len(COLORS)], SHAPES[index % len(SHAPES)]
        name = str(family) if has_sweeps else family.integrator or "as the scene has it"
        axes.plot(*_points(trials), marker=shape, markersize=5, color=color, linewidth=1, label=name)
        for trial, *place in zip(trials, *_points(trials), strict=True):
            count, gap = str(trial.solver.substeps or "auto"), 8 if trial in ringed else 4
            axes.annotate(count, (place[0], place[1]), (gap, gap), textcoords=POINTS, color=color, size=8)


def _draw_limits(axes: "Axes", tuning: "Tuning") -> None:
    goal = tuning._goal
    if goal.tolerance:
        level = 100 * goal.tolerance
        axes.axhline(level, color=INK, linestyle="--", linewidth=1, label=f"tolerance, {level:.3g}%")
    if budget := goal.budget_ms:
        axes.axvline(budget, color=INK, linestyle="-.", linewidth=1, label=f"budget, {budget:g} ms")


def _draw_marks(axes: "Axes", tuning: "Tuning") -> None:
    """Below and to the left of the frontier there is room. The lower of the two is labelled further down."""
    advice, current = tuning.advice, tuning.current
    name, color = ("advice", GOOD) if tuning.fits else ("nearest; nothing fits", BAD)
    marks = [(advice, f"{name}, and current" if advice is current else name, color)]
    marks += [(current, "current", INK)] * (advice is not current and not current.failure)
    marks.sort(key=lambda mark: -mark[0].error)
    for drop, (trial, name, color) in zip((12, 40), marks, strict=False):
        place = trial.ms, 100 * trial.error
        axes.plot(*place, "o", markersize=14, markerfacecolor="none", color=color, markeredgewidth=2)
        axes.annotate(
            f"{name}\n{figure(trial.ms)} ms, {percent(trial.error)}",
            place,
            (-28, -drop),
            textcoords=POINTS,
            ha="right",
            va="center",
            color=color,
            size=9,
            weight="bold",
            arrowprops={"arrowstyle": "-", "color": color, "shrinkB": 8},
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1},
        )


def _label_axes(axes: "Axes") -> None:
    """In plain numbers: at 1, 2 and 5 where there is room, and else at powers of ten."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    axes.set(xlabel="Time a frame, ms", ylabel="Error against the reference")
    for axis, unit in (axes.xaxis, ""), (axes.yaxis, "%"):
        least, greatest = axis.get_view_interval()
        steps = (
            [1] if greatest > 1000 * least else [1, 2, 5] if greatest > 10 * least else [1, 1.5, 2, 3, 5, 7]
        )
        axis.set_major_locator(LogLocator(subs=steps, numticks=20))
        axis.set_major_formatter(
            FuncFormatter(lambda value, _, unit=unit: f"{value:f}".rstrip("0").rstrip(".") + unit)
        )
        axis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
