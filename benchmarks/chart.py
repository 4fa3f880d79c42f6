"""A bar for each race that has a target."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from benchmarks.report import Row

MET, SHORT, FAILED = "#2f7fc1", "#e0a030", "#c8372d"


def draw(rows: list[Row], path: Path) -> None:
    bars = [(row, row.ratio, row.least_ratio) for row in reversed(rows) if row.ratio and row.least_ratio]
    figure = Figure((8, 1.1 + 0.32 * len(bars)), layout="constrained")
    axes = figure.subplots()
    for place, (row, ratio, target) in enumerate(bars):
        color = MET if row.met else SHORT if row.has_quality else FAILED
        axes.barh(place, ratio - 1, 0.7, left=1, color=color)
        axes.vlines(target, place - 0.45, place + 0.45, color="black")
        label = f"{ratio:.3g}×" + ", quality fails" * (not row.has_quality)
        axes.text(1.06 * max(ratio, target, 1), place, label, va="center")
    axes.set_yticks(range(len(bars)), [row.what.partition(":")[0] for row, _, _ in bars])
    axes.set_xscale("log")
    axes.set_xlim(0.5, 2.5 * max((max(ratio, target) for _, ratio, target in bars), default=1))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}×"))
    axes.xaxis.set_minor_formatter(FuncFormatter(lambda *_: ""))
    axes.set_xlabel("The peer's time over ours. A black mark is the target")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)
