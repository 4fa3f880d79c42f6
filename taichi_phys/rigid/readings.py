"""The last frame's contacts, for the user."""

from dataclasses import dataclass

import numpy as np

from taichi_phys.arrays import Floats, Ints, read_only, unit
from taichi_phys.collision.clipping import POINTS
from taichi_phys.rigid.slots import READING_ROWS


@dataclass(frozen=True, eq=False)
class ContactPoints:
    """A row for each point at which two bodies, or a body and the ground, pressed on each other."""

    bodies: Ints
    """(n, 2): indices into `scene.objects`."""
    points: Floats
    """(n, 3), m."""
    normals: Floats
    """(n, 3): from the second body to the first."""
    forces: Floats
    """(n, 3): on the first body, friction included, as the mean over the frame, N."""

    def __len__(self) -> int:
        return len(self.bodies)


def contact_points(
    spans: list[tuple[Ints, Floats]], owners: Ints, frame: float, only: int | None
) -> ContactPoints:
    """`owners` has the object of each piece. With `only`, just that object's points, with it first."""
    candidates = np.concatenate([np.zeros((0, 4), int), *(found for found, _ in spans)])
    rows = np.concatenate([np.zeros((0, READING_ROWS, 4)), *(readings for _, readings in spans)])
    loads = rows[:, -POINTS:, 3]
    manifold, point = np.nonzero(loads > 0)
    pushes, rows = loads[manifold, point, None], rows[manifold]
    rubs = rows[:, 1, :3] * pushes / loads[manifold].sum(axis=1, keepdims=True)
    places = rows[np.arange(len(rows)), point - POINTS, :3]
    keys, same = np.unique(np.column_stack([candidates[manifold, :3], point]), axis=0, return_inverse=True)
    sums = np.zeros((len(keys), 10))
    np.add.at(sums, same.ravel(), np.hstack([pushes, pushes * places, pushes * rows[:, 0, :3], rubs]))
    bodies, normals, forces = owners[keys[:, :2]], unit(sums[:, 4:7]), (sums[:, 4:7] + sums[:, 7:]) / frame
    is_kept = np.ones(len(keys), bool) if only is None else (bodies == only).any(axis=1)
    if only is not None:
        is_second = bodies[:, 1] == only
        bodies[is_second], normals[is_second], forces[is_second] = (
            bodies[is_second, ::-1],
            -normals[is_second],
            -forces[is_second],
        )
    return ContactPoints(
        *(read_only(part[is_kept]) for part in (bodies, sums[:, 1:4] / sums[:, :1], normals, forces))
    )
