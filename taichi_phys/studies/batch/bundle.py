"""The part of the command's file system that a run needs, and its copy on a worker."""

import contextlib
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from taichi_phys.studies.batch.assets import digest_of
from taichi_phys.studies.batch.jobs import Trace


@dataclass
class Bundle:
    """Paths are absolute, with no link among their folders."""

    folders: set[str] = field(default_factory=set)
    links: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """The digest of each."""
    names: set[str] = field(default_factory=set)
    """Files that were only seen in a listing. Empty ones stand for them."""

    def lacks(self, other: "Bundle") -> bool:
        """Whether a run that was sent this, and asked for the other, may have gone wrong for it."""
        return bool(other.files.keys() - self.files.keys() or other.names - self.names - self.files.keys())

    def unpack(self, mirror: str, store: Path) -> None:
        """`store` has each file under its digest."""
        for folder in self.folders:
            Path(mirror + folder).mkdir(parents=True, exist_ok=True)
        for link, target in self.links.items():
            Path(mirror + link).symlink_to(mirror + target)
        for name in self.names - self.files.keys():
            Path(mirror + name).touch()
        for name, digest in self.files.items():
            try:
                os.link(store / digest, mirror + name)
            except OSError:
                shutil.copyfile(store / digest, mirror + name)

    def reach(self, path: str) -> Path | None:
        """Add the folders and links on the way to a path. Returns where it leads, if that is a file."""
        place = Path()
        for part in Path(path).absolute().parts:
            step = place / part
            if not os.path.exists(step):  # noqa: PTH110 - pathlib's fails on a long name
                return None
            place = step.resolve()
            if step.is_symlink():
                self.links[str(step)] = str(place)
            self.folders.add(str(place if place.is_dir() else place.parent))
        return place if place.is_file() else None


def bundle_of(trace: Trace) -> Bundle:
    """A file that was probed travels whole, for a reader in C may have opened it unseen; but not if it was
    met in a listing, which may be of a great many.
    """
    bundle = Bundle()
    bundle.reach(os.curdir)
    for folder in trace.listed:
        with contextlib.suppress(OSError):
            bundle.reach(folder)
            bundle.names |= {
                str(file) for each in Path(folder).iterdir() if (file := bundle.reach(str(each)))
            }
    for name in *trace.probed, *trace.read:
        file = bundle.reach(name)
        if (
            file
            and (name in trace.read or str(file) not in bundle.names)
            and (digest := digest_of(str(file)))
        ):
            bundle.files[str(file)] = digest
    return bundle
