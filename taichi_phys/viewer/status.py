"""The words that say what the viewer is doing."""

from collections.abc import Set

from taichi_phys.render.overlays import STRAIN_LEGEND
from taichi_phys.viewer.captures import VIDEO_FPS, Captures
from taichi_phys.viewer.clock import Clock
from taichi_phys.viewer.playback import Playback

BUILDING = [("warning", "Building..."), ("", "A first run compiles kernels.")]
CURES = {"load": "Error: mend the scene, and save it", "run": "Stopped: R starts again"}


def status_of(playback: Playback | None, clock: Clock, captures: Captures) -> list[tuple[str, str]]:
    """Always two lines, so that the sliders stay where they are."""
    if not playback:
        return [("error", "Nothing is running."), ("", "")]
    sim = playback.sim
    first = "", f"t = {sim.time:.2f} s on {sim.backend}"
    if captures.is_filming:
        first = "error", f"t = {sim.time:.2f} s, recording {captures.frames / VIDEO_FPS:.1f} s"
    if playback.has_failed:
        return [first, ("error", "Stopped")]
    if clock.is_paused:
        return [first, ("warning", "Paused" + f", speed x{clock.speed:g}" * (clock.speed < 1))]
    if clock.pace is not None:
        return [first, ("warning", f"Slow motion x{clock.pace:.2g}: cannot keep up")]
    return [first, ("news", "Running" if clock.speed == 1 else f"Slow motion x{clock.speed:g}")]


def title_of_keys(overlays: Set[str]) -> str:
    shown = [f"strain ({STRAIN_LEGEND})" if name == "strain" else name for name in sorted(overlays)]
    return f"Keys. Showing {', '.join(shown)}" if shown else "Keys"
