"""Which slot holds which particle, and which are alive. NumPy only.

An emitter has a ring of slots. Its k-th particle is born at start + k / rate, so who lives follows from the
time alone.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Floats, Ints
from taichi_phys.errors import SceneError
from taichi_phys.scene.emitter import Emitter, emitters_of
from taichi_phys.scene.matter import Fluid, Grains, Matter, Particles, len_of

FIRST_SECONDS, FIRST_SLOTS = 8.0, 2**20
"""A ring starts with room for this long, or this many. It doubles between frames if it needs more."""

MOST_SLOTS = 2**26

ID_BITS = 40
"""An id is the number of a particle's emitter, and then its own in this many bits."""


class Ring(NamedTuple):
    emitter: Emitter
    first: int
    size: int

    def alive(self, time: float) -> range:
        return range(born(self.emitter, time - self.emitter.lifetime), born(self.emitter, time))


def born(emitter: Emitter, time: float) -> int:
    """How many it has emitted before a time."""
    return math.ceil(max(min(time, emitter.stop) - emitter.start, 0) * emitter.rate * (1 - 1e-12) - 1e-9)


def ring_size(emitter: Emitter, until: float) -> int:
    most = min(emitter.lifetime, emitter.stop - emitter.start) * emitter.rate + 2
    size, needed = math.ceil(min(FIRST_SECONDS * emitter.rate, FIRST_SLOTS)), min(born(emitter, until), most)
    while size < needed:
        size *= 2
    if needed > MOST_SLOTS:
        raise SceneError(
            f"{checks.label(emitter)} would have more than {MOST_SLOTS:,} particles at once. "
            "Give it a lifetime, a stop, or a lower rate."
        )
    return int(min(size, most))


class Roster:
    def __init__(self, objects: Sequence[Matter], emitters: Sequence[Emitter], until: float) -> None:
        """With room for all that live up to the time `until`."""
        self.objects, self.count = objects, 0
        self.rings: list[list[Ring]] = []
        self.spans: list[slice] = []
        """Each object's slots: those that it starts with, and then its rings."""
        for matter in objects:
            own = emitters_of(matter, emitters)
            sizes = [ring_size(emitter, until) for emitter in own]
            firsts = list(itertools.accumulate(sizes, initial=self.count + len_of(matter)))
            self.rings.append(list(map(Ring, own, firsts, sizes)))
            self.spans.append(slice(self.count, firsts[-1]))
            self.count = firsts[-1]

    @property
    def all_rings(self) -> list[Ring]:
        return list(itertools.chain(*self.rings))

    def is_sized_for(self, until: float) -> bool:
        return all(ring.size == ring_size(ring.emitter, until) for ring in self.all_rings)

    def slots(self, index: int, time: float) -> Ints:
        """Of an object's living particles, in the order that the user sees."""
        rings = [ring.first + _numbers(ring.alive(time)) % ring.size for ring in self.rings[index]]
        return np.concatenate([self.spans[index].start + np.arange(len_of(self.objects[index])), *rings])

    def all_slots(self, time: float) -> Ints:
        return np.concatenate([self.slots(index, time) for index in range(len(self.objects))])

    def ids(self, index: int, time: float) -> Ints:
        rings = [(k << ID_BITS) + _numbers(ring.alive(time)) for k, ring in enumerate(self.rings[index], 1)]
        return np.concatenate([np.arange(len_of(self.objects[index])), *rings])

    def radii(self) -> Floats:
        return self.per_slot([radius_of(matter) for matter in self.objects])

    def masses(self) -> Floats:
        return self.per_slot([mass_of(matter) for matter in self.objects])

    def rows(self, first_column: Floats, of_objects: Sequence[Sequence[float]]) -> Floats:
        """A row for each slot, whose other columns are its object's."""
        sizes = [span.stop - span.start for span in self.spans]
        return np.column_stack([first_column, np.repeat(np.array(of_objects, np.float32), sizes, axis=0)])

    def per_slot(self, values: Sequence[ArrayLike]) -> Floats:
        """From each object's one value, or its value for each. Emitted particles draw from those."""
        result = np.zeros(self.count)
        for matter, span, rings, value in zip(self.objects, self.spans, self.rings, values, strict=True):
            choices = np.ravel(np.asarray(value, float))
            result[span.start : span.start + len_of(matter)] = choices[: len_of(matter)]
            for ring in rings:
                draws = np.random.default_rng(ring.emitter.seed).random(ring.size if len(choices) > 1 else 1)
                result[ring.first : ring.first + ring.size] = choices[(draws * len(choices)).astype(int)]
        return result


def radius_of(matter: Matter) -> Floats:
    assert isinstance(matter, Particles | Grains | Fluid)
    return np.asarray(matter.spacing / 2 if isinstance(matter, Fluid) else matter.radius, float)


def mass_of(matter: Matter) -> Floats:
    if isinstance(matter, Grains):
        return matter.density * 4 / 3 * np.pi * radius_of(matter) ** 3
    assert isinstance(matter, Particles | Fluid)
    return np.asarray(matter.density * matter.spacing**3 if isinstance(matter, Fluid) else matter.mass, float)


def _numbers(numbers: range) -> Ints:
    return np.arange(numbers.start, numbers.stop, dtype=np.int64)
