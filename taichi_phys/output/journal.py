"""What a killed run goes on from: a checkpoint, and all that the outputs had read up to it.

Half a video or half a USD file cannot be continued, so a resumed run writes its outputs anew, from the steps
that were kept. They come out as if it had never stopped.
"""

import json
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Array
from taichi_phys.collision.colliders import Poses
from taichi_phys.errors import SceneError, SimulationError, warn
from taichi_phys.files import STAGING_PREFIX, written_through
from taichi_phys.interrupts import interrupts_deferred
from taichi_phys.output.moments import READINGS, Moment, Source
from taichi_phys.output.targets import reporting_disk_errors
from taichi_phys.particles.cloud import Cloud
from taichi_phys.particles.point_set import PointSet
from taichi_phys.particles.sheet import Sheet
from taichi_phys.render.drawlist import Snapshot
from taichi_phys.runtime.profiling import charged_to
from taichi_phys.scene.joints import Joint
from taichi_phys.scene.matter import Matter, Particles
from taichi_phys.simulation.checkpoint import DAMAGE
from taichi_phys.simulation.simulation import Simulation
from taichi_phys.simulation.world import World

FORMAT, VERSION = "taichi_phys run", 1


class Journal:
    """A folder beside the first output. docs/formats.md gives its layout."""

    def __init__(self, output: Path, every: float | None, resume: bool, terms: Mapping[str, object]) -> None:
        """`every` is in simulated seconds. `terms` must be the same when the run is resumed."""
        self._folder = output.with_name(f"{output.name}.checkpoint").absolute()
        self._shown = output.with_name(self._folder.name)
        self._state, self._header = self._folder / "state.npz", self._folder / "run.json"
        self._terms, self._resumes = terms, resume
        self._source: _KeptSource | None = None
        every = checks.checked("run", "--checkpoint-every", every, checks.optional(checks.positive))
        self._earlier = self._read_header() if os.path.lexists(self._folder) else {}
        if resume and not self._earlier:
            raise SceneError(
                f"There is no checkpoint '{self._shown}' to resume. Give the killed run's first -o, "
                "or drop --resume to start."
            )
        if not resume and self._has_checkpoint:
            raise SceneError(
                f"'{self._shown}' holds an unfinished run. Add --resume, or delete it to start again."
            )
        self._every: float = every or self._earlier["every"]

    @property
    def _has_checkpoint(self) -> bool:
        return self._state.exists()

    def open(self, sim: Simulation, stagings: Sequence[Path]) -> Source:
        """Take `sim` from its start to the checkpoint, if there is one. A kill would leave `stagings`."""
        trails = any(isinstance(item, Particles) and item.trail for item in sim._world.objects)
        terms = {**self._terms, "trails": trails}
        source = _KeptSource(sim, self._folder, self._state, max(round(self._every / sim.solver.dt), 1))
        if self._has_checkpoint:
            sim.restore(self._state)
            self._require_same(sim, terms)
        if self._resumes:
            print(f"Resuming from {sim.time:g} s. The frames before it are written again.", file=sys.stderr)
        for folder in self._earlier.get("litter", []):
            if folder.name.startswith(STAGING_PREFIX):
                shutil.rmtree(folder, ignore_errors=True)
        header = {
            "every": self._every,
            "backend": sim.backend,
            "terms": terms,
            "litter": [*map(str, stagings)],
        }
        with interrupts_deferred(), reporting_disk_errors():
            self._folder.mkdir(exist_ok=True)
            self._source = source  # from here on, a failure removes a folder that has no checkpoint
            staged = self._header.with_suffix(".new")
            with written_through(staged) as file:
                file.write(json.dumps({"format": FORMAT, "version": VERSION, **header}).encode())
            staged.replace(self._header)
        return source

    def save(self) -> None:
        if self._source:
            self._source.save()

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        """The folder goes if the outputs are whole, or if there is nothing in it to go on from."""
        if not self._source:
            return
        if failure and self._has_checkpoint:
            if not issubclass(failure, SceneError):
                print(f"'{self._shown}' is kept. To go on from it, add --resume.", file=sys.stderr)
            return
        self._state.unlink(missing_ok=True)  # first, so that no kill leaves it without its steps
        shutil.rmtree(self._folder, ignore_errors=True)

    def _read_header(self) -> dict[str, Any]:
        try:
            header = json.loads(self._header.read_text())
            if header["format"] != FORMAT:
                raise ValueError(header["format"])
            if header["version"] <= VERSION:
                return {
                    "every": checks.positive(header["every"]),
                    "backend": str(header["backend"]),
                    "terms": dict(header["terms"]),
                    "litter": [*map(Path, header["litter"])],
                }
        except (*DAMAGE, checks.Invalid):
            raise SceneError(f"'{self._shown}' is not a run's checkpoint, or is damaged. Move it.") from None
        raise SceneError(f"'{self._shown}' is from a later release. Upgrade taichi-phys.")

    def _require_same(self, sim: Simulation, terms: Mapping[str, object]) -> None:
        for name, now in terms.items():
            if (was := self._earlier["terms"].get(name)) != now:
                raise SceneError(
                    f"'{self._shown}' is of a different run: it had {name} = {was}, and this one has {now}. "
                    "Repeat it as it was, or delete the checkpoint to start again."
                )
        if (was := self._earlier["backend"]) != sim.backend:
            warn(f"The run began on {was} and is resumed on {sim.backend}, so its last bits will differ.")


