"""Finding a scene file, and calling its `build` with parameters from the command line."""

import ast
import contextlib
import inspect
import sys
import traceback
import types
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from taichi_phys.errors import SceneError, SimulationError, suggestion
from taichi_phys.files import as_path, read_bytes

Builder: TypeAlias = Callable[..., Any]

MODULE = "__scene__"
PACKAGE = Path(__file__).parents[1]
TRUTH = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


def shipped() -> dict[str, Path]:
    """The scenes lie inside the package when it is installed, and beside it in a checkout."""
    folder = PACKAGE / "scenes" if (PACKAGE / "scenes").is_dir() else PACKAGE.parent / "scenes"
    return {file.stem: file for file in sorted(folder.glob("*.py"))}


def find(name: str) -> Path:
    scenes, path = shipped(), as_path(name)
    if name in scenes:
        return scenes[name]
    if path.suffix.lower() in (".obj", ".ply", ".stl", ".gltf", ".glb", ".dae"):
        raise SceneError(f"'{name}' is a mesh, not a scene. Try: taichi-phys run garment --set mesh={name}")
    if path.suffix or path.name != name or path.is_file():
        return path
    raise SceneError(f"There is no scene '{name}'. {suggestion(name, scenes)} Or give a .py file.")


def build(path: Path, settings: list[str]) -> Any:
    """Run a scene file, and return the Scene that it builds from NAME=VALUE `settings`."""
    builder = builder_in(path)
    return built(builder, arguments(builder, settings, path), path)


def builder_in(path: Path) -> Builder:
    source = read_bytes(path)
    if b"\0" in source:
        raise SceneError(f"'{path}' is not Python source in UTF-8. Give a .py file that defines build().")
    module = sys.modules[MODULE] = types.ModuleType(MODULE)
    module.__file__ = str(path)
    if sys.path[:1] != [folder := str(path.parent.absolute())]:
        sys.path.insert(0, folder)  # as Python does for a script
    with blaming(path):
        exec(compile(source, str(path), "exec"), vars(module))
    if not callable(builder := getattr(module, "build", None)):
        raise SceneError(f"'{path}' has no function build(). Define one that returns a Scene.")
    return builder


def built(builder: Builder, given: dict[str, Any], path: Path) -> Any:
    from taichi_phys.scene.scene import Scene

    with blaming(path):
        scene = builder(**given)
    if not isinstance(scene, Scene):
        raise SceneError(f"build() in '{path}' returned {type(scene).__name__}. End it with 'return scene'.")
    return scene


@contextlib.contextmanager
def blaming(path: Path, kind: type[Exception] = SceneError) -> Iterator[None]:
    """Turn an error that passed through the scene file into one line that shows where."""
    try:
        yield
    except (Exception, SystemExit) as error:
        problem = (
            str(error)
            if isinstance(error, SceneError | SimulationError)
            else f"{type(error).__name__}: {error}"
        )
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        if isinstance(error, SyntaxError) and error.filename == str(path):
            number, line, problem = error.lineno, error.text, f"SyntaxError: {error.msg}"
        elif frames:
            number, line = frames[-1].lineno, frames[-1].line
        else:
            raise
        if isinstance(error, SceneError) and path in shipped().values():
            raise  # the fault is in a setting, not in our file
        raise kind(f"{path}:{number}: {problem} [{(line or '').strip()}]") from None


def defaults(builder: Builder) -> dict[str, object]:
    """A whole number for a parameter that is annotated as a float is a float."""
    return {
        name: float(item.default)
        if type(item.default) is int and item.annotation in (float, "float")
        else item.default
        for name, item in inspect.signature(builder).parameters.items()
        if item.default is not item.empty
    }


def arguments(builder: Builder, settings: list[str], path: Path) -> dict[str, Any]:
    given = {
        name: value_of(f"--set {name}", text, default_of(builder, name, path))
        for name, text in map(name_and_text, settings)
    }
    require_all(builder, given, path)
    return given


def name_and_text(setting: str, usage: str = "--set needs NAME=VALUE") -> tuple[str, str]:
    name, equals, text = (part.strip() for part in setting.partition("="))
    if not equals:
        raise SceneError(f"{usage}, not {setting!r}.")
    return name, text


def parameters_of(builder: Builder) -> dict[str, inspect.Parameter]:
    """Those that can be given by name."""
    everything = inspect.signature(builder).parameters.values()
    return {
        item.name: item for item in everything if item.kind in (item.POSITIONAL_OR_KEYWORD, item.KEYWORD_ONLY)
    }


def takes_any(builder: Builder) -> bool:
    return any(item.kind is item.VAR_KEYWORD for item in inspect.signature(builder).parameters.values())


def default_of(builder: Builder, name: str, path: Path) -> object:
    named = parameters_of(builder)
    if name not in named and not takes_any(builder):
        cure = suggestion(name, named) if named else "It takes none."
        raise SceneError(f"The scene '{path.stem}' has no parameter '{name}'. {cure}")
    return named[name].default if name in named else None


def require_all(builder: Builder, given: Container[str], path: Path) -> None:
    for name, item in parameters_of(builder).items():
        if item.default is item.empty and name not in given:
            raise SceneError(f"The scene '{path.stem}' needs a value for '{name}'. Add --set {name}=VALUE.")


def value_of(label: str, text: str, default: object) -> Any:
    """A parameter's default tells its type. Without one, a Python literal is read, and the rest is text."""
    if isinstance(default, str):
        return text
    if isinstance(default, Path):
        return as_path(text)
    if isinstance(default, bool):
        if text.lower() not in TRUTH:
            raise SceneError(f"{label} needs true or false, not {text!r}.")
        return TRUTH[text.lower()]
    if isinstance(default, int | float):
        for parse in type(default), float:
            with contextlib.suppress(ValueError):
                return parse(text)
        raise SceneError(f"{label} needs a number, not {text!r}.")
    for read in ast.literal_eval, float:
        with contextlib.suppress(ValueError, SyntaxError, TypeError):
            return read(text)
    return text
