"""Reading files with clear errors, and writing them so that a failure spoils nothing."""

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

from taichi_phys.errors import SceneError

PathLike: TypeAlias = str | os.PathLike[str]

STAGING_PREFIX = ".taichi-phys-"

MOST_BYTES = 2_000_000_000
"""Of a file that is read whole."""


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise SceneError(f"Expected the path of a file, not {type(path).__name__}.")
    if "\0" in str(path):
        raise SceneError(f"The path {str(path)!r} holds a null character. Use a raw string: r'...'.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 - pathlib's fails on a file named '~draft.mp4'


@contextlib.contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise SceneError(f"Cannot read '{path}': {error.strerror}. Check the path.") from None


def read_bytes(path: Path, most: int = MOST_BYTES) -> bytes:
    """A file of over `most` bytes is refused unread, and a pipe once it has given that many."""
    with reading(path) as file, io.BytesIO() as data:
        size = os.fstat(file.fileno()).st_size
        while size <= most and (block := file.read(2**20)):
            data.write(block)
            size = max(size, data.tell())
        if size > most:
            raise SceneError(
                f"'{path}' is too large: the limit is {most / 1e6:,g} MB for a file of its kind. "
                "Check the path, or use a smaller one."
            )
        return data.getvalue()


def require_replaceable(target: Path) -> None:
    """Moving a file into place would get past what stops an ordinary write, so that is checked here."""
    try:
        if target.is_dir():
            raise SceneError(f"Cannot write '{target}': it is a folder. Name a file.")
        if target.exists() and not target.is_file():
            raise SceneError(f"Cannot write '{target}': it is a device or a pipe. Name a file.")
        if target.exists() and not os.access(target, os.W_OK):
            raise SceneError(f"Cannot write '{target}': it is read-only. Choose another path.")
    except OSError as error:
        raise cannot_write(target, error) from None


class Staging:
    """A hidden folder beside `target`. Files are written there, and moved out whole once they are done."""

    def __init__(self, target: Path) -> None:
        self._destination = target.parent.absolute()
        require_replaceable(target)
        try:
            if not target.parent.is_dir():
                raise SceneError(f"Cannot write '{target}': there is no folder '{target.parent}'. Create it.")
            self.folder = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=self._destination))
        except OSError as error:
            raise cannot_write(target, error) from None

    def publish(self, staged: Path, name: str) -> None:
        """Move a finished file to its place, in one step. It keeps the permissions of one it replaces."""
        with staged.open("rb+") as file:
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            shutil.copymode(self._destination / name, staged)
        staged.replace(self._destination / name)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


@contextlib.contextmanager
def replacing(target: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the target's place once it is whole."""
    staging = Staging(target)
    try:
        with (staged := staging.folder / "file").open("wb") as file:
            yield file
        staging.publish(staged, target.name)
    except OSError as error:
        raise cannot_write(target, error) from None
    finally:
        staging.discard()


@contextlib.contextmanager
def written_through(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which is on the disk itself when the block ends."""
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def cannot_write(target: Path, error: OSError) -> SceneError:
    return SceneError(f"Cannot write '{target}': {error.strerror}. Choose another path.")
