"""Finding the files that a URDF names, without ROS and without the network."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote

from taichi_phys import checks
from taichi_phys.errors import SceneError
from taichi_phys.files import PathLike, as_path

Packages: TypeAlias = Mapping[str, PathLike] | Iterable[PathLike] | PathLike

PACKAGED = re.compile(r"(?:package|model):/+([^/]+)/+(.*)|(?:file:/+)?\$\(find\s+([^)\s]+)\s*\)/+(.*)")
SEARCH_PATHS = "ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH", "GZ_SIM_RESOURCE_PATH", "GAZEBO_MODEL_PATH"
NEARBY = 4
"""Folders, from a file's own up to its workspace's: src/repository/package/urdf."""


class Finder:
    def __init__(self, urdf: Path, packages: Packages, addresses: Iterable[str]) -> None:
        """`addresses` are all that the file holds."""
        self._above = list(dict.fromkeys([*Path(os.path.abspath(urdf)).parents, *urdf.resolve().parents]))  # noqa: PTH100 - keeps links
        named, given = (packages, []) if isinstance(packages, Mapping) else ({}, packages)
        self._named = {name: _folder(path) for name, path in named.items()}
        self._given = [*map(_folder, checks.one_or_several(given))]
        self._has_one_package = len({_split(address)[0] for address in addresses} - {None}) == 1
        self._homes: dict[str, list[Path]] = {}

    def find(self, address: str) -> Path | None:
        package, rest = _split(address)
        if package is None:
            places = self._plain(rest)
        else:
            if package not in self._homes:
                self._homes[package] = [*filter(os.path.isdir, self._homes_of(package))]
            places = [(home, rest) for home in self._homes[package]]
        found = (_in_any_case(folder, form) for folder, path in places for form in (path, unquote(path)))
        return next(filter(None, found), None)

    def _plain(self, path: str) -> list[tuple[Path, str]]:
        """Folders, and paths within them. A path from another machine may share a folder's name with ours."""
        if not re.match(r"/|[A-Za-z]:/", path):
            return [(folder, path) for folder in self._above[:NEARBY] + self._given]
        shared = [folder for folder in self._above[:NEARBY] if folder.name and f"/{folder.name}/" in path]
        moved = [(folder, path.rpartition(f"/{folder.name}/")[2]) for folder in shared]
        return [(Path(), path), *moved]

    def _homes_of(self, package: str) -> Iterator[Path]:
        """Where it may be, the likeliest first."""
        if package in self._named:
            yield self._named[package]
            return
        for folder in self._given:
            yield from _under(folder, package)
        for folder in self._above:
            yield folder if _is_package(folder, package) else folder / package
            yield folder / package
        for variable in SEARCH_PATHS:
            for entry in filter(None, os.environ.get(variable, "").split(os.pathsep)):
                yield from _under(Path(entry), package)
        for folder in self._above[:NEARBY]:
            yield from _under(folder, package)
        if self._has_one_package:  # or a gripper's meshes/base.stl might be taken for the arm's
            yield from self._given + self._above[:NEARBY]


def _folder(path: Any) -> Path:
    if not os.path.isdir(folder := as_path(path)):  # noqa: PTH112 - pathlib's fails on a long name
        raise SceneError(f"load_urdf: packages holds '{folder}', which is no folder. Check the path.")
    return folder


def _split(address: str) -> tuple[str | None, str]:
    """The package, if there is one, and the path."""
    address = address.strip().replace("\\", "/")
    if match := PACKAGED.fullmatch(address):
        return match[1] or match[3], match[2] or match[4] or ""
    path = re.sub(r"^file:(//)?(localhost(?=/))?(/(?=[A-Za-z]:))?", "", address)
    return None, re.sub("^/+", "/", path)  # two slashes would name a server


def _under(folder: Path, package: str) -> Iterator[Path]:
    """It is the folder, or lies one or two levels down."""
    if _is_package(folder, package):
        yield folder
    yield folder / package
    with contextlib.suppress(OSError):
        yield from (inner / package for inner in sorted(folder.iterdir()))


def _is_package(folder: Path, package: str) -> bool:
    with contextlib.suppress(OSError):
        manifest = folder / "package.xml"
        if manifest.is_file() and re.search(
            rf"<name>\s*{re.escape(package)}\s*<", manifest.read_text("latin-1")
        ):
            return True
    return folder.name == package


def _in_any_case(folder: Path, path: str) -> Path | None:
    """Files from Windows often have .STL for .stl."""
    with contextlib.suppress(OSError, ValueError):
        for part in Path(path).parts:
            if not (folder / part).exists():
                part = min(each.name for each in folder.iterdir() if each.name.lower() == part.lower())
            folder /= part
        return folder if folder.is_file() else None
    return None
