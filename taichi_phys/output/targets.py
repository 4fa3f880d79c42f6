"""Where an output goes. It is written out of sight, and the target changes only when it is published."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from taichi_phys.errors import OutputError, count_of, warn
from taichi_phys.files import Staging, cannot_write, require_replaceable

FRAME_NUMBER = re.compile(r"%0?(\d*)d|#+")


class Target:
    """One file."""

    stage = "exporting"
    """In a profile."""

    def __init__(self, path: Path) -> None:
        self.path, self.staging = path, Staging(path)
        self._file = self.staging.folder / f"output{path.suffix.lower()}"

    @property
    def claim(self) -> Path:
        """Two outputs with the same would overwrite each other."""
        return self.path

    def seal(self) -> None:
        """Complete the result, still out of sight."""

    def publish(self, interrupted: bool) -> Path:
        """Put the result in place, and return its path. Part of a run never replaces an existing output."""
        path = beside(self.path) if interrupted and self.path.exists() else self.path
        self.staging.publish(self._file, path.name)
        return path

    def discard(self) -> None:
        """Clean up. It is safe after `publish`."""
        self.staging.discard()


class Numbered(Target):
    """A file for each frame. `shot.png` gives shot_0000.png; `%03d` or `###` places the number."""

    def __init__(self, path: Path) -> None:
        pattern = path if FRAME_NUMBER.search(path.stem) else path.with_stem(f"{path.stem}_####")
        require_replaceable(numbered(pattern, 0))
        for file in _earlier_frames(pattern):
            require_replaceable(file)
        super().__init__(path)
        self.path, self._count = pattern, 0

    @property
    def claim(self) -> Path:
        return numbered(self.path, 0)

    def publish(self, interrupted: bool) -> Path:
        return self._publish_frames(beside(self.path) if interrupted and self._would_replace() else self.path)

    def _would_replace(self) -> bool:
        return any(numbered(self.path, index).exists() for index in range(self._count))

    def _publish_frames(self, pattern: Path) -> Path:
        for index in range(self._count):
            self.staging.publish(self._staged(index), numbered(pattern, index).name)
        if (stale := numbered(pattern, self._count)).exists():
            warn(
                f"'{stale}' and those after it are from an earlier run; "
                f"this one has {count_of(self._count, 'frame')}."
            )
        return pattern

    def _next_file(self) -> Path:
        self._count += 1
        return self._staged(self._count - 1)

    def _staged(self, index: int) -> Path:
        return self._file.with_stem(str(index))


def beside(path: Path) -> Path:
    return path.with_name(f"{path.stem}.partial{path.suffix}")


def numbered(pattern: Path, index: int) -> Path:
    before, digits, after = split_at_number(pattern)
    return pattern.with_stem(f"{before}{index:0{digits}}{after}")


def split_at_number(pattern: Path) -> tuple[str, int, str]:
    """Of its stem: what comes before the number, the number's digits, and what comes after it."""
    *_, place = FRAME_NUMBER.finditer(pattern.stem)
    digits = len(place[0]) if place[1] is None else int(place[1] or 0)
    return pattern.stem[: place.start()], digits, pattern.stem[place.end() :]


@contextlib.contextmanager
def reporting_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"Cannot write the output: {error}. Check the folder and its free space.") from None


def _earlier_frames(pattern: Path) -> list[Path]:
    before, _, after = split_at_number(pattern)
    name = re.compile(rf"{re.escape(before)}\d+{re.escape(after + pattern.suffix)}")
    try:
        files = pattern.parent.iterdir() if pattern.parent.is_dir() else ()
        return [file for file in files if name.fullmatch(file.name)]
    except OSError as error:
        raise cannot_write(pattern, error) from None
