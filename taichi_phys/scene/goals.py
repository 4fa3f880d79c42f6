"""What inverse kinematics aims for. In a scene, it follows them each frame."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Floats, read_only
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.skeleton import Skeleton
from taichi_phys.scene.targets import is_pose, points_or_poses


@dataclass(frozen=True, eq=False)
class Goal(SceneItem):
    robot: Skeleton
    link: str
    _: KW_ONLY
    weight: float = 1.0
    """Goals that cannot all be met share the miss: the sum of weight × error² is least."""
    offset: ArrayLike = (0.0, 0.0, 0.0)
    """The point of the link that counts, in its own frame, m."""

    def __post_init__(self) -> None:
        super().__post_init__()
        robot = checks.instance_of(Skeleton, "a Robot, or a Skeleton")
        checks.check_fields(self, robot=robot, weight=checks.positive, offset=checks.vector)
        self._skeleton._index(checks.label(self), self.link)

    @property
    def _skeleton(self) -> Skeleton:
        return self.robot


@dataclass(frozen=True, eq=False)
class Reach(Goal):
    """Puts a link at a point, or in a pose."""

    target: ArrayLike | Callable[[float], Any]

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(self, target=lambda given: read_only(points_or_poses(given)))


@dataclass(frozen=True, eq=False)
class LookAt(Goal):
    """Turns one axis of a link towards a point."""

    target: ArrayLike | Callable[[float], Any]
    _: KW_ONLY
    axis: ArrayLike = (1.0, 0.0, 0.0)
    """In the link's own frame."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(self, target=_points, axis=checks.direction)


def _points(value: Any) -> Floats:
    targets = points_or_poses(value)
    return read_only(targets[..., :3, 3] if is_pose(targets) else targets)
