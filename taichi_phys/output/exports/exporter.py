"""What every export does, and what those with a file for each frame share."""

import abc
import json
import re
from pathlib import Path
from typing import BinaryIO

from taichi_phys.errors import SceneError
from taichi_phys.files import require_replaceable
from taichi_phys.output.exports.cast import Cast
from taichi_phys.output.exports.figures import Figure, Figures
from taichi_phys.output.moments import Moment
from taichi_phys.output.targets import Numbered, Target, beside, numbered, split_at_number

FORMAT, VERSION = "taichi_phys export", 1
"""Of what goes where in other tools' formats."""


class Exporter(Target, abc.ABC):
    readings: tuple[str, ...] = ()
    """Those of `moments.READINGS` that it needs."""

    def begin(self, cast: Cast) -> None:
        """Before any step. It raises SceneError for a scene that it cannot hold."""
        self._cast = cast

    @abc.abstractmethod
    def write(self, moment: Moment) -> None: ...


class MeshSeries(Numbered, Exporter):
    """With an index that gives each file's time, as ParaView reads it, and each object's name."""

    readings: tuple[str, ...] = "velocities", "speeds"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._times: list[float] = []
        try:
            for index in self._indexes(self.path):
                require_replaceable(index)
        except SceneError:
            self.discard()
            raise

    @property
    def claim(self) -> Path:
        return self._series(self.path)

    def begin(self, cast: Cast) -> None:
        super().begin(cast)
        self._figures = Figures(cast)
        if not self._figures.roles:
            raise SceneError(
                f"Cannot write '{self.path}': the scene has nothing with a mesh or points. Add an object."
            )

    def write(self, moment: Moment) -> None:
        with self._next_file().open("wb") as file:
            self._write_frame(file, self._figures.at(moment, "speeds" in self.readings), moment.snapshot.time)
        self._times.append(moment.snapshot.time)

    def seal(self) -> None:
        """The indexes name the frames, which may yet be put beside earlier ones."""
        for version, pattern in enumerate([self.path, beside(self.path)]):
            for number, text in enumerate(self._indexes(pattern).values()):
                self._staged_index(version, number).write_text(text, "utf-8")

    def publish(self, interrupted: bool) -> Path:
        pattern = super().publish(interrupted)
        for number, index in enumerate(self._indexes(pattern)):
            self.staging.publish(self._staged_index(pattern != self.path, number), index.name)
        return pattern

    @abc.abstractmethod
    def _write_frame(self, file: BinaryIO, figures: list[Figure], time: float) -> None: ...

    def _indexes(self, pattern: Path) -> dict[Path, str]:
        files = [{"name": numbered(pattern, k).name, "time": time} for k, time in enumerate(self._times)]
        objects = [role.described() for role in self._figures.roles] if files else []
        content: dict[str, object] = {"file-series-version": "1.0", "files": files}
        content |= {"format": FORMAT, "version": VERSION, "objects": objects}
        return {self._series(pattern): json.dumps(content, indent=1) + "\n"}

    def _would_replace(self) -> bool:
        return super()._would_replace() or any(index.exists() for index in self._indexes(self.path))

    def _staged_index(self, version: int, number: int) -> Path:
        return self.staging.folder / f"index{version:d}-{number}"

    @staticmethod
    def _series(pattern: Path) -> Path:
        """shot_####.obj has shot.obj.series."""
        before, _, after = split_at_number(pattern)
        stem = re.sub(r"[-_.]$", "", before) + after if before else after.lstrip("-_.")
        return pattern.with_name(f"{stem or 'frames'}{pattern.suffix}.series")


def banner(time: float) -> str:
    return f"{FORMAT} {VERSION}: metres, Z up, at {time:.9g} s"
