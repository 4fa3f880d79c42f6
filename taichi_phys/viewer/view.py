"""Opening the window on a simulation."""

from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.simulation.simulation import Simulation
from taichi_phys.viewer.source import Given
from taichi_phys.viewer.viewer import Viewer
from taichi_phys.viewer.window import require_window

SIDES = 200, 8192


def view(sim: Simulation, size: ArrayLike = (1280, 720), paused: bool = False) -> None:
    """Play with a simulation in a window, until that is closed. The simulation stays as it is left."""
    checks.checked("view", "sim", sim, checks.instance_of(Simulation, "a Simulation"))
    sim._world.memory.require_open("Simulation")
    sides, paused = checked_size(size), checks.checked("view", "paused", paused, checks.flag)
    require_window(sim.backend)
    with Viewer(Given(sim), sides, paused) as viewer:
        viewer.run()


def checked_size(size: ArrayLike) -> tuple[int, int]:
    width, height = checks.checked("view", "size", size, checks.several(2, checks.whole(*SIDES)))
    return width, height
