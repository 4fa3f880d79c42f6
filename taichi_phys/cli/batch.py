"""taichi-phys batch."""

import re
import sys
from pathlib import Path
from typing import Any

from taichi_phys.errors import SceneError, count_of
from taichi_phys.files import as_path
from taichi_phys.inputs import scene_files
from taichi_phys.studies.batch.batch import PAGE, TABLE
from taichi_phys.studies.batch.start import run_batch

QUOTED = re.compile(r"""\s*(["'])(.*?)\1\s*(?=,|\Z)""", re.DOTALL)
OPENING, CLOSING = "([{", ")]}"


def batch(scene: str, output: Path | None, sweeps: list[str], settings: list[str], **options: Any) -> bool:
    """Whether every run went well."""
    lists = _by_name(sweeps, "--sweep", "NAME=A,B,C")
    sweep = {name: values_in(text, f"--sweep {name}") for name, text in lists.items()}
    folder = as_path(output or f"{scene_files.find(scene).stem}_batch")
    runs = run_batch(
        scene, folder, sweep=sweep, parameters=_by_name(settings, "--set", "NAME=VALUE"), **options
    )
    if failed := sum(run.status == "failed" for run in runs):
        print(f"{failed:,} of {count_of(len(runs), 'run')} failed.", file=sys.stderr)
    print(folder / TABLE, folder / PAGE, sep="\n")
    return not failed


def values_in(text: str, label: str) -> list[str]:
    """Commas part them, except within the brackets or the quotes that a value starts with."""
    values, start = [], 0
    while start <= len(text):
        if quoted := QUOTED.match(text, start):
            value, end = quoted[2], quoted.end()
        else:
            end = _end_of_value(text, start, label)
            if not (value := text[start:end].strip()):
                raise SceneError(
                    f"{label} has an empty value in {text!r}. Drop it, or write '' for empty text."
                )
        values.append(value)
        start = end + 1
    return values


def _end_of_value(text: str, start: int, label: str) -> int:
    is_bracketed, depth = text[start:].lstrip().startswith(tuple(OPENING)), 0
    for place, character in enumerate(text[start:], start):
        if character == "," and depth <= 0:
            return place
        depth += is_bracketed * ((character in OPENING) - (character in CLOSING))
    if depth > 0:
        raise SceneError(
            f"{label} has a bracket that is never closed, in {text!r}. Close it, or quote the value."
        )
    return len(text)


def _by_name(settings: list[str], option: str, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for setting in settings:
        name, text = scene_files.name_and_text(setting, f"{option} needs {form}")
        if name in found:
            raise SceneError(f"{option} names '{name}' twice. Give it once, as {form}.")
        found[name] = text
    return found
