"""`run_batch`, and the checks of its arguments."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.errors import SceneError
from taichi_phys.files import PathLike, as_path
from taichi_phys.inputs import scene_files
from taichi_phys.studies.batch.batch import Batch
from taichi_phys.studies.batch.cases import Signature, Values, cases_of, listed_runs
from taichi_phys.studies.batch.folder import Folder
from taichi_phys.studies.batch.jobs import Options
from taichi_phys.studies.batch.run import Run
from taichi_phys.studies.batch.table import read_rows


def run_batch(
    scene: PathLike,
    output: PathLike,
    *,
    sweep: Mapping[str, Iterable[object]] | None = None,
    table: PathLike | Iterable[Mapping[str, object]] | None = None,
    parameters: Mapping[str, object] | None = None,
    seconds: float = 3,
    fps: float = 30,
    size: ArrayLike = (640, 360),
    workers: int | None = None,
    scheduler: str | None = None,
    time_limit: float | None = None,
    backend: str = "auto",
    renderer: str = "auto",
) -> list[Run]:
    """Run a scene file, or a shipped scene, many times into the folder `output`. Returns every run, in order.

    Each row of `table` (a CSV file, or dicts) is run with each combination of the values in `sweep`, and with
    the fixed `parameters`. A name is a parameter of the scene's `build`, or a setting such as
    'solver.substeps'. Text is read as on the command line.

    The runs go to `workers` processes here, or to the Dask cluster whose `scheduler` has that address. One
    that diverges, crashes or takes over `time_limit` s has the status 'failed', and the rest go on. Those
    that `output` already holds are kept, unless what they depend on has changed.
    """
    text, names = checks.instance_of(str, "text"), checks.optional(_mapping)
    options = Options(
        _checked("seconds", seconds, checks.positive),
        _checked("fps", fps, checks.positive),
        _checked("size", size, checks.several(2, checks.whole(2))),
        _checked("backend", backend, text),
        _checked("renderer", renderer, text),
    )
    workers = _checked("workers", workers, checks.optional(checks.whole(1)))
    time_limit = _checked("time_limit", time_limit, checks.optional(checks.positive))
    if _checked("scheduler", scheduler, checks.optional(text)) == "":
        raise SceneError("batch: scheduler is empty. Give an address such as tcp://HOST:8786.")
    if workers and scheduler:
        raise SceneError("batch: workers counts processes here, but a scheduler has its own. Drop one.")
    signature = Signature(path := scene_files.find(str(as_path(scene))))
    sweep, parameters = _checked("sweep", sweep, names), _checked("parameters", parameters, names)
    cases = cases_of(signature, _rows_of(table, signature), sweep or {}, parameters or {})
    name = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    with Folder(as_path(output), name, options) as folder:
        batch = Batch(name, cases, options, time_limit, folder)
        batch.complete(workers, scheduler)
    return batch.runs


def _checked(field: str, value: object, check: Any) -> Any:
    return checks.checked("batch", field, value, check)


def _mapping(value: object) -> object:
    if not isinstance(value, Mapping):
        raise checks.Invalid(f"must be a dict by name, not {checks.shown(value)}.")
    return value


def _rows_of(table: Any, signature: Signature) -> list[Values]:
    if table is None:
        return [{}]
    if isinstance(table, str) or hasattr(table, "__fspath__"):
        return read_rows(as_path(table), signature)
    rows = listed_runs("batch: table", table)
    if not rows or not all(isinstance(row, Mapping) for row in rows):
        raise SceneError(f"batch: table must be a CSV file or a list of dicts, not {checks.shown(table)}.")
    return [{name: signature.value(name, row[name]) for name in row} for row in rows]
