"""Reading and setting the state of one cloth, or of some particles.

Reading gives a read-only copy. Assigning a whole array sets the state.
"""

from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Floats, Ints, read_only, split_precision
from taichi_phys.particles.swarm import Swarm
from taichi_phys.scene.matter import Matter
from taichi_phys.simulation.world import World


class Handle:
    __slots__ = ("_index", "_open_world")

    def __init__(self, world: World, index: int) -> None:
        self._open_world, self._index = world, index

    @property
    def _world(self) -> World:
        self._open_world.memory.require_open("Simulation")
        return self._open_world


class ClothHandle(Handle):
    """A cloth's state, by the vertex indices of its mesh."""

    __slots__ = ()

    @property
    def positions(self) -> Floats:
        """(n, 3), m. Setting them also moves the pins."""
        return self._per_vertex(self._world.points.read_positions())

    @positions.setter
    def positions(self, value: ArrayLike) -> None:
        world = self._world
        span, new = (
            world.spans[self._index],
            world.sheets[self._index].point_means(self._checked("positions", value)),
        )
        anchors, offsets = world.points.read_split_positions()
        anchors[span], offsets[span] = split_precision(new)
        world.points.write_split_positions(anchors, offsets)
        assert world.cloth is not None
        world.cloth.calm(self._index, new)
        world.note_placement()

    @property
    def velocities(self) -> Floats:
        """(n, 3), m/s. Pins take none: they stay, or follow `pin_motion`."""
        return self._per_vertex(self._world.points.read_velocities())

    @velocities.setter
    def velocities(self, value: ArrayLike) -> None:
        world = self._world
        velocities = world.points.read_velocities()
        new = world.sheets[self._index].point_velocities(self._checked("velocities", value))
        velocities[world.spans[self._index]] = new
        world.points.write_velocities(velocities)
        assert world.cloth is not None
        world.cloth.forget_accelerations()

    @property
    def masses(self) -> Floats:
        """(n,), kg."""
        return read_only(self._world.sheets[self._index].vertex_masses())

    @property
    def faces(self) -> Ints:
        """(m, 3): the mesh's triangles. Tearing appends vertices, and changes these to use them."""
        return read_only(self._world.sheets[self._index].faces())

    def _per_vertex(self, of_points: Floats) -> Floats:
        span, sheet = self._world.spans[self._index], self._world.sheets[self._index]
        return read_only(of_points[span][sheet.surface.point_of_vertex])

    def _checked(self, field: str, value: ArrayLike) -> Floats:
        sheet = self._world.sheets[self._index]
        check = checks.points(len(sheet.surface.point_of_vertex))
        return checks.checked(checks.label(sheet.cloth), field, value, check)


class MatterHandle(Handle):
    """Particles, grains or fluid: those that it started with, and then each emitter's, the oldest first."""

    __slots__ = ()

    @property
    def positions(self) -> Floats:
        """(n, 3), m. Setting them also moves the pins."""
        swarm, index = self._home
        return read_only(swarm.positions(index))

    @positions.setter
    def positions(self, value: ArrayLike) -> None:
        swarm, index = self._home
        swarm.assign(index, positions=self._checked("positions", value))

    @property
    def velocities(self) -> Floats:
        """(n, 3), m/s. Pins take none."""
        swarm, index = self._home
        return read_only(swarm.velocities(index))

    @velocities.setter
    def velocities(self, value: ArrayLike) -> None:
        swarm, index = self._home
        swarm.assign(index, velocities=self._checked("velocities", value))

    @property
    def masses(self) -> Floats:
        """(n,), kg."""
        swarm, index = self._home
        return read_only(swarm.masses(index))

    @property
    def radii(self) -> Floats:
        """(n,), m. For a fluid, half its spacing."""
        swarm, index = self._home
        return read_only(swarm.radii(index))

    @property
    def _home(self) -> tuple[Swarm, int]:
        matter = self._world.objects[self._index]
        assert isinstance(matter, Matter)
        return self._world.home_of(matter)

    def _checked(self, field: str, value: ArrayLike) -> Floats:
        owner = checks.label(self._world.objects[self._index])
        return checks.checked(owner, field, value, checks.points(len(self.radii)))
