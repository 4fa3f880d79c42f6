"""Which files are a scene's own, and whether they have changed."""

import contextlib
import functools
import hashlib
import importlib
import os
import stat
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from taichi_phys.studies.batch.jobs import Trace

PACKAGE = str(Path(__file__).parents[2]) + os.sep

_SHIPPED_SCENES = PACKAGE + "scenes" + os.sep
_OF_THE_MACHINE = (
    PACKAGE,
    sysconfig.get_path("stdlib") + os.sep,
    str(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "taichi"),
    *("/proc/", "/sys/", "/etc/", "<"),  # the last is for code that has no file
)


def is_library(path: str) -> bool:
    """Whether every machine has its own."""
    is_installed = "site-packages" in path or "dist-packages" in path
    return (is_installed or path.startswith(_OF_THE_MACHINE)) and not path.startswith(_SHIPPED_SCENES)


def digest_of(path: str) -> str | None:
    """None unless it is a file that can be read."""
    with contextlib.suppress(OSError, ValueError):
        if stat.S_ISREG((facts := Path(path).stat()).st_mode):
            return _digest(path, facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
    return None


def inputs_of(trace: Trace) -> dict[str, str]:
    """The digest of each file that was read; and of its like, if it was picked from a folder's listing."""
    files = {name: digest for name, digest in trace.read.items() if digest}
    folders = set(map(Path, trace.listed))
    kinds = {str(path.with_name(f"*{path.suffix}")) for path in map(Path, files) if path.parent in folders}
    return dict(sorted((files | {kind: _digest_of_listing(kind) for kind in kinds}).items()))


def are_unchanged(inputs: dict[str, str]) -> bool:
    return all(
        digest == (_digest_of_listing if Path(name).name.startswith("*") else digest_of)(name)
        for name, digest in inputs.items()
    )


@contextlib.contextmanager
def imports_forgotten() -> Iterator[None]:
    """So that the modules beside a scene are read anew, and keep no state from one run to the next."""
    known, search_path = set(sys.modules), list(sys.path)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        for name in sys.modules.keys() - known:
            facts = getattr(sys.modules[name], "__dict__", {})
            home = str(facts.get("__file__") or next(iter(facts.get("__path__", [])), ""))
            if home and not is_library(home) and not home.endswith((".so", ".pyd")):
                del sys.modules[name]
        sys.path[:] = search_path


@functools.lru_cache(maxsize=10_000)
def _digest(path: str, *version: int) -> str:
    digest = hashlib.sha256()
    with Path(path).open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def _digest_of_listing(pattern: str) -> str:
    names = sorted(path.name for path in Path(pattern).parent.glob(Path(pattern).name))
    return hashlib.sha256(os.fsencode("/".join(names))).hexdigest()
