"""One link of a skeleton, with the joint that holds it to its parent."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Floats, read_only
from taichi_phys.errors import SceneError
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.scene.shapes import Shape, shape_or_mesh

JOINTS = {"fixed": 0, "revolute": 1, "continuous": 1, "prismatic": 1, "ball": 3}
"""How many entries of q each kind takes."""

_text = checks.instance_of(str, "text")


@dataclass(frozen=True, eq=False)
class Link:
    """A part of a skeleton. It is at `position` and `orientation` in its parent, then moved by its joint."""

    name: str
    _: KW_ONLY
    parent: str | None = None
    """A link that comes before it. Unset, the one just before."""
    joint: str = "fixed"
    """'fixed', 'revolute', 'continuous', 'prismatic', or 'ball', whose value is a rotation vector."""
    joint_name: str | None = None
    """Unset, the link's own."""
    position: ArrayLike = (0.0, 0.0, 0.0)
    orientation: ArrayLike = (0.0, 0.0, 0.0, 1.0)
    axis: ArrayLike = (0.0, 0.0, 1.0)
    """In its own frame."""
    limits: ArrayLike | None = None
    """(least, greatest), rad or m; a ball may have three such. Unset, ±π, or none if it is prismatic."""
    max_speed: float = math.inf
    """rad/s or m/s."""
    max_force: float = math.inf
    """Of its motor in a dynamic Robot, N·m or N. With 0 it swings freely."""
    damping: float = 0.0
    """In a dynamic Robot, N·m·s/rad or N·s/m."""
    mimic: tuple[str, float, float] | None = None
    """(joint, multiplier, offset): its value follows that joint's, and is no entry of q."""
    shape: Shape | Mesh | None = None
    """What it collides as, in its own frame. A Compound places parts."""
    visuals: Sequence[Any] = ()
    """What is drawn in place of the shape: each a shape, or `(shape, color)`."""
    color: str | ArrayLike | None = None
    density: float | None = 1000.0
    """Of its shape, if it has no mass, kg/m³. None is unknown."""
    mass: float | None = None
    """kg."""
    centre: ArrayLike | None = None
    """Of its mass. Unset, that of its shape."""
    inertia: ArrayLike | None = None
    """3×3 or a diagonal, about the centre and in its own axes, kg·m². Unset, it follows from the shape."""

    def __post_init__(self) -> None:
        checks.check_fields(self, name=_text, joint=checks.one_of(*JOINTS))
        checks.check_fields(
            self,
            parent=checks.optional(_text),
            joint_name=checks.optional(_text),
            position=checks.vector,
            orientation=checks.quaternion,
            axis=checks.direction,
            limits=checks.optional(_three_ranges if self.joint == "ball" else checks.interval),
            max_speed=checks.positive_or_infinite,
            max_force=checks.non_negative_or_infinite,
            damping=checks.non_negative,
            mimic=checks.optional(_mimic),
            shape=checks.optional(shape_or_mesh),
            visuals=_visuals,
            color=checks.optional(checks.color),
            density=checks.optional(checks.positive),
            mass=checks.optional(checks.non_negative),
            centre=checks.optional(checks.vector),
            inertia=checks.optional(_inertia),
        )
        idle = {
            "fixed": ("axis", "limits", "max_speed", "max_force", "damping", "mimic"),
            "continuous": ("limits",),
            "ball": ("axis", "mimic"),
        }
        for field in idle.get(self.joint, ()):
            if getattr(self, field) != getattr(Link, field):
                raise SceneError(
                    f"{checks.label(self)}: its joint is {self.joint}, so {field} would do nothing. "
                    "Leave it out, or give joint='revolute'."
                )
        if self.mimic and self.limits is not None:
            raise SceneError(
                f"{checks.label(self)}: it mimics another, so limits would do nothing. Limit that one."
            )
        if self.mass is not None and self.density not in (None, Link.density):
            raise SceneError(
                f"{checks.label(self)}: it has both a mass and a density. Leave one of them out."
            )
        if self.mass is None and (self.centre is not None or self.inertia is not None):
            raise SceneError(f"{checks.label(self)}: it has a centre or an inertia, but no mass. Give one.")


def limits_of(link: Link) -> Floats:
    """A row for each of its joint's values."""
    widest = math.pi if link.joint in ("revolute", "ball") else math.inf
    given = (-widest, widest) if link.limits is None else link.limits
    return np.broadcast_to(np.asarray(given, float), (JOINTS[link.joint], 2))


def _three_ranges(value: Any) -> tuple[tuple[float, ...], ...]:
    is_one = checks.numbers_array(value).ndim == 1
    return checks.several(3, checks.interval)([value] * 3 if is_one else value)


def _mimic(value: Any) -> tuple[str, float, float]:
    if not checks.is_sequence(value) or len(parts := list(value)) != 3:
        raise checks.Invalid(f"must be (joint, multiplier, offset), not {checks.shown(value)}.")
    return _text(parts[0]), checks.finite(parts[1]), checks.finite(parts[2])


def _visuals(value: Any) -> tuple[tuple[Shape | Mesh, tuple[float, ...] | None], ...]:
    pairs = [
        each if isinstance(each, tuple | list) else (each, None) for each in checks.one_or_several(value)
    ]
    if any(len(pair) != 2 for pair in pairs):
        raise checks.Invalid("must hold shapes, or (shape, color). A Compound places a shape.")
    return tuple((shape_or_mesh(shape), checks.optional(checks.color)(color)) for shape, color in pairs)


def _is_symmetric(matrix: Floats) -> bool:
    return bool(np.abs(matrix - matrix.T).max() <= 1e-6 * np.abs(matrix).max())


def _inertia(value: Any) -> Floats:
    matrix = checks.numbers_array(value)
    matrix = np.diag(matrix) if matrix.shape == (3,) else matrix
    if matrix.shape != (3, 3) or not np.isfinite(matrix).all() or not _is_symmetric(matrix):
        raise checks.Invalid(f"must be a symmetric 3×3 matrix, or its diagonal, not {checks.shown(value)}.")
    return read_only(matrix)
