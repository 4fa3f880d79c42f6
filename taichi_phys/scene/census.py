"""Adding up what a scene holds, so that one which is too large is refused before it is built."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from taichi_phys import checks
from taichi_phys.scene import limits
from taichi_phys.scene.bodies import RigidBody, is_dynamic
from taichi_phys.scene.cloth import Cloth
from taichi_phys.scene.matter import Matter, len_of
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.rope import Rope
from taichi_phys.scene.shapes import Heightfield, mesh_of, parts_of
from taichi_phys.scene.soft import SoftBody
from taichi_phys.scene.springs import Springs


def require_within_limits(objects: Sequence[SceneItem]) -> None:
    totals = Counter[checks.Limit]()
    for item in objects:
        for limit, count in _counts(item):
            totals[limit] += count
    if totals[limits.POINTS] and totals[limits.SHAPES] <= limits.SHAPES.most:
        totals[limits.TRIANGLES] += sum(_triangles(item) for item in objects if isinstance(item, RigidBody))
    for limit, total in totals.items():
        checks.checked("Scene", "it", total, limit.require)


def _counts(item: SceneItem) -> Iterator[tuple[checks.Limit, int]]:
    if isinstance(item, RigidBody):
        yield limits.SHAPES, len(parts_of(item.shape))
    elif isinstance(item, Cloth):
        yield limits.POINTS, len(item.mesh.vertices)
        yield limits.TRIANGLES, len(item.mesh.faces)
    elif isinstance(item, Rope):
        yield limits.POINTS, len(item._vertices)
    elif isinstance(item, SoftBody):
        yield limits.POINTS, len(item._solid.vertices)
        yield limits.TETS, len(item._solid.tets)
    elif isinstance(item, Matter):
        yield limits.PARTICLES, len_of(item)
    elif isinstance(item, Springs):
        yield limits.SPRINGS, len(np.asarray(item.pairs))


def _triangles(body: RigidBody) -> int:
    """Those that cloth meets. A mesh on a dynamic body meets it as its hulls."""
    hulls, count = body._form.hulls if is_dynamic(body) else {}, 0
    for index, (shape, _, _) in enumerate(parts_of(body.shape)):
        if index in hulls:
            count += sum(len(hull.triangles) for hull in hulls[index])
        elif isinstance(shape, Heightfield):
            count += 2 * np.size(shape.heights)
        elif mesh := mesh_of(shape):
            count += len(mesh.faces)
    return count
