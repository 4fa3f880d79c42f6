"""The straight path of each point over a span of time, and where the cloth lies flat along it."""

from taichi_phys.collision.soup import Soup
from taichi_phys.motion.points import Points
from taichi_phys.runtime import wager
from taichi_phys.runtime.blocks import Block
from taichi_phys.runtime.lanes import width
from taichi_phys.runtime.language import (
    BLOCK,
    LANES,
    FloatArray,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    func,
    kernel,
    macro,
    packed,
    ti,
)
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.packs import array, cross, length, most, sqrt
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.vectors import element

STAGE = "broad phase"

FLAT, STILL_FLAT = 0.3, 0.02
"""The least cosine between a point's normal and its triangles': when pairs are listed, and afterwards."""

ROUNDING = 3e-7
"""Of a position in plain f32."""


class Paths:
    def __init__(self, memory: Memory, points: Points, soup: Soup) -> None:
        self._points, self._soup, count = points, soup, len(points.offsets)
        self.begins, self.moves = memory.zeros(count, 4), memory.zeros(count, 4)
        """Each point's offset as the span begins, and its move over the span."""
        self.listed = memory.zeros(2 * count, 4)
        """The paths that pairs were listed for: the position and the radius, then the move and the slack."""
        self.flat = memory.zeros(count, dtype=int)
        """Whether a point's triangles face one way all along those paths, and so cannot meet."""
        self.strays = memory.zeros(count)
        """How far each point's path ends from the listed one."""
        self.astray = memory.zeros(count, dtype=int)
        """Whether that is too far, or its triangles are no longer flat."""
        self._facings = memory.zeros(-(-LANES * soup.cloth_clusters // BLOCK) * BLOCK, 4)
        self._strayed = memory.zeros(1, dtype=int)

    def record_forecast(self, recorder: Recorder, count: int, span: float) -> None:
        """The first `count` points coast. Gravity would tilt the normals of sliding contacts."""
        points = self._points
        buffers = points.offsets, points.velocities, self.begins, self.moves
        recorder.add(STAGE, _forecast, *buffers, count, span, nanoseconds=2 * count)
        self._record_facings(recorder)

    def record_outcome(self, recorder: Recorder) -> None:
        """The paths end where the points now are."""
        buffers, count = (self._points.offsets, self.begins, self.moves), self._points.moving_count
        recorder.add(STAGE, _look_back, *buffers, self._strayed, count, nanoseconds=count)
        self._record_facings(recorder)
        self._record_survey(recorder, count, listing=False)

    def record_listing(self, recorder: Recorder, count: int) -> None:
        """Of the forecast, or of the outcome."""
        self._record_survey(recorder, count, listing=True)

    def have_strayed(self) -> bool:
        """Whether the outcome is too far from the listed paths for their pairs to serve. It may well be."""
        return bool(wager.current() or self._strayed.first())

    def _record_facings(self, recorder: Recorder) -> None:
        buffers = self._points.anchors, self.begins, self.moves, self._soup.triangles, self._facings
        recorder.add(
            STAGE, _face, *buffers, len(self._facings) // width(), nanoseconds=6 * len(self._facings)
        )

    def _record_survey(self, recorder: Recorder, count: int, listing: bool) -> None:
        soup, paths = self._soup, (self._points.anchors, self.begins, self.moves)
        stars, results = (
            (soup.star_starts, soup.stars, self._facings),
            (self.listed, self.flat, self.strays, self.astray, self._strayed),
        )
        recorder.add(
            STAGE, _survey, *paths, soup.skins, *stars, *results, count, listing, nanoseconds=20 * count
        )


@func
def between(anchors: Template, begins: Template, start: int, end: int) -> Vec3:
    """Exact, however far from the origin."""
    return ((anchors[end] - anchors[start]) + (begins[end] - begins[start])).xyz


@kernel
def _forecast(
    serial: Template,
    offsets: Vec4Array,
    velocities: Vec4Array,
    begins: Vec4Array,
    moves: Vec4Array,
    count: int,
    span: float,
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(count):
        begins[point], moves[point] = offsets[point], span * velocities[point]


@kernel
def _look_back(
    serial: Template, offsets: Vec4Array, begins: Vec4Array, moves: Vec4Array, strayed: IntArray, count: int
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(count):
        moves[point] = offsets[point] - begins[point]
        if point == 0:
            strayed[0] = 0


@macro
def _face_block(
    paths: Template, triangles: Template, facings: Template, index: Template, any_number: Template
) -> None:
    block = Block(index, any_number)
    ids = [block.ids(triangles, 4, corner) for corner in range(3)]
    anchors, begins, moves = (
        array(*(block.gather(values, own).parts[:3] for own in ids)) for values in paths
    )
    (u, v), (du, dv) = (anchors[1:] - anchors[0]) + (begins[1:] - begins[0]), moves[1:] - moves[0]
    normal, rate = cross(u, v), cross(u, dv) + cross(du, v)
    # The normal is a parabola in time, which stays within the hull of its three control points.
    whole = rate + cross(du, dv)
    change = sqrt(most(rate @ rate * 0.25, whole @ whole))
    facing = array(*normal, change + 1e-18) * (1 / (length(normal) + 1e-18))
    for slot, own in zip(block.places(1, 0), block.vectors(facing), strict=True):
        element(facings, slot)._assign(own)


@packed
@kernel
def _face(
    serial: Template,
    anchors: Vec4Array,
    begins: Vec4Array,
    moves: Vec4Array,
    triangles: IntArray,
    facings: Vec4Array,
    blocks: int,
) -> None:
    """Store each triangle's unit normal at the start, and the most that it changes by."""
    ti.loop_config(serialize=serial)
    for block in range(blocks):
        _face_block((anchors, begins, moves), triangles, facings, block, float(blocks))


@kernel
def _survey(
    serial: Template,
    anchors: Vec4Array,
    begins: Vec4Array,
    moves: Vec4Array,
    skins: Vec4Array,
    star_starts: IntArray,
    stars: IntArray,
    facings: Vec4Array,
    listed: Vec4Array,
    flat: IntArray,
    strays: FloatArray,
    astray: IntArray,
    strayed: IntArray,
    count: int,
    listing: int,
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(count):
        total, cosine = Vec4(0.0), 1.0
        for member in range(star_starts[point], star_starts[point + 1]):
            total += facings[stars[member]]
        size = total.xyz.norm()
        for member in range(star_starts[point], star_starts[point + 1]):
            facing = facings[stars[member]]
            cosine = min(cosine, facing.xyz.dot(total.xyz) * (1 / (size + 1e-18)) - facing.w)
        move, skin = moves[point].xyz, skins[point]
        if listing:
            start = (anchors[point] + begins[point]).xyz
            blur = ROUNDING * (abs(start) + abs(move)).max()
            listed[2 * point], listed[2 * point + 1] = Vec4(start, skin.x + blur), Vec4(move, skin.z + blur)
            flat[point], strays[point] = size > 0 and cosine > FLAT, 0.0
        elif skin.z > 0:
            strays[point] = (move - listed[2 * point + 1].xyz).norm()
            astray[point] = strays[point] > skin.z or (flat[point] and cosine < STILL_FLAT)
            if astray[point]:
                strayed[0] = 1
