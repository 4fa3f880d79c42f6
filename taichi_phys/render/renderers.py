"""Choosing a renderer."""

import sys
from typing import Protocol

from taichi_phys.arrays import Pixels
from taichi_phys.errors import SceneError, SimulationError
from taichi_phys.render.drawlist import DrawList
from taichi_phys.render.ggui import Ggui
from taichi_phys.render.raster import Rasteriser
from taichi_phys.render.view import View
from taichi_phys.runtime.backend import CURES, is_available
from taichi_phys.runtime.vulkan_devices import vulkan_devices

NAMES = "auto", "ggui", "raster"


class Renderer(Protocol):
    def draw(self, scene: DrawList, view: View) -> Pixels: ...
    def close(self) -> None: ...


def ggui_obstacle(backend: str) -> str | None:
    """Why GGUI cannot draw beside this back end, with the cure; None if it can."""
    if not is_available("vulkan"):
        return f"There is no Vulkan device. {CURES['vulkan']}"
    if backend == "cuda" and not any(device.is_gpu for device in vulkan_devices()):
        return "CUDA cannot share memory with Vulkan in software. Install NVIDIA's Vulkan driver."
    return None


def require(name: str, backend: str = "cpu") -> None:
    """Refuse a renderer that cannot draw. What stops it beside the CPU stops it beside any back end."""
    if name == "ggui" and (obstacle := ggui_obstacle(backend)):
        raise SceneError(f"The renderer 'ggui' is not available. {obstacle} Or use 'raster'.")


def open_renderer(name: str, backend: str, width: int, height: int) -> Renderer:
    require(name, backend)
    if name == "raster" or ggui_obstacle(backend):
        return Rasteriser(width, height)
    try:
        return Ggui(width, height)
    except SimulationError as error:
        if name == "ggui":
            raise
        print(f"taichi_phys: {error} Doing so.", file=sys.stderr)
        return Rasteriser(width, height)
