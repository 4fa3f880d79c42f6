"""What a runner is sent, and what it sends back. Importing this must not load NumPy."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

SOLVER = "solver."
"""The start of a name that is a field of the scene's `Solver`, and not a parameter of `build`."""

Metric: TypeAlias = float | str | None


class Options(NamedTuple):
    """What the runs of a batch share, and their results depend on."""

    seconds: float
    fps: float
    size: tuple[int, ...]
    backend: str
    renderer: str


class Place(NamedTuple):
    """Where the command was given."""

    folder: str
    home: str
    variables: dict[str, str]
    """Those of the environment that say where files are."""


@dataclass(frozen=True)
class Job:
    name: str
    task: Literal["check", "check_for_cluster", "run"]
    """A check builds the scene and no more. One for a cluster asks nothing of this machine's hardware."""
    scene: str
    values: dict[str, Any]
    options: Options
    time_limit: float | None
    place: Place
    mirror: str = ""
    """On a cluster, the folder that stands for the root of the command's file system."""


@dataclass
class Trace:
    """What a scene asked of the disk, whether or not it was there. See `Tracer.name_of` for the paths."""

    read: dict[str, str | None] = field(default_factory=dict)
    """With the digest that each had at the time."""
    probed: set[str] = field(default_factory=set)
    listed: set[str] = field(default_factory=set)

    def __or__(self, other: "Trace") -> "Trace":
        return Trace(self.read | other.read, self.probed | other.probed, self.listed | other.listed)


@dataclass
class Outcome:
    reason: str = ""
    """Why it failed, in one line; empty if it did not."""
    blame: Literal["", "input", "output", "code"] = ""
    """A value or a file that was refused; the disk or ffmpeg; or any other exception. Empty for a crash or a
    time limit."""
    metrics: dict[str, Metric] = field(default_factory=dict)
    measures: dict[str, Metric] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    video: bytes = b""
    log: str = ""
    trace: Trace = field(default_factory=Trace)


class WorkerLost(Exception):
    """A job's worker went away, through no known fault of the job."""
