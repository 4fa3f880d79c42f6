"""Turns pairs of triangles into contact rows between a vertex and a face, or between two edges.

Two features that lie on their own sides of a plane at both ends of their straight paths do so all the way.
So a pair is followed from one such plane to the next, which needs only relative motion, and solves no cubic.
"""

from taichi_phys.arrays import Ints
from taichi_phys.collision import spacing
from taichi_phys.collision.nearest import heights, nearest, polygon_of, weights_of
from taichi_phys.collision.paths import Paths, between
from taichi_phys.collision.screening import FIRST_QUAD, SLOW, points_of, screen
from taichi_phys.collision.soup import SLACK, TIED, WIRE, Soup
from taichi_phys.collision.triangle_pairs import TrianglePairs, corners_of
from taichi_phys.motion.points import Points
from taichi_phys.runtime.language import (
    Int4Array,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    bulky,
    func,
    kernel,
    ti,
)
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.packs import in_scalars
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.scan import Tally, lowest_bit
from taichi_phys.runtime.vectors import cross, dot, unit

STAGE = "feature pairs"

PLACE, PLANE, GRIP = range(ROWS := 3)
"""A contact's rows. Its arm is the sum of its four points' offsets, each times its weight.

PLACE  s, less 2 between edges, and t; how fast the least reach rises, and how far
PLANE  the normal, and the least that the arm may reach along it as the span begins
GRIP   the arm at which it sticks, and the coefficient of friction
"""

MOST_ADVANCES = 256
"""A pair that is not cleared by this many planes counts as unsafe. Thin cloth that whips needs a hundred."""

RECOVERY = 60.0
"""A pair that is too close parts at this many thicknesses a second, or twice as many margins."""

FAST = 2.0
"""In edges: a pair that moves further than this in a span has no straight path to speak of."""

SHUT = 2.0
"""In thicknesses: the ends of a stitch that are this close count as one point."""

ALONGSIDE = 0.1
"""The squared sine under which an edge passes over a wire all at once."""

SETTLED = 0.02
"""Of its distance: a pair is at its closest when it has less than this left to approach."""


class FeaturePairs:
    def __init__(self, memory: Memory, points: Points, soup: Soup, paths: Paths, near: TrianglePairs) -> None:
        self._memory, self._near, self.count = memory, near, 0
        self._tally, self._masks = Tally(memory, STAGE, near.total), memory.zeros(0, dtype=int)
        self.points, self.rows = memory.zeros(0, 4, dtype=int), memory.zeros(0, 4)
        self.length = self._tally.total
        """`count`, for kernels."""
        self.zones = memory.zeros(len(points.offsets), dtype=int)
        """For each point: if not zero, a group that moves as one."""
        self._any_is_fast = memory.zeros(1, dtype=int)
        motion, tally = (points.anchors, paths.begins, paths.moves, soup.rest, soup.skins), self._tally
        self._screened = *motion, paths.strays, soup.triangles, near.pairs, near.clearances
        self._followed = *motion, soup.labels, self.zones, soup.triangles, near.pairs, tally.starts

    def record_search(self, recorder: Recorder, expected: bool) -> None:
        """For the pairs that are `expected` to touch; or else for those that pass their floor."""
        near, found = self._near, (self._tally.sources, self._masks)
        search = STAGE, _search, *self._followed, *found, self.points, self.rows, self._any_is_fast, expected
        recorder.call(self._expect_pairs)
        recorder.add(
            STAGE, screen, *self._screened, *found, expected, nanoseconds=lambda: near.count, serial=False
        )
        recorder.add(*search, False, nanoseconds=lambda: near.count, serial=False)
        recorder.call(lambda: self._make_room(expected))
        recorder.add(*search, True, nanoseconds=lambda: self.count, serial=False)

    def any_is_fast(self) -> bool:
        """Of the unsafe pairs that the last search found."""
        return self._any_is_fast.take_flag()

    def read_points(self) -> Ints:
        return self.points.read()[: self.count]

    def _expect_pairs(self) -> None:
        self._tally.expect(self._near.count)
        self._memory.reserve(self._masks, self._near.count)

    def _make_room(self, expected: bool) -> None:
        self.count = self._tally.sum_up(is_usually_empty=not expected)
        if self.count and not expected:
            self._any_is_fast.take_flag()
        self._memory.reserve(self.points, self.count)
        self._memory.reserve(self.rows, ROWS * self.count)


