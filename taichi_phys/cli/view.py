"""taichi-phys view."""

import contextlib

from taichi_phys.cli.run import sides_of
from taichi_phys.cli.watched_scene import WatchedScene
from taichi_phys.inputs import scene_files
from taichi_phys.runtime.backend import init
from taichi_phys.viewer.view import checked_size
from taichi_phys.viewer.viewer import Viewer
from taichi_phys.viewer.window import require_window


def view(name: str, settings: list[str], size: str, paused: bool, backend: str) -> None:
    sides = checked_size(sides_of(size))
    with contextlib.closing(WatchedScene(scene_files.find(name), settings)) as scene:
        require_window()
        require_window(init(backend))
        with Viewer(scene, sides, paused) as viewer:
            viewer.run()
