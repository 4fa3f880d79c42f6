"""The last frame's contacts, for the user."""

from dataclasses import dataclass

import numpy as np

from taichi_phys.arrays import Array, Flags, Floats, Ints, read_only, unit
from taichi_phys.collision.clipping import POINTS
from taichi_phys.rigid.slots import READING_ROWS


@dataclass(frozen=True, eq=False)
class ContactPoints:
    """A row for each point at which two bodies, or a body and the ground, pressed on each other."""

    bodies: Ints
    """(n, 2): indices into `scene.objects`."""
    links: Ints
    """(n, 2): for a robot, an index into its skeleton's `link_names`. Otherwise -1."""
    points: Floats
    """(n, 3), m."""
    normals: Floats
    """(n, 3): from the second body to the first."""
    forces: Floats
    """(n, 3): on the first body, friction included, as the mean over the frame, N."""

    def __len__(self) -> int:
        return len(self.bodies)


def contact_points(
    spans: list[tuple[Ints, Floats]], owners: Ints, frame: float, is_wanted: Flags | None
) -> ContactPoints:
    """`owners` has each piece's object and link. Points of wanted pieces are kept, with those first."""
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
    pieces, normals, forces = keys[:, :2], unit(sums[:, 4:7]), (sums[:, 4:7] + sums[:, 7:]) / frame
    wanted = np.ones(pieces.shape, bool) if is_wanted is None else is_wanted[pieces]
    is_second, is_kept = ~wanted[:, :1], wanted.any(axis=1)
    ends, signs = owners[np.where(is_second, pieces[:, ::-1], pieces)], np.where(is_second, -1, 1)
    parts: list[Array] = [
        ends[..., 0],
        ends[..., 1],
        sums[:, 1:4] / sums[:, :1],
        signs * normals,
        signs * forces,
    ]
    return ContactPoints(*(read_only(part[is_kept]) for part in parts))