@func
def weights_at(place: Vec4) -> Vec4:
    quad = ti.select(place.x < -0.5, 1.0, 0.0)
    return weights_of(place.x + 2 * quad, place.y, quad)


@func
def _are_joined(values: Template, quad: float) -> bool:
    a, b, c, d = values
    return (a == b) | (a == d) | ti.select(quad > 0, (c == b) | (c == d), a == c)


@func
def _are_sewn_shut(labels: Template, start: Template, move: Template, quad: float, reach: float) -> bool:
    """Whether a point of one feature is stitched to one of the other, and has come within reach of it."""
    a, b, c, d = labels
    is_stitched = [
        a == b,
        ti.select(quad > 0, c, a) == ti.select(quad > 0, b, c),
        (quad > 0) & (c == d),
        a == d,
    ]
    is_shut = False
    for corner, at in ti.static(
        enumerate([(1.0, 0.0, 0.0), (1.0, 1.0, 0.0), (1.0, 1.0, 1.0), (1.0, 0.0, 1.0)])
    ):
        nearest_square = min((Vec3(at) @ start).norm_sqr(), (Vec3(at) @ (start + move)).norm_sqr())
        is_shut |= is_stitched[corner] & (nearest_square < reach * reach)
    return is_shut


@func
def _polygon_from(values: Template, ids: Template, quad: float) -> Template:
    return polygon_of(*[(values[ids[k]] - values[ids[0]]).xyz for k in ti.static(range(1, 4))], quad)


@func
def _widest_thickness(rest: Template, skins: Template, triangles: Template, one: int, other: int) -> float:
    centres = spacing.centre_of(rest, *corners_of(triangles, one)) - spacing.centre_of(
        rest, *corners_of(triangles, other)
    )
    ours, theirs = triangles[4 * one], triangles[4 * other]
    radii = skins[ours].x + skins[theirs].x
    return in_scalars(spacing.widest_thickness, radii, rest[ours].w, rest[theirs].w, centres)


@func
def _follow(
    start: Template, move: Template, quad: float, first: Template, stop: float, expected: bool
) -> Template:
    """Advance until the distance is under `stop`; or, for an `expected` pair, until it is least.

    Returns whether the whole path is clear, and what `nearest` says where the advance ended.
    """
    distance, normal, s, t = first
    time, is_clear = 0.0, False
    for _ in range(MOST_ADVANCES):
        now = in_scalars(heights, start + time * move, quad, normal)
        rates = in_scalars(heights, move, quad, normal)
        is_clear = (now + (1 - time) * rates).min() >= stop and now.min() > stop / 2
        step = min(((now - stop / 2) / max(-rates, 1e-30)).min(), 1 - time)
        if expected:
            velocity = Vec3(1.0, s, t) @ move
            closing, speed = -normal.dot(velocity), velocity.norm(1e-30)
            if is_clear and (speed < SLOW * distance or closing * (1 - time) < SETTLED * distance):
                distance -= max(closing, 0.0) * (1 - time)
                break
            step = min(step, distance * max(closing / speed, SETTLED) / speed)
        elif is_clear:
            break
        if step <= 0:
            is_clear = time >= 1
            break
        time += step
        distance, normal, s, t = nearest(start + time * move, quad)
        if distance < stop:
            is_clear = False
            break
    return is_clear, distance, normal, s, t


@func
def _facing(anchors: Template, begins: Template, triangles: Template, slot: int) -> Vec3:
    a, b, c = corners_of(triangles, slot)
    return unit(cross(between(anchors, begins, a, b), between(anchors, begins, a, c)))


@func
def _over_seams(
    normal: Vec3, facing: Vec3, start: Template, move: Template, site: Vec3, quad: float, thickness: float
) -> Vec3:
    """A wire that slides fast on to a triangle from above its plane meets that plane, and not its rim.

    The rim's own normal leans against the slide, and would be a kerb for the whole span.
    """
    height, first, second = dot(facing, site @ start), start[1, :], start[2, :]
    is_crosswise = (quad > 0) & (min(site.y, site.z) > 0) & (max(site.y, site.z) < 1)
    is_crosswise &= cross(first, second).norm_sqr() > ALONGSIDE * first.norm_sqr() * second.norm_sqr()
    upward, slide = ti.select(height < 0, -facing, facing), site @ move
    is_kerb = (abs(height) > thickness / 2) & (slide.norm() > thickness) & (dot(upward - normal, slide) > 0)
    return ti.select(is_kerb & (not is_crosswise), upward, normal)


