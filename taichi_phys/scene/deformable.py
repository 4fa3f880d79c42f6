"""What cloth, ropes and soft bodies have in common."""

import abc
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from taichi_phys import checks
from taichi_phys.arrays import Floats, Ints, lengths, read_only
from taichi_phys.errors import SceneError, warn
from taichi_phys.scene.objects import INTEGRATORS, PlacedObject

PIN_JUMP = 0.05
"""A pin's motion that starts further from its vertex than this share of the object's size is suspect."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Deformable(PlacedObject, abc.ABC):
    """An object made of vertices."""

    pins: ArrayLike = ()
    """Indices of the vertices that are held."""
    pin_motion: Callable[[float], ArrayLike] | None = None
    """Time in s to the pins' positions, (len(pins), 3). Sampled once a frame, and interpolated."""
    velocity: ArrayLike = (0.0, 0.0, 0.0)
    """At the start, m/s: one vector, or one for each vertex."""
    self_collision: bool = True
    """Whether it collides with itself. It collides with other objects either way."""
    integrator: str | None = None
    """How gravity and the scene's forces move it, as for Particles. Unset, it is 'symplectic_euler'."""

    @property
    @abc.abstractmethod
    def _vertices(self) -> Floats:
        """Those that the user's indices mean, in the object's own axes."""

    def _check_vertex_fields(self) -> None:
        """Once `_vertices` can be read."""
        count = len(self._vertices)
        checks.check_fields(
            self,
            pins=lambda pins: vertex_list(pins, count),
            pin_motion=checks.optional(checks.function_of_time),
            velocity=checks.vector_or_points(count),
            self_collision=checks.flag,
            integrator=checks.optional(checks.one_of(*INTEGRATORS)),
        )
        if self.pin_motion is not None:
            self._check_pin_motion()

    def _check_pin_motion(self) -> None:
        owner, pins = checks.label(self), np.asarray(self.pins)
        if not len(pins):
            raise SceneError(f"{owner}: pin_motion has nothing to move. List the vertices in pins.")
        if len(np.unique(pins)) < len(pins):
            repeated = np.bincount(pins).argmax()
            raise SceneError(f"{owner}: pins holds {repeated} twice, so pin_motion is ambiguous. Drop one.")
        jump = lengths(pins_at(self, 0.0) - placed(self, self._vertices[pins])).max()
        if jump > PIN_JUMP * np.ptp(self._vertices, axis=0).max():
            warn(
                f"{owner}: pin_motion(0) is {jump:.3g} m from where the pins start, so the first frame "
                "will yank them there. It should return positions in the world."
            )


def placed(item: Deformable, points: Floats) -> Floats:
    """Where points in the object's own axes start in the world."""
    turned: Floats = Rotation.from_quat(item.orientation).apply(points.copy())
    return turned + np.asarray(item.position, float)


def pins_at(item: Deformable, time: float) -> Floats:
    assert item.pin_motion is not None
    check = checks.points(np.size(item.pins))
    return checks.checked(checks.label(item), f"pin_motion({time:g})", item.pin_motion(time), check)


def vertex_list(value: object, count: int) -> Ints:
    return read_only(checks.vertex_indices(count)(value).ravel())
