"""The attachments of a system's objects, as points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys import checks
from taichi_phys.arrays import Floats, Ints
from taichi_phys.errors import SceneError
from taichi_phys.particles.fittings import Fitted
from taichi_phys.scene import shapes
from taichi_phys.scene.attachment import Attachment
from taichi_phys.scene.bodies import RigidBody, pose_at


class Tie(NamedTuple):
    attachment: Attachment
    fitted: Fitted
    ignoring: Ints
    """The points that pass through the body while it holds: those tied, and others that start inside it."""


def tie_of(attachment: Attachment, first: int, tied: Ints, positions: Floats, masses: Floats) -> Tie:
    """`tied` counts from the object's `first` point, as do its start `positions` and its `masses`."""
    fitted = Fitted(attachment.body, first + (tied := np.unique(tied)), positions[tied], masses[tied])
    return Tie(attachment, fitted, first + np.union1d(tied, _inside(attachment.body, positions)))


def refuse_shared_points(ties: Sequence[Tie]) -> None:
    holders: dict[int, Attachment] = {}
    for tie in ties:
        for point in tie.fitted.points.tolist():
            if (other := holders.setdefault(point, tie.attachment)) is not tie.attachment:
                raise SceneError(
                    f"{checks.label(tie.attachment)}: indices holds a place on {checks.label(other.obj)} "
                    f"that {checks.label(other)} holds too. Tie each to one body."
                )


def _inside(body: RigidBody, positions: Floats) -> Ints:
    origin, orientation = pose_at(body, 0.0)
    own = Rotation.from_quat(orientation).inv().apply(positions - origin)
    return np.flatnonzero(
        np.any(
            [shapes.contains(part.shape, part.within(own)) for part in shapes.parts_of(body.shape)], axis=0
        )
    )
