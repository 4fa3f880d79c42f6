"""The separating-axis test, for two boxes or hulls: every face, and every pair of edges that could matter.

It finds the shortest way out of an overlap exactly. Normals and separations are as in gjk.py.
"""

from taichi_phys.collision.cores import face_row, furthest, placed
from taichi_phys.runtime.language import Template, Vec3, func, rolled, ti
from taichi_phys.runtime.vectors import cross, dot, length, times, unit

PARALLEL = 1e-3
"""The sine below which two edges give no axis."""


@func
def _edge(geometry: Template, core: Template, row: int) -> Template:
    start = placed(core, geometry[core.entry + 1 + int(geometry[row].x)])
    return start, placed(core, geometry[core.entry + 1 + int(geometry[row].y)]) - start


@func
def _normals(geometry: Template, core: Template, row: int) -> Template:
    """Of the faces on each side of an edge. They are not of unit length."""
    faces = face_row(geometry, core, 0)
    return [times(core.matrix, geometry[faces + 2 * int(geometry[row][part])]) for part in ti.static((2, 3))]


@func
def best_axis(
    geometry: Template, a: Template, b: Template, known: Template, within: float, margin: float
) -> Template:
    """Improve on a `known` normal, separation and point of a. The cores must lie `within` that of touching.

    A face is taken even if it is worse by `margin`, and an edge only if it is better by as much, so that a
    resting contact does not waver between them.
    """
    normal, separation, witness = known
    separation -= margin
    for side in rolled(2):
        own, other, sign = b, a, 1.0
        if side:
            own, other, sign = a, b, -1.0
        tip = other.origin
        for face in rolled(int(geometry[own.entry].y)):
            plane = geometry[face_row(geometry, own, face)]
            outward, base = unit(times(own.matrix, plane)), placed(own, plane.w * plane.xyz)
            if dot(outward, tip - base) > separation:  # any point of the other gives an upper bound
                tip = placed(other, furthest(geometry, other, -outward))
                if dot(outward, tip - base) > separation:
                    normal, separation = sign * outward, dot(outward, tip - base)
                    witness = tip - side * separation * outward

    # The edges that meet must each come within the depth of the other core.
    up, reach = normal, max(-separation, 0.0) + within + 2 * margin
    top = dot(up, placed(b, furthest(geometry, b, up)))
    bottom, bar = top + separation, separation + margin
    edges_a, edges_b = [face_row(geometry, core, int(geometry[core.entry].y)) for core in ti.static((a, b))]
    for row_a in rolled(edges_a, edges_a + int(geometry[a.entry].z)):
        start_a, way_a = _edge(geometry, a, row_a)
        if dot(up, start_a) + min(dot(up, way_a), 0.0) < top + reach:
            left_a, right_a = _normals(geometry, a, row_a)
            for row_b in rolled(edges_b, edges_b + int(geometry[b.entry].z)):
                left_b, right_b = _normals(geometry, b, row_b)
                if (
                    dot(left_b, way_a) * dot(right_b, way_a) < 0
                ):  # b's arc crosses a's circle (Gregorius 2013)
                    start_b, way_b = _edge(geometry, b, row_b)
                    axis = cross(way_a, way_b)
                    sine = length(axis) / (length(way_a) * length(way_b))
                    axis = unit(axis) * ti.select(dot(axis, unit(left_b) + unit(right_b)) < 0, -1.0, 1.0)
                    if (
                        (sine > PARALLEL)
                        & (dot(left_a, way_b) * dot(right_a, way_b) < 0)
                        & (dot(axis, unit(left_a) + unit(right_a)) < 0)
                        & (dot(axis, start_a - start_b) > bar)
                        & (dot(up, start_b) + max(dot(up, way_b), 0.0) > bottom - reach)
                    ):
                        normal, separation = axis, dot(axis, start_a - start_b)
                        bar, across = separation, cross(axis, way_b)
                        along = dot(across, start_b - start_a) / dot(across, way_a)
                        witness = start_a + ti.math.clamp(along, 0.0, 1.0) * way_a
    return normal, separation, Vec3(witness)
