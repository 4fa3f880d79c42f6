"""A scene file for the viewer, which is read again when it is saved, or a module beside it is."""

import contextlib
import gc
import importlib
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from taichi_phys.errors import SceneError, SimulationError
from taichi_phys.files import read_bytes
from taichi_phys.inputs import scene_files
from taichi_phys.runtime.patching import patched
from taichi_phys.simulation.simulation import Simulation

SETTLING = 0.15
"""Seconds for which a changed file must stay as it is. An editor may empty or remove it before it writes."""


class WatchedScene:
    def __init__(self, path: Path, settings: list[str]) -> None:
        """A missing file and a wrong setting are refused here. What a save could mend waits for `load`."""
        read_bytes(path)
        self.name, self._path, self._settings = path.stem, path, settings
        self.parameters: dict[str, object] = {}
        self._defaults: dict[str, object] = {}
        self._sim: Simulation | None = None
        self._builder: scene_files.Builder | None = None
        self._modules: dict[str, Path] = {}
        """Those beside the file that it has imported."""
        self._read_stamps = self._stamps = {path: _stamp(path)}
        self._stamped = time.perf_counter()
        with contextlib.suppress(Exception), self._noting_imports():
            self._builder = scene_files.builder_in(path)
        if self._builder:
            scene_files.arguments(self._builder, settings, path)

    def has_changed(self) -> bool:
        if (stamps := {path: _stamp(path) for path in self._read_stamps}) != self._stamps:
            self._stamps, self._stamped = stamps, time.perf_counter()
        return stamps != self._read_stamps and time.perf_counter() - self._stamped > SETTLING

    def load(self, changes: dict[str, object]) -> Simulation:
        with self._noting_imports():
            builder = self._current_builder()
            settings = [each for each in self._settings if _name_in(each) not in changes]
            settings += [f"{name}={value}" for name, value in changes.items()]
            given = scene_files.arguments(builder, settings, self._path)
            if not self._sim:  # so that the panel can mend a bad value
                self.parameters = self._values(given)
            scene = scene_files.built(builder, given, self._path)
            with scene_files.blaming(self._path):
                sim = Simulation(scene)
        self.close()
        self._sim, self._settings, self.parameters = sim, settings, self._values(given)
        return sim

    def blaming(self) -> contextlib.AbstractContextManager[None]:
        return scene_files.blaming(self._path, SimulationError)

    def close(self) -> None:
        if self._sim:
            self._sim.close()
            self._sim = None
            gc.collect()  # a world is full of cycles, and of large arrays

    def _values(self, given: dict[str, object]) -> dict[str, object]:
        """A float stays one, even if it was set to a whole number."""
        values = self._defaults | given
        floats = [name for name, default in self._defaults.items() if isinstance(default, float)]
        return values | {name: float(value) for name in floats if isinstance(value := values[name], int)}

    def _current_builder(self) -> scene_files.Builder:
        stamps = {path: _stamp(path) for path in self._read_stamps}
        if stamps != self._read_stamps or not self._builder:
            self._read_stamps, self._builder = stamps, None
            while self._modules:
                sys.modules.pop(self._modules.popitem()[0], None)
            importlib.invalidate_caches()
            self._builder = scene_files.builder_in(self._path)
        # A default that was edited is the user's latest word on that parameter.
        defaults = scene_files.defaults(self._builder)
        edited = {name for name, old in self._defaults.items() if repr(defaults.get(name)) != repr(old)}
        self._settings = [each for each in self._settings if _name_in(each) not in edited]
        self._defaults = defaults
        return self._builder

    @contextlib.contextmanager
    def _noting_imports(self) -> Iterator[None]:
        """No bytecode is kept, since Python tells two saves apart only by the second and the size."""
        folder, known = self._path.parent.absolute(), set(sys.modules)
        try:
            with patched(sys, "dont_write_bytecode", True):
                yield
        except SceneError:
            # A module that fails is not listed, so any of them may be the one to be mended.
            self._watch(folder.glob("*.py"))
            raise
        finally:
            for name in sys.modules.keys() - known - {scene_files.MODULE}:
                file = Path(getattr(sys.modules[name], "__file__", None) or "")
                top = name.partition(".")[0]
                if top != "taichi_phys" and (file == folder / f"{top}.py" or folder / top in file.parents):
                    self._modules[name] = file
            self._watch(self._modules.values())

    def _watch(self, files: Iterable[Path]) -> None:
        self._read_stamps = {file: _stamp(file) for file in files} | self._read_stamps


def _name_in(setting: str) -> str:
    return setting.partition("=")[0].strip()


def _stamp(path: Path) -> tuple[int, ...]:
    """By the path, since many editors save by putting another file in its place."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
