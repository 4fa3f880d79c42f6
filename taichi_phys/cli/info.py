"""taichi-phys info."""

import platform
from importlib.metadata import version

import imageio_ffmpeg

from taichi_phys import __version__
from taichi_phys.inputs import scene_files
from taichi_phys.render.renderers import ggui_obstacle
from taichi_phys.runtime import backend
from taichi_phys.runtime.vulkan_devices import vulkan_devices
from taichi_phys.viewer.window import window_obstacle


def report() -> str:
    best = backend.best()
    obstacle, no_window = ggui_obstacle(best), window_obstacle(best)
    sections = {
        "Versions": {
            "taichi-phys": __version__,
            "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
            **{name: version(name) for name in ("taichi", "numpy", "scipy", "imageio")},
            "ffmpeg": _ffmpeg(),
        },
        "Back ends": {name: _state_of(name) + " (auto)" * (name == best) for name in backend.ARCHES},
        "Renderers": {
            "ggui": f"missing. {obstacle}" if obstacle else "available (auto)",
            "raster": "available" + " (auto)" * bool(obstacle),
        },
        "Viewer": {"window": f"missing. {no_window}" if no_window else "available"},
    }
    lines = []
    for title, rows in sections.items():
        lines += [title, *(f"  {name:12} {value}" for name, value in rows.items())]
    return "\n".join([*lines, "Scenes", f"  {', '.join(scene_files.shipped())}"])


def _state_of(name: str) -> str:
    if not backend.is_available(name):
        return f"missing. {backend.CURES[name]}"
    if name != "vulkan":
        return "available"
    return "available: " + ", ".join(f"{device.name} [{device.kind}]" for device in vulkan_devices())


def _ffmpeg() -> str:
    try:
        return str(imageio_ffmpeg.get_ffmpeg_version())
    except (OSError, RuntimeError):
        return "missing. Try: pip install --force-reinstall imageio-ffmpeg"
