"""The table of bodies, as the host builds, reads and changes it."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, Ints, split_precision
from taichi_phys.collision.colliders import Poses
from taichi_phys.collision.pieces import Pieces
from taichi_phys.rigid import layout
from taichi_phys.rigid.layout import (
    ANCHOR,
    ASLEEP,
    AWAKE,
    BUILD,
    FORCE,
    OFFSET,
    ORIENTATION,
    REST,
    SPIN,
    TORQUE,
    VELOCITY,
)
from taichi_phys.runtime.memory import Memory
from taichi_phys.scene.bodies import RigidBody, Solid, is_dynamic, layer_mask, mass_of
from taichi_phys.scene.shapes import Capsule, Cylinder, Sphere

STILL = 1e-3
"""Times √(gravity·size): the speed under which a body is at rest. It is 1.6 mm/s for a cube of 0.5 m."""

STATE = {
    "anchors": (ANCHOR, 3),
    "offsets": (OFFSET, 3),
    "orientations": (ORIENTATION, 4),
    "velocities": (VELOCITY, 3),
    "spins": (SPIN, 3),
    "rest": (REST, 4),
    "forces": (FORCE, 3),
    "torques": (TORQUE, 3),
}
"""What a checkpoint holds of a dynamic body: each a row, and how much of it."""


class Bodies:
    """The host works on a copy, which is fetched once a frame at most, and sent back if it has changed."""

    def __init__(
        self, memory: Memory, solids: Sequence[Solid], pieces: Pieces, gravity: float, restless: set[Solid]
    ) -> None:
        self.solids, self.count = solids, len(solids)
        self.movers = [solid for solid in solids if isinstance(solid, RigidBody) and is_dynamic(solid)]
        self.dynamic: Ints = np.flatnonzero([is_dynamic(solid) for solid in solids])
        self.masses, self.centres = np.zeros(self.count), np.zeros((self.count, 3))
        """Zero for what forces do not move. A centre of mass is in its body's axes."""
        self.masses[self.dynamic] = [mass_of(body) for body in self.movers]
        self.centres[self.dynamic] = [body._form.bulk.centre for body in self.movers]
        rows = np.zeros((self.count + 1, layout.ROWS, 4), np.float32)
        rows[:, ORIENTATION, 3] = 1
        self._describe(rows[:-1], pieces, gravity, restless)
        self.table = memory.upload(rows.reshape(-1, 4))
        self._copy: Floats | None = None
        self.is_changed = False

    def _describe(self, rows: Floats, pieces: Pieces, gravity: float, restless: set[Solid]) -> None:
        solids, dynamic, inertias = self.solids, self.dynamic, self.inertias()
        rows[dynamic, layout.INERTIA : layout.INERTIA + 3, :3] = inertias
        rows[dynamic, layout.EASE : layout.EASE + 3, :3] = np.linalg.inv(inertias)
        rows[dynamic, BUILD, 0] = 1 / self.masses[dynamic]
        rows[:, BUILD, 1], rows[:, BUILD, 2] = pieces.sizes, pieces.reaches
        still = STILL * np.sqrt(gravity * pieces.sizes)
        rows[:, BUILD, 3] = np.where([solid in restless for solid in solids], -1, still)
        rows[:, layout.SURFACE, :3] = [(s.friction**0.5, s.restitution, s.rolling_resistance) for s in solids]
        rows[:, layout.SWING, :3] = pieces.reaches[:, None] * [_swing(solid) for solid in solids]
        moments = np.array([body._form.moments for body in self.movers])
        slenderness = np.sqrt(moments[:, 1] / moments[:, 0])
        rows[dynamic, layout.SWING, 3] = np.where(slenderness > 1 + 1e-6, slenderness, 0)
        rows[:, layout.LAYERS, :2] = [(1 << solid.layer, layer_mask(solid.ignores)) for solid in solids]
        rows[:, layout.LAYERS, 2] = np.bincount(pieces.bodies)

    def inertias(self) -> Floats:
        """Of the dynamic bodies, in their own axes."""
        spreads = (
            np.array([body._form.bulk.spread for body in self.movers]) * self.masses[self.dynamic, None, None]
        )
        return np.trace(spreads, axis1=1, axis2=2)[:, None, None] * np.eye(3) - spreads

    @property
    def rows(self) -> Floats:
        """To read."""
        if self._copy is None:
            self._copy = self.table.read().reshape(-1, layout.ROWS, 4)
        return self._copy

    def changed_rows(self) -> Floats:
        """To write to."""
        self.is_changed = True
        return self.rows

    def send(self) -> bool:
        """Before kernels run. Returns whether the host had changed anything."""
        was_changed, self.is_changed = self.is_changed, False
        if was_changed:
            self.table.write(self.rows.reshape(-1, 4))
        self._copy = None
        return was_changed

    def reset(self, poses: Poses) -> None:
        rows = self.changed_rows()[:-1]
        rows[:, : layout.INERTIA] = 0
        self.place(np.arange(self.count), poses)
        rows[self.dynamic, REST, 0] = AWAKE
        rows[self.dynamic, VELOCITY, :3] = np.array([body.velocity for body in self.movers])
        rows[self.dynamic, SPIN, :3] = np.array([body.angular_velocity for body in self.movers])

    def place(self, which: Ints | int, poses: Poses) -> None:
        """`poses` are those of the shapes' origins."""
        rows = self.changed_rows()
        centres = poses.positions + _turned(poses.orientations, self.centres[which])
        rows[which, ANCHOR, :3], rows[which, OFFSET, :3] = split_precision(centres)
        rows[which, ORIENTATION] = poses.orientations

    def positions(self, which: Ints | int) -> Floats:
        """Of the centres of mass."""
        return np.add(self.rows[which, ANCHOR, :3], self.rows[which, OFFSET, :3], dtype=float)

    def poses(self, which: Ints | int) -> Poses:
        orientations = self.rows[which, ORIENTATION].astype(float)
        orientations /= np.linalg.norm(orientations, axis=-1, keepdims=True)
        return Poses(self.positions(which) - _turned(orientations, self.centres[which]), orientations)

    def wake(self, body: int | None = None) -> None:
        """With its island; or else every body."""
        rest = self.changed_rows()[:, REST]
        if body is None:
            rest[self.dynamic] = AWAKE, 0, 0, 0
        elif rest[body, 0] == ASLEEP:
            rest[(rest[:, 0] == ASLEEP) & (rest[:, 2] == rest[body, 2])] = AWAKE, 0, 0, 0
        else:
            rest[body, 1] = 0

    def motion(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The dynamic bodies' masses, centres, velocities and spins."""
        velocities, spins = (self.rows[self.dynamic, row, :3].astype(float) for row in (VELOCITY, SPIN))
        return self.masses[self.dynamic], self.positions(self.dynamic), velocities, spins

    def angular_momenta(self) -> Floats:
        """Of the dynamic bodies, each about its own centre."""
        turns = Rotation.from_quat(self.rows[self.dynamic, ORIENTATION].astype(float))
        own = turns.inv().apply(self.rows[self.dynamic, SPIN, :3].astype(float))
        return np.asarray(turns.apply(np.einsum("bij,bj->bi", self.inertias(), own)))


def _turned(orientations: Floats, vectors: Floats) -> Floats:
    return Rotation.from_quat(orientations).apply(vectors) if vectors.any() else vectors


def _swing(solid: Solid) -> tuple[float, float, float]:
    """A turn about an axis of symmetry changes nothing."""
    shape = getattr(solid, "shape", None)
    return (0, 0, 0) if isinstance(shape, Sphere) else (1, 1, not isinstance(shape, Capsule | Cylinder))
