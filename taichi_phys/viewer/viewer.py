"""The window's loop: read the input, step, draw, show."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from taichi_phys.arrays import Pixels
from taichi_phys.viewer.camera import OrbitCamera
from taichi_phys.viewer.captures import VIDEO_FPS, Captures
from taichi_phys.viewer.clock import Clock
from taichi_phys.viewer.controls import Controls
from taichi_phys.viewer.easel import SHARP
from taichi_phys.viewer.layout import OVERLAY_KEYS, Layout, laid_out
from taichi_phys.viewer.notices import Notices
from taichi_phys.viewer.panel import Panel
from taichi_phys.viewer.playback import Playback
from taichi_phys.viewer.screen import Screen
from taichi_phys.viewer.source import Source
from taichi_phys.viewer.window import Window

FPS = 60
SLUGGISH = 0.1
"""Seconds. Slower steps wait while the camera is dragged, and slower changes until a slider is let go."""

BUILDING = [("warning", "Building..."), ("", "A first run compiles kernels.")]
CURES = {"load": "Error: mend the scene, and save it", "run": "Stopped: R starts again"}


class Viewer(contextlib.ExitStack):
    def __init__(self, source: Source, size: tuple[int, int], is_paused: bool) -> None:
        super().__init__()
        self.source, self.window = source, Window(f"taichi_phys: {source.name}", size)
        self.camera, self.clock, self.notices = OrbitCamera(), Clock(), Notices()
        self.controls, self.screen, self.panel = (
            Controls(self.camera),
            Screen(self.camera),
            Panel(self.window),
        )
        self.captures = Captures(source.name, self.notices.tell)
        self.playback: Playback | None = None
        self.has_panel, self.is_done, self.clock.is_paused = True, False, is_paused
        self._stepping = self._retuning = 0.0
        """The seconds that each last took."""
        for close in self.window.close, self.screen.easel.close, self._let_go, self.captures.end_video:
            self.callback(close)

    @property
    def layout(self) -> Layout:
        return laid_out(self.window.size, self.has_panel, self.notices.current())

    def run(self) -> None:
        self.load({})
        while self.window.is_open and not self.is_done:
            self.tick()

    def load(self, changes: dict[str, object]) -> None:
        """If it fails, what was running goes on. A slider that asked too much just goes back."""
        for _ in range(2):  # a window's first frame has no text
            self._show(building=True)
        with self.notices.catching(None if changes and self.playback else "load"):
            sim, self.playback = self.source.load(changes), None
            self.notices.errors.clear()
            self.playback = Playback(sim, self.layout.aspect)
            self.screen.easel.forget_costs()
        self.clock.restart()
        self._ticked = time.perf_counter()

    def tick(self) -> None:
        time.sleep(
            max(self._ticked + 1 / (VIDEO_FPS if self.captures.is_filming else FPS) - time.perf_counter(), 0)
        )
        started = time.perf_counter()
        elapsed, self._ticked = started - self._ticked, started
        self._obey(elapsed)
        if self.source.has_changed():
            self.load({})
        if playback := self._sound:
            self._advance(playback, elapsed)
        self._draw(is_hurried=not self.captures.is_filming, films=self.captures.is_filming)
        self._show()

    @property
    def _sound(self) -> Playback | None:
        """Unless it has failed."""
        return self.playback if self.playback and not self.playback.has_failed else None

    def _obey(self, elapsed: float) -> None:
        given, layout, playback = self.window.read(), self.layout, self._sound
        self.window.take_wheel(not layout.box_at(given.cursor))
        self.panel.keep_in_place(given, layout)
        keys = []
        with self.notices.catching():
            keys = self.controls.handle(given, layout, playback.hand if playback else None, elapsed)
        for key in keys:
            with self.notices.catching():
                self._press(key)
        is_sliding = "LMB" in given.held
        if self.panel.tuned and not (is_sliding and self._retuning > SLUGGISH):
            changes, self.panel.tuned = self.panel.tuned, {}
            self._retune(changes)
        if self.panel.parameters and not is_sliding:
            changes, self.panel.parameters = self.panel.parameters, {}
            self.load(changes)

    def _press(self, key: str) -> None:
        actions: dict[str, Callable[[Playback], object]] = {
            "n": self._step_once,
            "r": self._reset,
            "f": self._frame,
            "p": self._pin,
            "i": lambda _: self.captures.screenshot(self._sharp_picture()),
            "v": self._toggle_video,
            "k": lambda playback: self.captures.checkpoint(playback.sim),
        }
        if key == "Escape":
            self.is_done = True
        elif key == "h":
            self.has_panel = not self.has_panel
        elif key == " ":
            self.clock.toggle_pause()
        elif key == "s":
            self.clock.slow_down()
        elif key in OVERLAY_KEYS:
            self.screen.overlays ^= {OVERLAY_KEYS[key]}
        elif key in actions and self.playback:
            actions[key](self.playback)

    def _step_once(self, playback: Playback) -> None:
        self.clock.is_paused = True
        self.clock.restart()
        if not playback.has_failed:
            with self._running():
                playback.step()

    def _reset(self, playback: Playback) -> None:
        self.notices.errors.pop("run", None)
        self.clock.restart()
        with self._running():
            playback.reset()

    def _frame(self, playback: Playback) -> None:
        """Pressed again, it changes between the scene's own camera and all that moves."""
        playback.ignores_camera ^= self.camera.is_following and not playback.has_failed
        playback.frame(self.layout.aspect)
        self.camera.follow()

    def _pin(self, playback: Playback) -> None:
        if not playback.has_failed and not playback.toggle_pin(*self.controls.ray(self.layout)):
            self.notices.tell("To pin or unpin cloth, point at it and press P.")

    def _toggle_video(self, playback: Playback) -> None:
        if self.captures.is_filming:
            self.captures.end_video()
        else:
            self.captures.start_video(self._sharp_picture())

    def _retune(self, changes: dict[str, Any]) -> None:
        """What has diverged starts again."""
        if playback := self.playback:
            if playback.has_failed:
                self._reset(playback)
            started = time.perf_counter()
            with self.notices.catching(), self.source.blaming():
                playback.retune(changes)
            self._retuning = time.perf_counter() - started

    def _is_waiting(self, playback: Playback) -> bool:
        is_sluggish = playback.readings.step_seconds > SLUGGISH
        return is_sluggish and self.controls.is_moving_camera and not self.captures.is_filming

    def _advance(self, playback: Playback, elapsed: float) -> None:
        """A video gets every frame, however long it takes."""
        started, is_filming = time.perf_counter(), self.captures.is_filming
        if not self._is_waiting(playback):
            seconds = 1 / VIDEO_FPS if is_filming else elapsed
            with self._running():
                for _ in self.clock.steps(seconds, playback.sim.solver.dt, may_drop=not is_filming):
                    playback.step()
        self._stepping = time.perf_counter() - started
        if self.has_panel and not playback.has_failed:
            with self.notices.catching():
                playback.readings.refresh(playback.version)

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        with self.notices.catching("run"), self.source.blaming():
            yield

    def _sharp_picture(self) -> Pixels:
        self._draw(is_hurried=False, films=False)
        return self.screen.picture

    def _draw(self, is_hurried: bool, films: bool) -> None:
        if self.playback:
            grain = self.screen.easel.grain_in_motion(self._stepping) if is_hurried else SHARP
            with self.notices.catching():
                if self.screen.update(self.playback, self.clock.behind, self.layout, grain) and films:
                    self.captures.film(self.screen.picture)

    def _show(self, building: bool = False) -> None:
        layout, panel = self.layout, self.panel
        with self.notices.catching():
            self.window.set_picture(self.screen.composed(self.playback, layout))
        if self.has_panel:
            with panel.box(layout, "side", self.source.name):
                panel.lines(BUILDING if building else self._status())
                if self.playback:
                    panel.tuning(self.playback.tuning.knobs())
                panel.scene(self.source.parameters)
                if self.playback:
                    panel.readings(self.playback.readings, self.screen.seconds)
            shown = ", ".join(sorted(self.screen.overlays))
            with panel.box(layout, "keys", f"Keys (showing {shown})" if shown else "Keys"):
                panel.lines([("", line) for line in layout.legend])
        if layout.notices:
            title = next((CURES[topic] for topic in self.notices.errors), "Messages")
            with panel.box(layout, "notices", title):
                panel.lines([*layout.notices])
        self.window.show()

    def _status(self) -> list[tuple[str, str]]:
        """Always two lines, so that the sliders stay where they are."""
        if not self.playback:
            return [("error", "Nothing is running."), ("", "")]
        clock, sim = self.clock, self.playback.sim
        first = "", f"t = {sim.time:.2f} s on {sim.backend}"
        if self.captures.is_filming:
            first = "error", f"t = {sim.time:.2f} s, recording {self.captures.frames / VIDEO_FPS:.1f} s"
        if self.playback.has_failed:
            return [first, ("error", "Stopped")]
        if clock.is_paused:
            return [first, ("warning", "Paused" + f", speed x{clock.speed:g}" * (clock.speed < 1))]
        if self._is_waiting(self.playback):
            return [first, ("warning", "Waiting while the camera moves")]
        if clock.pace is not None:
            return [first, ("warning", f"Slow motion x{clock.pace:.2g}: cannot keep up")]
        return [first, ("news", "Running" if clock.speed == 1 else f"Slow motion x{clock.speed:g}")]

    def _let_go(self) -> None:
        if self.playback:
            self.playback.hand.release()