@bulky
@kernel
def _search(
    serial: Template,
    anchors: Vec4Array,
    begins: Vec4Array,
    moves: Vec4Array,
    rest: Vec4Array,
    skins: Vec4Array,
    labels: IntArray,
    zones: IntArray,
    triangles: IntArray,
    pairs: IntArray,
    starts: IntArray,
    sources: IntArray,
    masks: IntArray,
    points: Int4Array,
    rows: Vec4Array,
    any_is_fast: IntArray,
    expected: int,
    storing: int,
) -> None:
    """Run once to mark and count the screened features that are wanted, and again to store them."""
    ti.loop_config(serialize=serial)
    for pair in range(sources[0]):
        one, other, untried, found = pairs[2 * pair], pairs[2 * pair + 1], masks[pair], 0
        widest = _widest_thickness(rest, skins, triangles, one, other) if untried else 0.0
        while untried:
            bit = lowest_bit(untried)
            untried &= untried - 1
            ids, quad = points_of(triangles, one, other, bit), ti.select(bit >= FIRST_QUAD, 1.0, 0.0)
            lines = [between(anchors, begins, ids[0], ids[k]) for k in ti.static(range(1, 4))]
            start, move = polygon_of(*lines, quad), _polygon_from(moves, ids, quad)
            a, b = skins[ids[0]], skins[ids[1]]
            margin, has_rope = spacing.MARGIN * (a.z + b.z), a.w + b.w > 0
            leeway = in_scalars(spacing.leeway_of, a.z + b.z, a.w + b.w, move[0, :].norm())
            gap, direction, s, t = nearest(start, quad)

            sewn = [labels[ids[k]] for k in ti.static(range(4))]
            if _are_joined(sewn, quad) and _are_sewn_shut(sewn, start, move, quad, SHUT * widest + margin):
                continue
            thickness = widest
            if rest[ids[0]].w == rest[ids[1]].w:
                apart = spacing.OF_REST_DISTANCE * nearest(_polygon_from(rest, ids, quad), quad)[0]
                loose = spacing.OF_SLACK * (a.z + b.z)
                thickness = min(widest, apart if apart > spacing.COINCIDENT * loose else loose)
            if triangles[4 * one + 3] & triangles[4 * other + 3] & TIED:
                thickness *= spacing.PINCHED
            zone = ti.Vector([zones[ids[k]] for k in ti.static(range(4))])
            if gap <= spacing.COINCIDENT * thickness or (zone[0] > 0 and (zone == zone[0]).all()):
                continue
            stop = min(thickness, gap) / 2 if expected else min(spacing.FLOOR * thickness, 0.999 * gap)
            present = gap, direction, s, t
            is_clear, distance, normal, s, t = _follow(start, move, quad, present, stop, expected)
            offsets = ti.Matrix.rows([begins[ids[k]] for k in ti.static(range(4))])
            if offsets[:, 3].sum() == 0 or (is_clear and not (expected and distance < thickness + leeway)):
                continue

            if storing:
                if expected and has_rope:  # it starts from where it is, and link_contacts.py follows it
                    distance, normal, s, t = present
                elif expected and triangles[4 * other + 3] & WIRE:
                    facing = _facing(anchors, begins, triangles, one)
                    normal = _over_seams(normal, facing, start, move, Vec3(1.0, s, t), quad, thickness)
                site = Vec4(s - 2 * quad, t, RECOVERY * max(thickness, 2 * margin), 0.0)
                place, arm = starts[pair] + ti.math.popcnt(found), (weights_at(site) @ offsets).xyz
                # Beside a pin, the free points must go further than the contact does, and so no faster.
                site.z *= min(2 - abs(weights_at(site)).dot(ti.cast(offsets[:, 3] == 0, float)), 1.0)
                height = normal.dot(Vec3(1.0, s, t) @ start)
                kept = min(height, thickness) if expected else spacing.CLEARED * thickness
                points[place] = ids
                # Only a pair that is too close now is parted. A neighbour of the face that it hits is not.
                rows[ROWS * place + PLACE] = Vec4(site.xyz, expected * max(thickness - max(height, gap), 0.0))
                rows[ROWS * place + PLANE] = Vec4(normal, normal.dot(arm) + kept - height)
                rows[ROWS * place + GRIP] = Vec4(arm, expected * a.y * b.y)
                if not expected and move.norm() > (widest if has_rope else FAST * max(a.z, b.z) / SLACK):
                    any_is_fast[0] = 1
            found |= 1 << bit
        if not storing:
            masks[pair], starts[pair] = found, ti.math.popcnt(found)
