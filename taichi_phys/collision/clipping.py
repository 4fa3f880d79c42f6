"""From a normal to the points at which two cores touch: one's face is clipped to the other's outline."""

from taichi_phys.collision.cores import FAR, MOST_CORNERS, corner_at, list_face, put_corner
from taichi_phys.runtime.language import Template, Vec3, Vec4, func, rolled, ti
from taichi_phys.runtime.vectors import cross, dot, length, unit, zeros

POINTS = 4

ROOM = 2 * MOST_CORNERS
"""The scratch corners hold three polygons of this size: b's face, a's, and a spare."""

SQUARE = 0.9995
"""The cosine within which a normal is taken to be that of a face."""

GLANCING = 0.3
"""A face that is less square to the normal than this cosine is not clipped to."""

SEAM = 1 / 16
"""Of the slop. An outline is this much wider, so that nothing slips between two triangles."""

ALONGSIDE = 0.1
"""Two round edges touch along a line if they stray from each other by less than this share of their size."""


@func
def _clip(corners: Template, source: int, count: int, target: int, base: Vec3, inward: Vec3) -> int:
    """Keep what lies on one side of a plane (Sutherland and Hodgman 1974)."""
    kept, last = 0, corner_at(corners, source + max(count - 1, 0))
    for index in rolled(count):
        corner = corner_at(corners, source + index)
        before, now = dot(last - base, inward), dot(corner - base, inward)
        if before * now < 0 and kept < ROOM:
            put_corner(corners, target + kept, last + (corner - last) * (before / (before - now)))
            kept += 1
        if now >= 0 and kept < ROOM:
            put_corner(corners, target + kept, corner)
            kept += 1
        last = corner
    return kept


@func
def _spread(corners: Template, first: int, count: int, normal: Vec3, slop: float, chosen: Template) -> int:
    """Choose up to four corners that span the greatest area. Returns how many."""
    centre = slop * Vec3(4.0, 3.0, 2.0)  # off the middle, so that a rectangle has no ties
    for index in rolled(count):
        centre += corner_at(corners, first + index) / count
    taken = 0
    for turn in range(min(count, POINTS)):
        p, q, r = [corner_at(chosen, index) for index in ti.static(range(3))]
        up = normal * ti.select(dot(cross(q - p, r - p), normal) < 0, -1.0, 1.0)
        out_pq, out_qr, out_rp = [cross(way, up) for way in ti.static((q - p, r - q, p - r))]
        best = ti.select(turn == 0, -1.0, slop * ti.select(turn == 1, slop, length(q - p)))
        for index in rolled(count):
            corner = corner_at(corners, first + index)
            score = abs(dot(corner - p, out_pq))
            if turn < 2:
                score = dot(corner - centre, corner - centre)
            elif turn == 3:
                score = max(dot(corner - p, out_pq), dot(corner - q, out_qr), dot(corner - r, out_rp))
            if score > best:
                best, taken = score, turn + 1
                put_corner(chosen, turn, corner)
        if taken == turn:
            break
        centre = corner_at(chosen, 0)
    return taken


@func
def touching_points(
    geometry: Template, a: Template, b: Template, found: Template, is_sure: int, size: float, slop: float
) -> Template:
    """The normal; how many points; and in a matrix's rows, each point of a's core and its gap to b's.

    `found` is a normal, a separation and a point of a. If that point `is_sure`, it is never left out.
    """
    normal, separation, witness = found
    corners, chosen = zeros(3 * 3 * ROOM), ti.Vector.zero(float, 3 * POINTS)
    counts, facings, turns = ti.Vector([0, 0]), ti.Vector([0.0, 0.0]), 2
    side, turn, reference, outward = 0, 0, 0, normal
    while turn < turns:
        core, sign = b, 1.0
        if side:
            core, sign = a, -1.0
        counts[side], own = list_face(geometry, core, sign * normal, corners, side * ROOM)
        facings[side] = sign * dot(own, normal) - ti.select(counts[side] > 2, 0.0, 0.5)
        if turn == 0 or (turn == 1 and facings[1] > facings[0] + 1e-6):
            reference, outward = side, own
            if facings[side] > SQUARE and (
                turn == 0 or facings[0] <= SQUARE or counts[0] == 2 or counts[1] > 2
            ):
                normal, turns = sign * own, 2 + int(side and counts[0] == 2)  # b's edge follows the normal
        side, turn = 1 - side, turn + 1

    sign, outline, sides = 1.0 - 2 * reference, reference * ROOM, counts[reference]
    first, count, base = ROOM - outline, counts[1 - reference], corner_at(corners, outline)
    along = corner_at(corners, outline + 1) - base
    stray = cross(unit(along), corner_at(corners, first + 1) - corner_at(corners, first))
    is_line = (sides == 2) & (count == 2) & (abs(dot(stray, normal)) < ALONGSIDE * size)
    if sign * dot(outward, normal) < GLANCING or not (sides > 2 or is_line):
        count = 0
    for index in rolled(sides if count else 0):
        start = corner_at(corners, outline + index)
        edge = corner_at(corners, outline + ti.select(index + 1 < sides, index + 1, 0)) - start
        inward, target = ti.select(is_line, edge, cross(sign * normal, edge)), 3 * ROOM - outline - first
        start -= SEAM * slop * unit(inward)
        count, first = _clip(corners, first, count, target, start, inward), target

    slope, taken = outward / max(sign * dot(outward, normal), GLANCING), 0
    deepest, least = Vec4(witness, separation), ti.select(is_sure, separation + slop, FAR)
    for index in rolled(count):
        corner = corner_at(corners, first + index)
        gap = dot(corner - base, slope)
        if gap < least:
            deepest, least = Vec4(corner + reference * gap * normal, gap), gap
    points, nearest, closest, shallowest = ti.Matrix.zero(float, POINTS, 4), 0, FAR, FAR
    if count:
        taken = _spread(corners, first, count, normal, slop, chosen)
    for index in rolled(taken):
        corner = corner_at(chosen, index)
        gap = dot(corner - base, slope)
        point = Vec4(corner + reference * gap * normal, gap)
        for part in ti.static(range(4)):
            points[index, part] = point[part]
        shallowest = min(shallowest, gap)
        if length(point - deepest) < closest:
            nearest, closest = index, length(point - deepest)
    if least < FAR and deepest.w < shallowest - slop / 4:
        if taken < POINTS:
            nearest, taken = taken, taken + 1
        for part in ti.static(range(4)):
            points[nearest, part] = deepest[part]
    return normal, taken, points
