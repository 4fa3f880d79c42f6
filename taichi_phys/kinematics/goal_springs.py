"""What pulls on the joints: the goals, the rest posture and the limits, and obstacles."""

from dataclasses import dataclass

from taichi_phys.kinematics.goal_work import (
    AXIS,
    BAND,
    BOX,
    EYE,
    KIND,
    MATRICES,
    PARENT,
    PLACE,
    PULL,
    TURN,
    Q,
    Spring,
    add_spring,
)
from taichi_phys.kinematics.obstacles import OBSTACLE, distance_to
from taichi_phys.kinematics.units import TURN_WEIGHT
from taichi_phys.motion.rotations import inverse, product, rotated
from taichi_phys.motion.turns import vector_of
from taichi_phys.runtime.language import Template, Vec3, func, macro, rolled, ti
from taichi_phys.runtime.packs import in_scalars
from taichi_phys.runtime.scalars import angle_of
from taichi_phys.runtime.vectors import cross, dot, element, identity, length, outer, unit

POINT, ORIENTATION, MISS = range(TARGET := 3)
"""A goal's entries in `targets`. POINT ends with its weight, which is 0 while it is off. ORIENTATION is zero
unless it asks for one. MISS has its error in tolerances, its weight × error², and the least of that yet."""

STUBBORN = 0.8
"""Of its last error. For a goal that closes faster, curvature would only stir the spare freedom."""

NEAREST_SIGHT = 1e-3
"""An eye that is nearer its target than this is not turned any faster by moving."""


@macro
@dataclass(frozen=True)
class Aims:
    """One problem's goals."""

    targets: Template
    problem: Template
    count: Template
    tolerances: Template

    @macro
    def start(self, goal: Template) -> Template:
        return (self.problem * self.count + goal) * TARGET

    @macro
    def tip(self, work: Template, goal: Template) -> Template:
        return work.rows - self.count + goal

    @macro
    def error(self, goal: Template) -> Template:
        return element(element(self.targets, self.start(goal) + MISS), 0)


@macro
@dataclass(frozen=True)
class Scenery:
    """The balls that cover the links, the row that each rides on, and the tables of obstacles.py."""

    balls: Template
    carriers: Template
    obstacles: Template
    trees: Template
    ball_count: Template
    obstacle_count: Template
    clearance: Template
    firmness: Template
    """The heaviest goal's weight, which is the least that an obstacle's push has in a dodge."""
    braking: Template
    """The share of the gap beyond the clearance that must be left after a step of following."""


@func
def pull_to_goals(work: Template, aims: Template, is_curved: int) -> float:
    """Returns the greatest error, in tolerances."""
    targets = ti.static(aims.targets)
    tolerances, worst = aims.tolerances, 0.0
    for goal in rolled(aims.count):
        row, at = aims.tip(work, goal), aims.start(goal)
        target, wanted = targets[at + POINT], targets[at + ORIENTATION]
        turn = work.frames[work.frame(row) + TURN]
        if target.w > 0:
            point = work.frames[work.frame(row) + PLACE].xyz
            spring = Spring(point=point, miss=target.xyz - point, along=identity(1.0), weight=target.w)
            if work.ids[row][KIND] == EYE:
                _aim(spring, rotated(turn, work.joint(AXIS, row).xyz))
            elif (wanted != 0).any():
                spring.twist = TURN_WEIGHT * in_scalars(vector_of, product(wanted, inverse(turn)))
                spring.about = identity(TURN_WEIGHT)
            error = max(
                length(spring.miss) / tolerances.x, length(spring.twist) / (TURN_WEIGHT * tolerances.y)
            )
            is_stubborn = error > max(STUBBORN * aims.error(goal), 0.1)
            add_spring(work, work.ids[row][PARENT], spring, is_curved & is_stubborn)
            targets[at + MISS].x, worst = error, max(worst, error)
            targets[at + MISS].y = target.w * (
                dot(spring.miss, spring.miss) + dot(spring.twist, spring.twist)
            )
    return worst


@func
def _aim(spring: Template, axis: Vec3) -> None:
    """From one that would move a point to the target, to one that turns an axis towards it."""
    way = unit(spring.miss)
    normal, cosine = cross(axis, way), dot(axis, way)
    angle = angle_of(length(normal), cosine)
    if cosine < 0 and length(normal) < 1e-6:  # straight behind, so any way round will do
        normal = cross(axis, Vec3(0.36, 0.48, 0.8))
    spring.twist, spring.about = (
        TURN_WEIGHT * angle * unit(normal),
        TURN_WEIGHT * (identity(1.0) - outer(axis, axis)),
    )
    spring.sight = way / max(length(spring.miss), NEAREST_SIGHT)
    spring.miss, spring.along = Vec3(0.0), identity(0.0)


@func
def pull_to_rest(work: Template, weight: float) -> None:
    """And away from the limits."""
    values = ti.static(work.values)
    for column in rolled(work.columns):
        value, band = values[work.line(Q) + column], work.wish(BAND, column)
        inwards = ti.math.clamp(value, band.x, band.y) - value
        pull, own = work.line(PULL) + column, work.line(MATRICES + column) + column
        values[pull] = values[pull] + weight * (work.wish(BOX, column).w - value + band.z * inwards)
        values[own] = values[own] + weight * (1 + ti.select(inwards != 0, band.z, 0.0))


@func
def push_from_obstacles(
    work: Template, scenery: Template, room: float, weight: float, is_curved: int
) -> float:
    """Each ball that has less room. With no weight, it returns the least gap instead."""
    balls, carriers, obstacles, trees = ti.static(
        scenery.balls, scenery.carriers, scenery.obstacles, scenery.trees
    )
    least, pushes = 1e9, weight > 0
    for ball in rolled(scenery.ball_count):
        own, radius = work.frame(carriers[ball]), balls[ball].w
        centre = work.frames[own + PLACE].xyz + rotated(work.frames[own + TURN], balls[ball].xyz)
        for obstacle in rolled(scenery.obstacle_count):
            furthest = ti.select(pushes, room + radius, 1e9)
            distance, normal = distance_to(obstacles, trees, obstacle * OBSTACLE, centre, furthest)
            least = min(least, distance - radius)
            if pushes and distance < furthest:
                miss = (furthest - distance) * normal
                spring = Spring(point=centre, miss=miss, along=outer(normal, normal), weight=weight)
                add_spring(work, carriers[ball], spring, is_curved)
    return least
