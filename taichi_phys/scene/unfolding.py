"""A scene as the solvers take it."""

from dataclasses import replace

from taichi_phys import checks
from taichi_phys.errors import SceneError
from taichi_phys.scene.census import require_within_limits
from taichi_phys.scene.goals import Goal
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.robot import Robot
from taichi_phys.scene.robot_parts import RobotLink
from taichi_phys.scene.scene import Scene


def unfolded(scene: Scene) -> Scene:
    """With the robots' bodies and joints after its own objects, which so keep their indices."""
    objects, robots = scene.objects, [item for item in scene.objects if isinstance(item, Robot)]
    members, steered = set(objects), {item.robot for item in objects if isinstance(item, Goal)}
    for item in objects:
        if isinstance(item, RobotLink):
            raise SceneError(f"{checks.label(item)} comes with its Robot. Add only that to the scene.")
        if absent := [needed for needed in map(whole_of, item._needs) if needed not in members]:
            raise SceneError(f"{checks.label(item)}: {checks.label(absent[0])} is not in the scene. Add it.")
        if isinstance(item, Robot) and item.avoid and item not in steered:
            raise SceneError(
                f"{checks.label(item)}: avoid is for following goals, and it has none. Add a Reach."
            )
    parts = [part for robot in robots for part in (*robot._parts.bodies, *robot._parts.joints)]
    require_within_limits([*objects, *parts])
    return replace(scene, objects=(*objects, *parts)) if robots else scene


def whole_of(item: SceneItem) -> SceneItem:
    """The object that the user added."""
    return item._robot if isinstance(item, RobotLink) else item
