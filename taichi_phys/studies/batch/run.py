"""One run of a batch, as its user sees it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from taichi_phys.studies.batch.jobs import Metric


@dataclass(frozen=True)
class Run:
    name: str
    """Of its folder."""
    parameters: dict[str, Any]
    """Those that were given."""
    status: str = "pending"
    """'ok' or 'failed', once it has ended."""
    reason: str = ""
    """Why it failed."""
    metrics: dict[str, Metric] = field(default_factory=dict)
    """What the scene's `metrics` returned."""
    measures: dict[str, Metric] = field(default_factory=dict)
    """What is noted of any run: its timing, its worst strain and so on."""
    warnings: list[str] = field(default_factory=list)
    video: Path | None = None
    log: Path | None = None
    """What it printed, if anything."""
