"""Where dynamic bodies are likely to fall, fly, roll and swing to, from how they start."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_matrix, csgraph
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Flags, Floats, Ints, dots, lengths, unit
from taichi_phys.render import terrain
from taichi_phys.render.clouds import sample_rows
from taichi_phys.render.forecast import FOLLOWED, HORIZON, flight_times, parabolas
from taichi_phys.render.rigging import Cord
from taichi_phys.scene.bodies import RigidBody
from taichi_phys.scene.joints import DistanceJoint, Joint
from taichi_phys.scene.shapes import Heightfield
from taichi_phys.simulation.world import World

STOPS = 48
"""Along a flight, or round a swing."""

RUN = 0.5
"""How long a body is taken to keep its speed once it has landed, s."""

TETHERS, GIVE = 4, 1.02
"""A body is kept within reach of so many of the nearest fixed anchors, with this much to spare."""

ROLL_STEPS, ROLL_DRAG, LAND_POINTS = 100, 0.1, 65
"""A roll over terrain is followed in so many steps, against this share of its weight, on so coarse a map."""


class BodyForecast:
    def __init__(
        self, world: World, solids: Ints, centres: Floats, radii: Floats, cords: Iterable[Cord]
    ) -> None:
        """For the dynamic bodies: their indices, and the balls that hold them."""
        self._world, self._centres, self._radii = world, centres, radii
        bodies = [world.colliders.solids[index] for index in solids]
        self._rows = {body: row for row, body in enumerate(bodies)}
        self._velocities = np.array([getattr(body, "velocity", ()) for body in bodies]).reshape(-1, 3)
        self._links, self._anchors = self._linked([*self._joint_cords(), *cords])
        _, groups = csgraph.connected_components(self._links, directed=False)
        self.is_held: Flags = np.isin(groups[: len(bodies)], groups[len(bodies) :])
        """Whether joints and cords lead from it to something that forces do not move."""

    def points(self, floor: float | None, catches: Floats) -> Floats:
        """Down to the height of `floor`; or for each body, to that of a cloth that catches it."""
        is_caught = np.isfinite(catches) & ~self.is_held
        held, caught, loose = map(np.flatnonzero, (self.is_held, is_caught, ~self.is_held & ~is_caught))
        landings = np.column_stack([self._centres[caught, :2], catches[caught]])[:, None]
        parts = [self._anchors, self._padded(landings, caught, np.ones((len(caught), 1), bool))]
        if len(loose):
            thrown = loose[np.argsort(-lengths(self._velocities[loose]), kind="stable")[: FOLLOWED // 8]]
            rows = np.union1d(loose[sample_rows(len(loose), FOLLOWED)], thrown)
            parts += [self._flights(rows, floor), *self._rolls(rows)]
        if len(held) and self._world.gravity.any():
            parts.append(self._swings(held[sample_rows(len(held), FOLLOWED)]))
        return np.concatenate(parts)

    def _joint_cords(self) -> Iterator[Cord]:
        for joint in (item for item in self._world.objects if isinstance(item, Joint)):
            if not (
                known := [self._rows[body] for body in (joint.a, joint.b) if body and body in self._rows]
            ):
                continue
            anchor = getattr(joint, "anchor", None) or self._centres[known[0]]
            ends = [joint.anchor_a, joint.anchor_b] if isinstance(joint, DistanceJoint) else [anchor] * 2
            span = math.dist(*np.array(ends))
            if isinstance(joint, DistanceJoint) and joint.limits and np.isfinite(joint.limits).all():
                span = float(np.max(joint.limits))
            yield Cord((joint.a, joint.b), np.array(ends), span)

    def _linked(self, cords: Iterable[Cord]) -> tuple[coo_matrix, Floats]:
        """The lengths from centre to centre through each cord. Fixed anchors follow the bodies."""
        anchors: list[Floats] = []
        spans: dict[tuple[int, int], float] = {}
        for bodies, ends, span in cords:
            rows = [self._rows.get(body) if body else None for body in bodies]
            if not (known := [row for row in rows if row is not None]):
                continue
            for row, end in zip(rows, ends, strict=True):
                if row is None:
                    known.append(len(self._rows) + len(anchors))
                    anchors.append(end)
                else:
                    span += math.dist(end, self._centres[row])
            spans[known[0], known[1]] = max(span, 1e-9)  # a zero would be no link
        count, pairs = len(self._rows) + len(anchors), np.array(list(spans), int).reshape(-1, 2)
        return coo_matrix((list(spans.values()), pairs.T), (count, count)), np.reshape(anchors, (-1, 3))

    def _flights(self, rows: Ints, floor: float | None) -> Floats:
        """Parabolas and a short run, cut off where a thrown body hits one that was at rest."""
        starts, velocities, gravity = self._centres[rows], self._velocities[rows], self._world.gravity
        run = RUN if floor is not None and gravity[2] < 0 else 0.0
        times = flight_times(starts, velocities, gravity, floor) + run
        paths = parabolas(starts, velocities, gravity, times, STOPS)
        paths[..., 2] = paths[..., 2].clip(-np.inf if floor is None else floor)
        is_thrown, is_resting = velocities.any(axis=1), ~self._velocities.any(axis=1)
        is_reached = np.ones(paths.shape[:2], bool)
        if is_thrown.any() and is_resting.any():
            gaps, nearest = KDTree(self._centres[is_resting]).query(paths[is_thrown, 1:])
            strides = lengths(np.diff(paths[is_thrown], axis=1))
            reaches = self._radii[rows[is_thrown], None] + self._radii[is_resting][nearest] + strides / 2
            is_reached[is_thrown, 1:] = np.cumsum(gaps < reaches, axis=1) == 0
        return self._padded(paths, rows, is_reached)

    def _rolls(self, rows: Ints) -> list[Floats]:
        """Down each heightfield that lies under them."""
        world, parts = self._world, []
        for index, solid in enumerate(world.colliders.solids):
            if isinstance(solid, RigidBody) and isinstance(solid.shape, Heightfield) and world.gravity.any():
                turn, origin = (
                    Rotation.from_quat(world.poses.orientations[index]),
                    world.poses.positions[index],
                )
                starts = turn.inv().apply(self._centres[rows] - origin)[:, :2]
                paths = _descents(solid.shape, starts, turn.inv().apply(unit(world.gravity)))
                parts.append(turn.apply(paths) + origin)
        return parts

    def _swings(self, rows: Ints) -> Floats:
        """Round the nearest anchor at full stretch, as high as its energy and its other tethers let it."""
        gravity, down = self._world.gravity, unit(self._world.gravity)
        spans = csgraph.dijkstra(self._links, directed=False, indices=rows)[:, len(self._rows) :]
        nearest = np.argsort(spans, axis=1)[:, :TETHERS]
        anchors, spans = self._anchors[nearest], np.take_along_axis(spans, nearest, axis=1)
        centres, velocities = self._centres[rows], self._velocities[rows]
        # Between two anchors that lie equally far, as a swing's do, it turns about the line that joins them.
        is_as_near = spans <= GIVE * spans[:, :1]
        pivots = (anchors * is_as_near[..., None]).sum(axis=1) / is_as_near.sum(axis=1, keepdims=True)
        radii = np.sqrt((spans[:, 0] ** 2 - lengths(pivots - anchors[:, 0]) ** 2).clip(0))
        leaning = centres - pivots + velocities * HORIZON
        sideways = unit(leaning - dots(leaning, down)[:, None] * down)
        angles = np.linspace(0, 2 * np.pi, STOPS, endpoint=False)[:, None]
        ways = np.cos(angles) * down + np.sin(angles) * sideways[:, None]
        ways[~sideways.any(axis=1)] = down
        paths = pivots[:, None] + radii[:, None, None] * ways
        can_climb = (
            dots(centres[:, None] - paths, gravity) <= dots(velocities, velocities)[:, None] / 2 + 1e-9
        )
        can_reach = (lengths(paths[:, :, None] - anchors[:, None]) <= GIVE * spans[:, None]).all(axis=2)
        return self._padded(paths, rows, can_climb & can_reach)

    def _padded(self, paths: Floats, rows: Ints, is_kept: Flags) -> Floats:
        radii = np.broadcast_to(self._radii[rows, None], is_kept.shape)[is_kept]
        return np.asarray(paths[is_kept] + radii[:, None] * np.r_[np.eye(3), -np.eye(3)][:, None]).reshape(
            -1, 3
        )


def _descents(field: Heightfield, starts: Floats, down: Floats) -> Floats:
    """In the field's axes, and in units of time in which gravity is one."""
    size, points = np.asarray(field.size, float), terrain.thinned(field, LAND_POINTS)
    tables = np.moveaxis(np.concatenate([terrain.slopes(points), points[..., 2:]], axis=-1), -1, 0)
    places = starts[(np.abs(starts) < size / 2).all(axis=1)]
    velocities, step, path = np.zeros_like(places), 5 * math.sqrt(size.max()) / ROLL_STEPS, []
    for _ in range(ROLL_STEPS):
        cells = ((places / size + 0.5) * np.subtract(points.shape[:2], 1)).T
        *slopes, heights = (
            ndimage.map_coordinates(table, cells, order=1, mode="nearest") for table in tables
        )
        path.append(np.column_stack([places, heights]))
        velocities += step * (down[:2] + down[2] * np.column_stack(slopes))
        velocities -= unit(velocities) * lengths(velocities).clip(max=step * ROLL_DRAG)[:, None]
        places = (places + step * velocities).clip(-size / 2, size / 2)
    return np.concatenate(path)
