"""The objects that an export holds, with their names and colours."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from taichi_phys.arrays import Floats
from taichi_phys.geometry.polygons import Polygons
from taichi_phys.output.exports import names
from taichi_phys.output.exports.faces import faces_of
from taichi_phys.output.exports.shells import Shell, shells_of
from taichi_phys.output.moments import Moment
from taichi_phys.particles.cloud import Cloud
from taichi_phys.particles.point_set import PointSet
from taichi_phys.render.drawlist import Model
from taichi_phys.render.palette import colors_of
from taichi_phys.scene.bodies import Ground, RigidBody
from taichi_phys.scene.cloth import Cloth
from taichi_phys.scene.emitter import emitters_of
from taichi_phys.scene.matter import Matter
from taichi_phys.scene.objects import SceneItem, SceneObject
from taichi_phys.scene.robot_parts import RobotLink
from taichi_phys.simulation.world import World


class Role(NamedTuple):
    item: Any
    number: int
    """Its index in the scene. Robots' links come after the scene's own objects."""
    key: str
    """Its name as an identifier, which no other has."""
    varies: bool
    """Whether its count of points may change: cloth that can tear, and particles with an emitter."""

    def described(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "key": self.key,
            "name": self.item.name,
            "type": type(self.item).__name__,
        }


class Posed(NamedTuple):
    """A cloth, a rope or a soft body at one time, by the user's vertices."""

    role: Role
    points: PointSet
    positions: Floats
    velocities: Floats
    colors: Floats
    """As in a picture: one, or one for each vertex."""


class Cast:
    def __init__(self, world: World, model: Model, fps: float) -> None:
        self.fps, self.dt, self.start, self._model = fps, world.dt, world.time, model
        items = [item for item in world.objects if isinstance(item, SceneObject)]
        in_turn = sorted(items, key=lambda item: _key(item) != item.name)  # a plain name keeps its key
        keys = dict(zip(in_turn, names.distinct(map(_key, in_turn)), strict=True))
        self.roles: dict[SceneItem, Role] = {
            item: Role(item, world.numbers[item], keys[item], _varies(item, world)) for item in items
        }
        self.sets = [self.roles[each.item] for each in world.sets]
        self.clouds = [self.roles[item] for item in items if isinstance(item, Matter)]
        self.robots = [self.roles[robot] for robot in world.robots.drivers]
        self.grounds = [self.roles[item] for item in items if isinstance(item, Ground)]
        solids = enumerate(world.colliders.solids)
        self.bodies = {index: self.roles[solid] for index, solid in solids if isinstance(solid, RigidBody)}
        """By the solid's index."""
        self.floor_color = model.floor_color
        self._faces: dict[Role, tuple[PointSet, Polygons]] = {}

    def shells(self, detail: float = 1.0) -> dict[int, list[Shell]]:
        """By the solid's index. Round shapes get `detail` times the triangles that they have in a picture."""
        bodies = [role.item for role in self.bodies.values()]
        colors = [self._model.bodies.colors.get(index) for index in self.bodies]
        return dict(zip(self.bodies, shells_of(bodies, colors, detail), strict=True))

    def posed(self, moment: Moment) -> Iterator[Posed]:
        positions, velocities = moment.snapshot.points, moment.readings["velocities"]
        parts = moment.snapshot.parts
        for role, (span, each), colors in zip(
            self.sets, parts, colors_of([e for _, e in parts]), strict=True
        ):
            yield Posed(
                role, each, each.to_vertices(positions[span]), each.to_vertices(velocities[span]), colors
            )

    def faces(self, posed: Posed) -> Polygons:
        """They are the same object until the cloth tears."""
        if posed.role not in self._faces or self._faces[posed.role][0] is not posed.points:
            self._faces[posed.role] = posed.points, faces_of(posed.points)
        return self._faces[posed.role][1]

    def painted(self, moment: Moment) -> Iterator[tuple[Role, Cloud, Floats]]:
        """Each cloud, with its particles' colours."""
        for role, cloud, palette in zip(
            self.clouds, moment.snapshot.clouds, self._model.palettes, strict=True
        ):
            palette.adapt(cloud)
            yield role, cloud, palette.paints(cloud.ids, cloud.velocities)[:, :3]


def full_name(item: SceneItem) -> str:
    """A link's starts with its robot's. An object that has none goes by its kind."""
    own = item.name or type(item).__name__
    return f"{full_name(item._robot)}.{own}" if isinstance(item, RobotLink) else own


def _key(item: SceneItem) -> str:
    return names.identifier(full_name(item)) or type(item).__name__


def _varies(item: SceneItem, world: World) -> bool:
    if isinstance(item, Matter):
        return bool(emitters_of(item, world.objects))
    return isinstance(item, Cloth) and item.fabric.tear_strain is not None
