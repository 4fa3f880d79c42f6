"""The output folder. Whenever the command is killed, each file in it is whole. See docs/formats.md."""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import filelock

from taichi_phys.errors import SceneError, SimulationError
from taichi_phys.files import written_through
from taichi_phys.studies.batch import assets
from taichi_phys.studies.batch.cases import Case, text_of
from taichi_phys.studies.batch.jobs import Options, Outcome
from taichi_phys.studies.batch.run import Run
from taichi_phys.version import __version__

FORMAT, VERSION = "taichi_phys run", 1

OWN = ".taichi-phys-batch"
"""The folder that marks an output as ours, and holds its lock and the work in progress."""

RECORD, VIDEO, LOG = "run.json", "video.mp4", "log.txt"


class Folder(contextlib.ExitStack):
    def __init__(self, path: Path, scene: str, options: Options) -> None:
        super().__init__()
        self.path, self._scene = path, scene
        self._recipe = options._asdict() | {"size": list(options.size), "taichi_phys": __version__}
        try:
            self._claim()
        except filelock.Timeout:
            raise SceneError(
                f"Another batch is writing to '{path}'. Wait for it, or choose another."
            ) from None
        except OSError as error:
            raise SceneError(f"Cannot write to '{path}': {error.strerror}. Choose another folder.") from None

    def finished(self, case: Case) -> Run | None:
        """The run, if it went well and nothing that it depends on has changed since."""
        home = self._home_of(case)
        try:
            record = json.loads((home / RECORD).read_bytes())
            is_newer = record["version"] > VERSION
            if not is_newer:
                return self._run_of(case, record) if self._is_current(record, home) else None
        except (OSError, ValueError, KeyError, TypeError, AttributeError):  # it is missing or damaged
            return None
        raise SceneError(
            f"'{home / RECORD}' is from a later release. Upgrade taichi-phys, or use another folder."
        )

    def store(self, case: Case, outcome: Outcome) -> Run:
        """A failure of the disk or of ffmpeg says nothing of the run, so its earlier result stays."""
        if outcome.blame == "output":
            return Run(*case, "failed", outcome.reason, measures=outcome.measures, warnings=outcome.warnings)
        record = {
            "format": FORMAT,
            "version": VERSION,
            "scene": self._scene,
            "parameters": {name: text_of(value) for name, value in case.values.items()},
            "recipe": self._recipe,
            "inputs": assets.inputs_of(outcome.trace),
            "status": "failed" if outcome.reason else "ok",
            "reason": outcome.reason,
            "metrics": outcome.metrics,
            "measures": outcome.measures,
            "warnings": outcome.warnings,
            "video_bytes": len(outcome.video),
        }
        files = {
            VIDEO: outcome.video,
            LOG: outcome.log.encode(),
            RECORD: json.dumps(record, indent=1).encode(),
        }
        self.write(self._home_of(case), files)
        return self._run_of(case, record)

    def write(self, home: Path, files: dict[str, bytes]) -> None:
        """None is replaced until all are on the disk. One with no content is removed."""
        try:
            for name in filter(files.get, files):
                with written_through(self.scratch / name) as file:
                    file.write(files[name])
            home.mkdir(parents=True, exist_ok=True)
            if RECORD in files:  # it goes first and comes last, so that it never vouches for another video
                (home / RECORD).unlink(missing_ok=True)
            for name, content in files.items():
                if content:
                    (self.scratch / name).replace(home / name)
                else:
                    (home / name).unlink(missing_ok=True)
        except OSError as error:
            cure = (
                "The finished runs are kept: check the folder and its free space, and run the command again."
            )
            raise SimulationError(f"Cannot write to '{home}': {error.strerror}. {cure}") from None

    def _claim(self) -> None:
        own, is_new = self.path / OWN, not self.path.exists()
        if not is_new and not own.is_dir() and any(self.path.iterdir()):
            raise SceneError(
                f"'{self.path}' holds files that are not a batch's. Choose a new or empty folder."
            )
        own.mkdir(parents=True, exist_ok=True)
        self.enter_context(filelock.FileLock(own / "lock", timeout=0))
        self.callback(self._leave_no_trace_if_unused, is_new)
        for abandoned in own.glob("work-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        self.scratch = Path(tempfile.mkdtemp(prefix="work-", dir=own.absolute()))
        self.callback(shutil.rmtree, self.scratch, ignore_errors=True)

    def _leave_no_trace_if_unused(self, is_new: bool) -> None:
        with contextlib.suppress(OSError):
            if [each.name for each in self.path.iterdir()] == [OWN]:
                shutil.rmtree(self.path if is_new else self.path / OWN)

    def _home_of(self, case: Case) -> Path:
        return self.path / "runs" / case.name

    def _is_current(self, record: dict[str, Any], home: Path) -> bool:
        return (
            (record["status"], record["scene"], record["recipe"]) == ("ok", self._scene, self._recipe)
            and (home / VIDEO).stat().st_size == record["video_bytes"]
            and assets.are_unchanged(record["inputs"])
        )

    def _run_of(self, case: Case, record: dict[str, Any]) -> Run:
        facts = {name: record[name] for name in ("status", "reason", "metrics", "measures", "warnings")}
        video, log = (self._home_of(case) / name for name in (VIDEO, LOG))
        return Run(*case, **facts, video=video if video.exists() else None, log=log if log.exists() else None)
