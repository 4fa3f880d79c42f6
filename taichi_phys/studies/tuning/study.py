"""A tuning, from the scene to the advice."""

import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from taichi_phys import checks
from taichi_phys.errors import SceneError, SimulationError
from taichi_phys.files import PathLike
from taichi_phys.inputs import scene_files
from taichi_phys.runtime.backend import init
from taichi_phys.scene.bodies import is_dynamic
from taichi_phys.scene.deformable import Deformable
from taichi_phys.scene.matter import Matter
from taichi_phys.scene.scene import Scene
from taichi_phys.scene.unfolding import unfolded
from taichi_phys.studies.tuning.bench import CONVERGED, Bench
from taichi_phys.studies.tuning.search import Search
from taichi_phys.studies.tuning.settings import families
from taichi_phys.studies.tuning.trials import Goal
from taichi_phys.studies.tuning.tuning import Tuning

FRAMES = 60
"""Of each run, unless `seconds` is given."""

TOLERANCES = 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0
"""With no goal, the first that the reference can judge."""


def tune(
    scene: Scene | PathLike,
    *,
    budget_ms: float | None = None,
    tolerance: float | None = None,
    seconds: float | None = None,
    parameters: Mapping[str, object] | None = None,
    backend: str = "auto",
) -> Tuning:
    """Find the most accurate solver within `budget_ms` a frame, or the quickest within `tolerance`.

    `scene` is a Scene; or a scene file or shipped scene, with the `parameters` of its `build`. A `tolerance`
    of 0.01 is 1%, which is taken when neither is given. Each run lasts `seconds`, or else 60 frames.
    """
    goal = checked_goal(tolerance, budget_ms)
    if isinstance(scene, str | os.PathLike):
        built = _built(path := scene_files.find(os.fspath(scene)), {} if parameters is None else parameters)
        with scene_files.blaming(path, SimulationError):
            return study(built, path.stem, goal, seconds, backend)
    checks.checked("tune", "scene", scene, checks.instance_of(Scene, "a Scene or a scene file"))
    if parameters is not None:
        raise SceneError("tune: parameters are for a scene file, and this Scene is built. Leave them out.")
    return study(scene, "", goal, seconds, backend)


def checked_goal(tolerance: float | None, budget_ms: float | None) -> Goal:
    check = checks.optional(checks.positive)
    return Goal(
        checks.checked("tune", "tolerance", tolerance, check),
        checks.checked("tune", "budget_ms", budget_ms, check),
    )


def study(
    scene: Scene,
    scene_name: str,
    goal: Goal,
    seconds: float | None,
    backend: str,
    tell: Callable[[str], None] = lambda news: None,
) -> Tuning:
    frames = _frames(scene, seconds)
    if not any(isinstance(item, Deformable | Matter) or is_dynamic(item) for item in unfolded(scene).objects):
        raise SceneError("tune: forces move nothing in this scene, so its solver has nothing to get wrong.")
    init(backend)
    wanted = goal.tolerance or TOLERANCES[0]
    bench = Bench(scene, frames, wanted, tell)
    doubt = bench.trial(bench.reference).error
    if goal == Goal(None, None):
        goal = Goal(next((each for each in TOLERANCES if doubt <= CONVERGED * each), 2 * doubt), None)
    search = Search(bench, families(scene, bench.own, bench.usual), goal)
    search.run()
    judged = wanted if goal.tolerance else max(search.best.error, wanted)
    return Tuning(
        advice=search.best,
        current=bench.trial(bench.own),
        reference=bench.trial(bench.reference),
        trials=tuple(search.trials),
        converged=doubt <= CONVERGED * judged,
        _goal=goal,
        _name=scene_name,
        _seconds=(bench.early_seconds, frames * scene.solver.dt),
    )


def _built(path: Path, parameters: Mapping[str, object]) -> Scene:
    """Text is read as on the command line."""
    if not isinstance(parameters, Mapping):
        raise SceneError(
            f"tune: parameters must be a dict of names and values, not {checks.shown(parameters)}."
        )
    builder, given = scene_files.builder_in(path), {}
    for name, value in parameters.items():
        default = scene_files.default_of(builder, name, path)
        given[name] = scene_files.value_of(name, value, default) if isinstance(value, str) else value
    scene_files.require_all(builder, given, path)
    return scene_files.built(builder, given, path)


def _frames(scene: Scene, seconds: float | None) -> int:
    if seconds is None:
        return FRAMES
    return math.ceil(
        checks.checked("tune", "seconds", seconds, checks.positive) / scene.solver.dt * (1 - 1e-9)
    )
