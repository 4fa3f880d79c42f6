"""From sweeps, tables and fixed values to a list of runs, each with checked values and a safe name."""

import dataclasses
import hashlib
import itertools
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from taichi_phys import checks
from taichi_phys.errors import SceneError, suggestion
from taichi_phys.inputs import scene_files
from taichi_phys.runtime.quiet import silenced
from taichi_phys.studies.batch.assets import imports_forgotten
from taichi_phys.studies.batch.jobs import SOLVER

Values: TypeAlias = dict[str, Any]

MOST_RUNS = 100_000


class Case(NamedTuple):
    name: str
    values: Values


class Signature:
    """The parameters of a scene's `build`, and the settings of its solver."""

    def __init__(self, path: Path) -> None:
        with imports_forgotten(), silenced():  # what it prints is in each run's log
            self.path, self._builder = path, scene_files.builder_in(path)
        self.takes_any = scene_files.takes_any(self._builder)
        self.defaults = scene_files.defaults(self._builder)
        self._solver = _solver_defaults()
        self.names = [*scene_files.parameters_of(self._builder), *self._solver]

    def default_of(self, name: str) -> object:
        if name in self._solver:
            return self._solver[name]
        if str(name).startswith(SOLVER):
            raise SceneError(f"There is no setting '{name}'. {suggestion(name, self._solver)}")
        if SOLVER + str(name) in self._solver and name not in self.names and not self.takes_any:
            raise SceneError(f"The scene '{self.path.stem}' has no parameter '{name}'. Use {SOLVER}{name}.")
        default = scene_files.default_of(self._builder, name, self.path)
        return self.defaults.get(name, default)

    def is_whole(self, name: str) -> bool:
        """The solver's counts are, though they are unset by default."""
        default = self.default_of(name)
        return type(default) is int or (name in self._solver and default is None)

    def value(self, name: str, given: object) -> Any:
        """Text is read as `--set` reads it. A value is the same however it was spelt."""
        default = self.default_of(name)
        if isinstance(given, PurePath) and isinstance(default, str | Path):
            given = str(given)
        value = scene_files.value_of(name, given, default) if isinstance(given, str) else _plain(name, given)
        if isinstance(default, tuple | list) and isinstance(value, int | float):
            raise SceneError(f"{name} needs values like {default}, each in its brackets, not {value}.")
        if self.is_whole(name) and type(value) is float and value.is_integer():
            return int(value)
        return float(value) if type(default) is float and type(value) is int else value

    def require_all(self, values: Values) -> None:
        scene_files.require_all(self._builder, values, self.path)


def cases_of(
    signature: Signature,
    rows: list[Values],
    sweep: Mapping[str, Iterable[object]],
    fixed: Mapping[str, object],
) -> list[Case]:
    """Every row, with every combination of the sweeps. The last of those changes fastest."""
    axes = [rows, *(_axis(signature, name, sweep[name]) for name in sweep)]
    axes.append([{name: signature.value(name, fixed[name]) for name in fixed}])
    names = [name for axis in axes for name in dict.fromkeys(itertools.chain(*axis))]
    if twice := [name for name in names if names.count(name) > 1]:
        raise SceneError(f"'{twice[0]}' is given in two ways. Sweep it, set it, or give it a column.")
    if (count := math.prod(map(len, axes))) > MOST_RUNS:
        raise SceneError(f"That makes {count:,} runs, and a batch holds {MOST_RUNS:,}. Sweep fewer values.")
    cases: dict[str, Case] = {}
    for parts in itertools.product(*axes):
        values = {name: value for part in parts for name, value in part.items()}
        signature.require_all(values)
        if (name := _name_of(signature.path.stem, values)) in cases:
            raise SceneError(f"The run with {described(values)} is asked for twice. Drop one.")
        cases[name] = Case(name, values)
    return list(cases.values())


def listed_runs(owner: str, values: Any) -> list[Any]:
    """Empty unless `values` is a sequence. One without end is not followed past the limit."""
    listed = list(itertools.islice(values, MOST_RUNS + 1)) if checks.is_sequence(values) else []
    if len(listed) > MOST_RUNS:
        raise SceneError(f"{owner} is too long: a batch holds {MOST_RUNS:,} runs. Split it up.")
    return listed


def text_of(value: object) -> str:
    """As `--set` would take it."""
    if isinstance(value, bool):
        return str(value).lower()
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def described(values: Values) -> str:
    return printable(
        " ".join(f"{name}={text_of(value)}" for name, value in values.items()) or "no parameters"
    )


def printable(text: str) -> str:
    """A terminal would obey the control characters in a value."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _axis(signature: Signature, name: str, values: Iterable[object]) -> list[Values]:
    if not (listed := listed_runs(f"The sweep of '{name}'", values)):
        raise SceneError(f"The sweep of '{name}' needs a list of values, not {checks.shown(values)}.")
    return [{name: signature.value(name, value)} for value in listed]


def _name_of(scene: str, values: Values) -> str:
    """The digest tells runs apart. The rest is for people, and is harmless to any shell or file system."""
    ordered = sorted(values.items())
    words = "_".join(f"{name}-{text_of(value)[-24:]}" for name, value in ordered) or scene
    safe = re.sub(r"[^A-Za-z0-9_.-]+|\.\.+", "_", words)[:80].strip("._-")
    digest = hashlib.sha256(ascii([scene, ordered]).encode()).hexdigest()
    return f"{safe or 'run'}_{digest[:12]}"


def _plain(name: str, value: Any) -> Any:
    """Such a value can be sent anywhere, and its text is the same in every process."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if type(value) in (tuple, list):
        return type(value)(_plain(name, part) for part in value)
    if type(value) is dict:
        return {_plain(name, key): _plain(name, part) for key, part in value.items()}
    if value is None or type(value) in (bool, int, float, str) or isinstance(value, PurePath):
        return value
    raise SceneError(
        f"{name} cannot be {checks.shown(value)}. Give numbers, text, paths or lists of them, "
        "and make the object in build()."
    )


def _solver_defaults() -> dict[str, object]:
    from taichi_phys.scene.scene import Solver

    return {SOLVER + field.name: field.default for field in dataclasses.fields(Solver)}