class _KeptSource(Source):
    """Takes every reading, so that a resumed run may ask for other outputs."""

    def __init__(self, sim: Simulation, folder: Path, state: Path, steps_apart: int) -> None:
        super().__init__(sim, READINGS.keys())
        self._folder, self._state, self._steps_apart = folder, state, steps_apart
        self._is_between_steps, self._sets = True, list(sim._world.sets)

    def advance(self, step: int) -> None:
        while self._sim._world.frame < step:
            with interrupts_deferred(), charged_to("host"):
                self._is_between_steps = False  # Ctrl-C, if it is pressed often enough, cuts into a step
                self._sim.step()
                self._is_between_steps = True
            if self._sim._world.frame % self._steps_apart == 0:
                self.save()

    def at(self, step: int) -> Moment:
        """A step is kept before the next is taken, so a checkpoint has all those before its own."""
        world, path = self._sim._world, self._folder / f"step{step:07}.npz"
        if step < world.frame:
            try:
                with np.load(path, allow_pickle=False) as stored:
                    return self._unpacked(stored, world, step * self.dt)
            except DAMAGE:
                raise SceneError(
                    f"'{path}' is missing or damaged. Delete its folder to start again."
                ) from None
        moment = super().at(step)
        with reporting_disk_errors(), written_through(path) as file:
            np.savez(file, **_packed(moment, world))
        return moment

    def save(self) -> None:
        if self._is_between_steps and self._sim._world.frame:
            try:
                with interrupts_deferred():
                    self._sim.save(self._state)
            except SceneError as error:
                raise SimulationError(str(error)) from None

    def _unpacked(self, stored: Mapping[str, Array], world: World, time: float) -> Moment:
        parts: list[tuple[slice, PointSet]] = []
        for index, each in enumerate(self._sets):
            if isinstance(each, Sheet) and f"triangles{index}" in stored:
                self._sets[index] = each = each.torn(stored[f"triangles{index}"])
            first = parts[-1][0].stop if parts else 0
            parts.append((slice(first, first + len(each)), each))
        clouds = [
            Cloud(matter, *(stored[f"cloud{index}.{name}"] for name in Cloud._fields[1:]))
            for index, matter in enumerate(item for item in world.objects if isinstance(item, Matter))
        ]
        joints = (world.objects[number] for number in stored["broken"])
        broken = frozenset(joint for joint in joints if isinstance(joint, Joint))
        poses = Poses(stored["positions"], stored["orientations"])
        snapshot = Snapshot(stored["points"], poses, parts, clouds, time, broken, world.colliders.pivots)
        return Moment(snapshot, {name: stored[name] for name in READINGS})


def _packed(moment: Moment, world: World) -> dict[str, Any]:
    snapshot = moment.snapshot
    arrays = {"points": snapshot.points, **snapshot.poses._asdict(), **moment.readings}
    arrays["broken"] = np.array(sorted(world.numbers[joint] for joint in snapshot.broken_joints), int)
    for index, (_, each) in enumerate(snapshot.parts):
        if isinstance(each, Sheet) and each.is_torn:
            arrays[f"triangles{index}"] = each.surface.triangles
    for index, cloud in enumerate(snapshot.clouds):
        arrays |= {f"cloud{index}.{name}": getattr(cloud, name) for name in Cloud._fields[1:]}
    return arrays
