"""What `record` returns."""

import base64
import html
import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from taichi_phys.output.targets import numbered

MEDIA = {".mp4": "video/mp4", ".webm": "video/webm", ".gif": "image/gif", ".png": "image/png"}
"""What a notebook can show, the best first."""

MOST_EMBEDDED = 30_000_000
"""Bytes. A larger video would make a notebook slow to save, and is linked."""


@dataclass(frozen=True)
class Recording:
    """In a notebook, it plays its video."""

    paths: tuple[Path, ...]
    """For numbered files, the pattern of their names."""
    frames: int
    fps: float
    _folder: Path = field(repr=False, compare=False)
    """The working folder at the time."""

    @property
    def path(self) -> Path:
        """The first of `paths`."""
        return self.paths[0]

    def _repr_html_(self) -> str | None:
        """A video, or else the last of the pictures. None has a notebook print the paths."""
        for suffix, kind in MEDIA.items():
            for path in (path for path in self.paths if path.suffix.lower() == suffix):
                file = numbered(path, self.frames - 1) if suffix == ".png" else path
                if (self._folder / file).is_file():
                    source, title = self._address(file, kind), html.escape(str(file))
                    shown = f'src="{source}" title="{title}" style="max-width: 100%"'
                    is_video = kind.startswith("video")
                    return (
                        f"<video {shown} controls autoplay loop muted></video>"
                        if is_video
                        else f"<img {shown}>"
                    )
        return None

    def _address(self, file: Path, kind: str) -> str:
        if (self._folder / file).stat().st_size > MOST_EMBEDDED:
            return quote(os.fsencode(file.as_posix()))
        return f"data:{kind};base64,{base64.b64encode((self._folder / file).read_bytes()).decode()}"
