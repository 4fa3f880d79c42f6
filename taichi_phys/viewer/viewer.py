"""The window's loop: read the input, step, draw, show."""

import collections
import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from taichi_phys.arrays import Pixels
from taichi_phys.runtime.interludes import interludes
from taichi_phys.simulation.hand import Hand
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
from taichi_phys.viewer.status import BUILDING, CURES, status_of, title_of_keys
from taichi_phys.viewer.window import Input, Window

FPS = 60
SLUGGISH = 0.1
"""Seconds. A change that takes longer waits until its slider is let go."""

ATTENTION, STALE = 0.05, 1.0
"""Seconds between two looks at the input during a step or a build, and between two pictures with none."""


class _Closed(BaseException):
    """Cuts a build short, as Ctrl-C would."""


class Viewer(contextlib.ExitStack):
    def __init__(self, source: Source, size: tuple[int, int], is_paused: bool) -> None:
        super().__init__()
        self.source, self.window = source, Window(f"taichi_phys: {source.name}", size)
        self.camera, self.clock, self.notices = OrbitCamera(), Clock(), Notices()
        self.controls, self.screen = Controls(self.camera), Screen(self.camera)
        self.panel, self.captures = Panel(self.window), Captures(source.name, self.notices.tell)
        self.playback: Playback | None = None
        self.has_panel, self.clock.is_paused = True, is_paused
        self._stepping = self._retuning = 0.0
        """The seconds that each last took."""
        self._is_building, self._shown_at = False, 0.0
        self._inputs = collections.deque[Input]()
        """Those that wait for the end of a step."""
        self._actions: dict[str, Callable[[Playback], object]] = {
            "n": self._step_once,
            "r": self._reset,
            "f": self._frame,
            "p": self._pin,
            "i": lambda _: self.captures.screenshot(self._sharp_picture()),
            "v": self._toggle_video,
            "k": lambda playback: self.captures.checkpoint(playback.sim),
        }
        """The keys that need the simulation."""
        for close in self.window.close, self.screen.easel.close, self._let_go, self.captures.end_video:
            self.callback(close)

    @property
    def layout(self) -> Layout:
        return laid_out(self.window.size, self.has_panel, self.notices.current())

    def run(self) -> None:
        with contextlib.suppress(_Closed):
            self.load({})
            while self.window.is_open:
                self.tick()

    def load(self, changes: dict[str, object]) -> None:
        """If it fails, what was running goes on. A slider that asked too much just goes back."""
        self._is_building, ignores_camera = True, bool(self.playback and self.playback.ignores_camera)
        for _ in range(2):  # a window's first frame has no text
            self._show()
        with self.notices.catching(None if changes and self.playback else "load"), self._attentive():
            sim, self.playback = self.source.load(changes), None
            self.notices.errors.clear()
            self.playback = Playback(sim, self.layout.aspect, ignores_camera)
            self.screen.easel.forget_costs()
        self._is_building = False
        self.clock.restart()
        self._ticked = time.perf_counter()

    def tick(self) -> None:
        period = 1 / (VIDEO_FPS if self.captures.is_filming else FPS)
        time.sleep(max(self._ticked + period - time.perf_counter(), 0))
        started = time.perf_counter()
        elapsed, self._ticked = started - self._ticked, started
        latest = self._listen()
        for _ in range(len(self._inputs)):
            self._obey(self._inputs.popleft(), self._sound.hand if self._sound else None)
        self._apply_sliders(is_sliding="LMB" in latest.held)
        if self.source.has_changed():
            self.load({})
        before = self.screen.subject
        if playback := self._sound:
            self._advance(playback, elapsed)
        with self.notices.catching():
            self._draw(is_hurried=not self.captures.is_filming)
            if self.captures.is_filming and self.screen.subject != before:
                self.captures.film(self.screen.picture)
        self._show()

    @property
    def _sound(self) -> Playback | None:
        """Unless it has failed."""
        return self.playback if self.playback and not self.playback.has_failed else None

    def _attentive(self) -> contextlib.AbstractContextManager[None]:
        return interludes(self._attend, ATTENTION)

    def _attend(self) -> None:
        """In the middle of a step or a build. An input that needs the simulation waits, with all after it."""
        with self.notices.catching():
            given, layout = self._listen(), self.layout
            must_wait = self.controls.needs_hand(given, layout) or self._actions.keys() & given.pressed
            if len(self._inputs) == 1 and not must_wait:
                self._obey(self._inputs.pop(), hand=None)
            if not (given.is_idle or self._inputs) or time.perf_counter() - self._shown_at > STALE:
                self.screen.paint(self.layout, self.screen.easel.grain_in_motion(stepping=0))
                self._show()
        if self._is_building and not self.window.is_open:
            raise _Closed

    def _listen(self) -> Input:
        given, layout = self.window.read(), self.layout
        self.window.take_wheel(not layout.box_at(given.cursor))
        self.panel.keep_in_place(given, layout)
        self._inputs.append(given)
        return given

    def _obey(self, given: Input, hand: Hand | None) -> None:
        keys = []
        with self.notices.catching():
            keys = self.controls.handle(given, self.layout, hand)
        for key in keys:
            with self.notices.catching():
                self._press(key)

    def _apply_sliders(self, is_sliding: bool) -> None:
        if self.panel.tuned and not (is_sliding and self._retuning > SLUGGISH):
            changes, self.panel.tuned = self.panel.tuned, {}
            self._retune(changes)
        if self.panel.parameters and not is_sliding:
            changes, self.panel.parameters = self.panel.parameters, {}
            self.load(changes)

    def _press(self, key: str) -> None:
        if key == "Escape":
            self.window.ask_to_close()
        elif key == "h":
            self.has_panel = not self.has_panel
        elif key == " ":
            self.clock.toggle_pause()
        elif key == "s":
            self.clock.slow_down()
        elif key in OVERLAY_KEYS:
            self.screen.overlays ^= {OVERLAY_KEYS[key]}
        elif key in self._actions and self.playback:
            self._actions[key](self.playback)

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
            with self.notices.catching(), self.source.blaming(), self._attentive():
                playback.retune(changes)
            self._retuning = time.perf_counter() - started

    def _advance(self, playback: Playback, elapsed: float) -> None:
        """A video gets every frame, however long it takes."""
        started, is_filming = time.perf_counter(), self.captures.is_filming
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
        with self.notices.catching("run"), self.source.blaming(), self._attentive():
            yield

    def _sharp_picture(self) -> Pixels:
        self._draw(is_hurried=False)
        return self.screen.picture

    def _draw(self, is_hurried: bool) -> None:
        if self.playback:
            self.screen.look(self.playback, self.clock.behind, self.layout.aspect)
            stepping = 0 if self.controls.is_moving_camera else self._stepping
            grain = self.screen.easel.grain_in_motion(stepping) if is_hurried else SHARP
            self.screen.paint(self.layout, grain)

    def _show(self) -> None:
        layout = self.layout
        with self.notices.catching():
            self.window.set_picture(self.screen.composed(layout))
        if self.has_panel:
            status = BUILDING if self._is_building else status_of(self.playback, self.clock, self.captures)
            self.panel.side(layout, status, self.source, self.playback, self.screen.seconds)
            self.panel.keys(layout, title_of_keys(self.screen.overlays))
        if layout.notices:
            self.panel.notices(layout, next((CURES[topic] for topic in self.notices.errors), "Messages"))
        self.window.show()
        self._shown_at = time.perf_counter()

    def _let_go(self) -> None:
        if self.playback:
            self.playback.hand.release()
