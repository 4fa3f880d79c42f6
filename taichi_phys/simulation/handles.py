"""Reading and setting the state of one cloth, rope or soft body, or of some particles.

Reading gives a read-only copy. Assigning a whole array sets the state.
"""

from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Floats, Ints, read_only
from taichi_phys.particles.deformables import Deformables
from taichi_phys.particles.point_set import PointSet
from taichi_phys.particles.soft_solid import SoftSolid
from taichi_phys.particles.swarm import Swarm
from taichi_phys.scene.attachment import Attachment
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


class DeformableHandle(Handle):
    """The state of a cloth, a rope or a soft body, by the indices of its vertices."""

    __slots__ = ()

    @property
    def positions(self) -> Floats:
        """(n, 3), m. Setting them also moves the pins."""
        return self._per_vertex(self._system.points.read_positions())

    @positions.setter
    def positions(self, value: ArrayLike) -> None:
        self._system.place(self._index, self._set.to_points(self._checked("positions", value)))
        self._world.note_placement()
        self._world.holding.note_placed(self._set.item)

    @property
    def velocities(self) -> Floats:
        """(n, 3), m/s. Pins take none: they stay, or follow `pin_motion`."""
        return self._per_vertex(self._system.points.read_velocities())

    @velocities.setter
    def velocities(self, value: ArrayLike) -> None:
        self._system.throw(self._index, self._set.point_velocities(self._checked("velocities", value)))

    @property
    def masses(self) -> Floats:
        """(n,), kg."""
        return read_only(self._set.vertex_masses())

    @property
    def _system(self) -> Deformables:
        assert self._world.deformables is not None
        return self._world.deformables

    @property
    def _set(self) -> PointSet:
        return self._world.sets[self._index]

    def _per_vertex(self, of_points: Floats) -> Floats:
        return read_only(self._set.to_vertices(of_points[self._world.parts[self._index][0]]))

    def _checked(self, field: str, value: ArrayLike) -> Floats:
        return checks.checked(checks.label(self._set.item), field, value, checks.points(len(self.masses)))


class ClothHandle(DeformableHandle):
    __slots__ = ()

    @property
    def faces(self) -> Ints:
        """(m, 3): the mesh's triangles. Tearing appends vertices, and changes these to use them."""
        return read_only(self._world.sheets[self._index].faces())


class AttachmentHandle(Handle):
    __slots__ = ()

    @property
    def released(self) -> bool:
        """Whether it holds nothing: it has let go, or has yet to take hold."""
        return self._attachment not in self._world.holding.grips

    def grab(self) -> None:
        """Take hold of the vertices where they now are. Another attachment that holds any of them lets go."""
        self._world.hold({self._attachment: True})

    def release(self) -> None:
        """Let go. The vertices keep their velocities."""
        self._world.hold({self._attachment: False})

    @property
    def _attachment(self) -> Attachment:
        attachment = self._world.objects[self._index]
        assert isinstance(attachment, Attachment)
        return attachment


class SoftBodyHandle(DeformableHandle):
    __slots__ = ()

    @property
    def faces(self) -> Ints:
        """(m, 3): a Mesh's own triangles, or the outer ones of a TetMesh."""
        solid = self._set
        assert isinstance(solid, SoftSolid)
        return read_only(solid.faces.copy())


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
        self._world.holding.note_placed(swarm.roster.objects[index])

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
