"""Joints that would otherwise leave a body floating, drawn as thin rods."""

from collections.abc import Iterator, Sequence, Set

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, Ints, lengths, perpendicular, unit
from taichi_phys.collision.colliders import Poses
from taichi_phys.geometry import primitives
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.render.palette import SOLID
from taichi_phys.scene.bodies import RigidBody, Solid, is_dynamic, pose_at
from taichi_phys.scene.joints import BallJoint, DistanceJoint, HingeJoint, Joint
from taichi_phys.scene.shapes import bounds_of, contains, parts_of

PAINT = 0.3, 0.31, 0.34, SOLID
ROD = primitives.cylinder(1, 1, 8)

CORD, ARM = 0.02, 0.06
"""A rod's radius, as a share of the least side of its body."""

SLIMMEST = 0.002
"""And at least this share of its length, so that it is not lost between the pixels."""

FLUSH = 0.02
"""An anchor that is out by less than this share of its arm lies on the body."""

End = tuple[RigidBody | None, Floats]
"""A body or the world, and a point in its axes."""


class Struts:
    def __init__(self, joints: Sequence[Joint], solids: Sequence[Solid]) -> None:
        indices: dict[Solid | None, int] = {solid: index for index, solid in enumerate(solids)}
        rods = [(joint, *rod) for joint in joints for rod in _rods(joint)]
        self._joints = [joint for joint, _, _ in rods]
        ends = [end for _, pair, _ in rods for end in pair]
        self._solids = np.array([indices.get(body, -1) for body, _ in ends], int)
        self._points = np.array([point for _, point in ends], float).reshape(-1, 3)
        self._radii = np.array([radius for _, _, radius in rods], float)

    def _ends(self, poses: Poses, broken: Set[Joint]) -> tuple[Floats, Floats]:
        """(n, 2, 3) for the rods that are still there, and their radii."""
        points, is_carried = self._points.copy(), self._solids >= 0
        if len(solids := self._solids[is_carried]):
            turns = Rotation.from_quat(poses.orientations[solids])
            points[is_carried] = turns.apply(points[is_carried]) + poses.positions[solids]
        is_whole = np.array([joint not in broken for joint in self._joints], bool)
        return points.reshape(-1, 2, 3)[is_whole], self._radii[is_whole]

    def posed(self, poses: Poses, broken: Set[Joint]) -> tuple[Floats, Floats, Floats, Ints]:
        """Positions, normals, paints and faces."""
        ends, radii = self._ends(poses, broken)
        is_long = lengths(ends[:, 1] - ends[:, 0]) > 1e-3 * radii
        ends, radii = ends[is_long], radii[is_long]
        spans = ends[:, 1] - ends[:, 0]
        along = unit(spans)
        across = perpendicular(along)
        axes = np.stack([across, np.cross(along, across), along], axis=1)
        sizes = np.column_stack([radii, radii, lengths(spans)])
        positions = (ROD.vertices * sizes[:, None] @ axes + ends.mean(axis=1, keepdims=True)).reshape(-1, 3)
        faces = ROD.faces + len(ROD.vertices) * np.arange(len(ends))[:, None, None]
        paints = np.tile(PAINT, (len(positions), 1))
        return positions, (ROD.normals @ axes).reshape(-1, 3), paints, faces.reshape(-1, 3)


def _rods(joint: Joint) -> Iterator[tuple[tuple[End, End], float]]:
    """Each with its radius."""
    bodies = [body for body in (joint.a, joint.b) if body and body.visible]
    if isinstance(joint, DistanceJoint) and bodies:
        ends = (joint.a, _within(joint.a, joint.anchor_a)), (joint.b, _within(joint.b, joint.anchor_b))
        length = float(np.linalg.norm(np.subtract(joint.anchor_a, joint.anchor_b)))
        girth = min(map(_girth, [body for body in bodies if is_dynamic(body)] or bodies))
        yield ends, max(CORD * girth, SLIMMEST * length)
    elif isinstance(joint, BallJoint | HingeJoint):
        for body in bodies:
            if body is joint.a or is_dynamic(body):
                anchor = _within(body, joint.anchor)
                if (root := _root_of_arm(body, anchor)) is not None:
                    length = float(np.linalg.norm(anchor - root))
                    yield ((body, anchor), (body, root)), max(ARM * _girth(body), SLIMMEST * length)


def _root_of_arm(body: RigidBody, anchor: Floats) -> Floats | None:
    """The middle of the nearest part; or nothing, if the anchor is in any."""
    middles = []
    for part in parts_of(body.shape):
        low, high = bounds_of(part.shape)
        middle, point = (low + high) / 2, part._within(anchor[None])
        point = point + FLUSH * (middle - point)
        is_in_bounds = ((low <= point) & (point <= high)).all()
        if is_in_bounds and (isinstance(part.shape, Mesh) or contains(part.shape, point).all()):
            return None
        middles.append(part._rotation @ middle + part.position)
    return np.asarray(middles[lengths(np.array(middles) - anchor).argmin()])


def _within(body: RigidBody | None, point: object) -> Floats:
    if body is None:
        return np.asarray(point, float)
    position, orientation = pose_at(body, 0.0)
    return np.asarray(Rotation.from_quat(orientation).inv().apply(np.asarray(point, float) - position))


def _girth(body: RigidBody) -> float:
    return float(np.ptp(bounds_of(body.shape), axis=0).min())
