"""Where the viewer's simulation comes from."""

import contextlib
from collections.abc import Iterator
from typing import Protocol

from taichi_phys.simulation.simulation import Simulation


class Source(Protocol):
    name: str
    parameters: dict[str, object]
    """The values of the scene's own parameters."""

    def has_changed(self) -> bool:
        """Since the last `load`."""

    def load(self, changes: dict[str, object]) -> Simulation:
        """With other values for some parameters. If it fails, the last simulation is still good."""

    def blaming(self) -> contextlib.AbstractContextManager[None]:
        """Give an error in a function of the scene its line."""


class Given:
    """A simulation that the caller made, and still owns."""

    def __init__(self, sim: Simulation) -> None:
        self.name, self._sim = "scene", sim
        self.parameters: dict[str, object] = {}

    def has_changed(self) -> bool:
        return False

    def load(self, changes: dict[str, object]) -> Simulation:
        return self._sim

    @contextlib.contextmanager
    def blaming(self) -> Iterator[None]:
        yield
