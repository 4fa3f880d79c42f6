"""index.html: the videos side by side. Jinja escapes every value."""

import secrets
from collections import Counter
from pathlib import Path

import jinja2

from taichi_phys.errors import count_of
from taichi_phys.studies.batch.cases import text_of
from taichi_phys.studies.batch.jobs import Options
from taichi_phys.studies.batch.results import metrics_of, parameters_of
from taichi_phys.studies.batch.run import Run

MEASURES = {"worst_strain": "worst strain", "frame_ms": "ms a frame"}
"""Those that a card shows, under the scene's own metrics."""

MOST_COLUMNS = 5

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def results_page(scene: str, options: Options, runs: list[Run]) -> bytes:
    texts = {
        name: [text_of(run.parameters.get(name, "(default)")) for run in runs] for name in parameters_of(runs)
    }
    varied = {name: texts[name] for name in texts if len(set(texts[name])) > 1}
    figures = [(name, [run.metrics.get(name) for run in runs]) for name in metrics_of(runs)]
    figures += [(label, [run.measures.get(name) for run in runs]) for name, label in MEASURES.items()]
    page = _templates.get_template("page.html").render(
        scene=scene,
        options=options,
        runs=runs,
        count=count_of(len(runs), "run"),
        statuses=Counter(run.status for run in runs),
        fixed={name: texts[name][0] for name in texts if name not in varied},
        varied=varied,
        figures=[(name, _readings(values)) for name, values in figures if set(values) != {None}],
        columns=_columns(varied, len(runs)),
        nonce=secrets.token_hex(8),
    )
    return page.encode(errors="backslashreplace")


def _readings(values: list[float | str | None]) -> list[dict[str, object]]:
    """For each run: its text, a key to sort by, and the length of its bar, from 0 to 1."""
    numbers = [value if type(value) in (int, float) else None for value in values]
    largest = max((abs(float(number)) for number in numbers if number), default=1)
    return [
        {
            "text": f"{value:.4g}" if type(value) is float else "–" if value is None else text_of(value),
            "key": "" if value is None else value,
            "bar": round(abs(float(number or 0)) / largest, 3),
        }
        for value, number in zip(values, numbers, strict=True)
    ]


def _columns(varied: dict[str, list[str]], count: int) -> int:
    """A row of the page is a row of the grid, if that fits."""
    width = len(set([*varied.values()][-1])) if len(varied) > 1 else count
    return max(width, 2) if width <= MOST_COLUMNS else 4 if count > 6 else 3
