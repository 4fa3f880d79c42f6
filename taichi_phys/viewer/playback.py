"""A simulation on show: its last two states, what they look like, and the hand that meddles with it."""

import itertools
import math
from collections.abc import Set
from typing import Any

from taichi_phys.arrays import Floats
from taichi_phys.render.drawlist import DrawList, Model, Snapshot
from taichi_phys.render.framing import Framing
from taichi_phys.render.overlays import overlaid
from taichi_phys.render.view import View
from taichi_phys.simulation.hand import Hand
from taichi_phys.simulation.retuning import retune
from taichi_phys.simulation.simulation import Simulation
from taichi_phys.viewer.knobs import Tuning
from taichi_phys.viewer.readings import Readings

WIDESCREEN = 16 / 9
"""A scene's own camera was placed for a video of this shape."""

_versions = itertools.count()


class Playback:
    def __init__(self, sim: Simulation, aspect: float, ignores_camera: bool) -> None:
        self.sim, self._aspect = sim, aspect
        self.ignores_camera = ignores_camera
        """Whether the automatic view frames the action, even if the scene has a camera."""
        self.hand, self.tuning, self.readings = Hand(sim), Tuning(sim), Readings(sim)
        self._begin()

    def _begin(self) -> None:
        self.has_failed, self.version = False, next(_versions)
        """It changes whenever the state does."""
        self._model = Model(self.sim._world)
        self._earlier = self._latest = self._model.note(Snapshot.of(self.sim._world))
        self.frame(self._aspect)

    def step(self) -> None:
        try:
            with self.readings.timing():
                self.hand.step()
        except BaseException:
            self.has_failed = True
            raise
        self._earlier, self._latest = self._latest, self._model.note(Snapshot.of(self.sim._world))
        self.version = next(_versions)

    def reset(self) -> None:
        self.hand.reset()
        self._begin()

    def retune(self, changes: dict[str, Any]) -> None:
        retune(self.sim, **self.tuning.settings(changes))
        self.tuning.values |= changes
        self._look_again()

    def toggle_pin(self, origin: Floats, direction: Floats) -> bool:
        if was_cloth := self.hand.toggle_pin(origin, direction):
            self._look_again()
        return was_cloth

    def frame(self, aspect: float) -> None:
        """Start the automatic view anew, from where things are now."""
        if not self.has_failed:
            self._framing = Framing(self.sim._world, self._model, aspect, self.ignores_camera)
            self._aspect = aspect

    def snapshot(self, behind: float) -> Snapshot:
        """A share of a step before the latest state."""
        return self._latest.towards(self._earlier, behind) if behind else self._latest

    def view(self, snapshot: Snapshot, aspect: float) -> View:
        if aspect != self._aspect:
            self.frame(aspect)
        view = self._framing.view(snapshot)
        if self.ignores_camera or not self.sim._world.scene.camera or aspect >= WIDESCREEN:
            return view
        return view._replace(fov=2 * math.atan(math.tan(view.fov / 2) * WIDESCREEN / aspect))

    def drawn(self, snapshot: Snapshot, overlays: Set[str]) -> DrawList:
        """After a failure the snapshots are still good, but the world may hold NaN."""
        drawn = self._model.posed(snapshot)
        if self.has_failed or not overlays:
            return drawn
        return overlaid(drawn, self._model, self.sim._world, snapshot, overlays)

    def _look_again(self) -> None:
        self._earlier = self._latest = Snapshot.of(self.sim._world)
        self.version = next(_versions)
