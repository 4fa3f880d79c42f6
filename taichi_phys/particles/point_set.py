"""A cloth, a rope or a soft body as points with a skin, and what the step asks of its material."""

import abc
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Array, Floats, Ints, reciprocal
from taichi_phys.runtime.memory import Buffer
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.deformable import Deformable, pins_at, placed

MOST_RATE_FOR_BLOWS = 30_000.0
"""Substeps a second."""


class Skin(NamedTuple):
    """What collides."""

    rest: Floats
    """All the points, laid out so that their distances are those through the material."""
    triangles: Ints
    """A rope's link repeats its second point."""
    spreads: Floats
    """At each point: the radius of the widest circle round one of its triangles, m. Zero inside a solid."""
    radius: float
    """Against other skins and meshes, m. It is above zero, for sides to be told by."""
    margin: float
    """Against the ground and simple shapes, m."""
    is_solid: bool = False
    """Whether the triangles face out from a volume."""
    is_made: bool = False
    """Whether it was made for the user, who then cannot mend a place where it crosses itself."""


class Burden(NamedTuple):
    """What an object may have to bear beyond its own weight."""

    gravity: float
    """m/s²."""
    mass: float
    """kg that is tied to it, or that could come to lie on it."""
    blows: Floats = np.zeros((0, 3))
    """The mass, the speed and the radius of each thing that could hit it."""
    is_tied: bool = False
    """To a body, at any time."""


class PointSet:
    """NumPy only. Its points are the user's vertices, unless a subclass maps between them."""

    def __init__(self, item: Deformable, rest: Floats, masses: Floats, skin: Skin) -> None:
        self.item, self.rest, self.masses, self.skin = item, rest, masses, skin
        """`rest` is in the object's own axes."""
        self.pins = self.points_of(np.asarray(item.pins))
        self.driven = self.pins if item.pin_motion else self.pins[:0]
        """The pins that follow `pin_motion`."""
        self.inverse_masses = reciprocal(masses)
        self.inverse_masses[self.pins] = 0

    def __len__(self) -> int:
        return len(self.masses)

    def least_rate(self, burden: Burden) -> float:
        """The substeps a second that it wants."""
        return 0.0

    def is_crushed(self, positions: Floats) -> bool:
        """Whether its skin may have to pass through itself for it to regain its shape."""
        return False

    def points_of(self, vertices: Ints) -> Ints:
        """Those that must be held for these vertices to be."""
        return vertices

    def pin_targets(self, time: float) -> Floats:
        """Where `pin_motion` puts each of `driven`."""
        return pins_at(self.item, time)

    def to_vertices(self, of_points: Floats) -> Floats:
        return of_points

    def to_points(self, of_vertices: Floats) -> Floats:
        return of_vertices

    def vertex_masses(self) -> Floats:
        return self.masses.copy()

    def start_positions(self) -> Floats:
        return placed(self.item, self.rest)

    def start_velocities(self) -> Floats:
        given = np.broadcast_to(np.asarray(self.item.velocity, float), self.item._vertices.shape)
        return self.point_velocities(given)

    def point_velocities(self, of_vertices: Floats) -> Floats:
        """Pins and stray vertices take no velocity."""
        return self.to_points(of_vertices) * (self.inverse_masses > 0)[:, None]


class Material(abc.ABC):
    """The inner forces of all the objects of one kind. A `part` is an object's index among those.

    A substep first moves the points' offsets as if they were free. A pass then corrects the offsets, and
    contacts follow; all that is added to the velocities. A point's inverse mass may fall while running, when
    it is tied to a body.
    """

    @abc.abstractmethod
    def record_frame_start(self, recorder: Recorder) -> None:
        """The anchors have moved."""

    def record_forces(self, recorder: Recorder, substep: int) -> None:  # noqa: B027
        """Before the points move: what it holds in their accelerations."""

    @abc.abstractmethod
    def record_pass(self, recorder: Recorder, first: bool, last: bool) -> None:
        """One iteration of a substep."""

    def record_frame_end(self, recorder: Recorder) -> None:  # noqa: B027
        """The anchors are up to date."""

    def note_masses(self) -> None:  # noqa: B027
        """Points have been tied or released."""

    def head_for(self, time: float) -> None:  # noqa: B027
        """Prepare the frame that ends then."""

    @property
    @abc.abstractmethod
    def changing(self) -> list[Buffer]:
        """All of its own that substeps change, so that they can be done again."""

    @abc.abstractmethod
    def reset(self) -> None:
        """The points are at their start."""

    @abc.abstractmethod
    def calm(self, part: int, positions: Floats) -> None:
        """One object was put at `positions`, and did not move there."""

    @abc.abstractmethod
    def read(self) -> dict[str, Array]:
        """What a run goes on from beside the points, in an order that no back end changes."""

    @abc.abstractmethod
    def write(self, state: dict[str, Array]) -> None: ...

    @abc.abstractmethod
    def energy(self, part: int, positions: Floats) -> float:
        """Elastic, J."""
