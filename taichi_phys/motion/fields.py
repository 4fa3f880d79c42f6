"""Forces that depend on one point alone: drag, wind, attractors and the user's own."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Floats
from taichi_phys.errors import SceneError
from taichi_phys.motion import block
from taichi_phys.runtime.compiler import compile_kernel
from taichi_phys.runtime.lanes import at, get, put, width
from taichi_phys.runtime.language import Compiled, Template, Vec3, Vec4Array, func, kernel, rolled, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.scene.forces import Attractor, Drag, Force, Influence, Wind, acts_on
from taichi_phys.scene.objects import SceneItem

DRAG, WIND, ATTRACTOR = range(3)

TINY = 1e-30


@dataclass(frozen=True, eq=False)
class Functions:
    """The user's, for which a kernel is specialised."""

    each: tuple[Compiled, ...]


_functions = functools.lru_cache(maxsize=64)(Functions)


class Fields:
    """The fields that act on any of some objects, as a table."""

    def __init__(self, memory: Memory, forces: Sequence[Influence], objects: Sequence[SceneItem]) -> None:
        acting = [force for force in forces if any(acts_on(force, item) for item in objects)]
        own = [force for force in acting if isinstance(force, Force)]
        built_in = [force for force in acting if isinstance(force, Drag | Wind | Attractor)]
        self.forces: list[Influence] = [*own, *built_in]
        self.functions = _functions(tuple(force.func for force in own))
        for force in own:
            _check_compiles(memory, force)
        shares = np.array([[acts_on(force, item) for item in objects] for force in self.forces], float)
        self.is_selective = not shares.all()
        table = memory.upload(np.array([_rows(force) for force in built_in], float).reshape(-1, 4))
        self.arguments = table, len(built_in), memory.upload(shares.ravel()), len(objects) * self.is_selective
        self.heed_places = any(isinstance(force, Force | Attractor) for force in acting)
        """Rather than velocities alone."""

    def __len__(self) -> int:
        return len(self.forces)


def potential(force: Influence, positions: Floats) -> Floats:
    """J/kg."""
    if not isinstance(force, Attractor):
        return np.zeros(len(positions))
    distances = np.hypot(np.linalg.norm(positions - np.asarray(force.position), axis=1), force.softening)
    return -force.strength / np.where(distances > 0, distances, np.inf)


def _rows(force: Drag | Wind | Attractor) -> list[float]:
    if isinstance(force, Drag):
        return [DRAG, force.linear, force.quadratic, 0, 0, 0, 0, 0]
    if isinstance(force, Attractor):
        return [ATTRACTOR, force.strength, force.softening**2, 0, *np.asarray(force.position), 0]
    return [WIND, 0, 0, 0, 0, 0, 0, 0]


def _check_compiles(memory: Memory, force: Force) -> None:
    """By itself, so that an error names this force and has none of our lines in it."""
    try:
        compile_kernel(_try_function, _functions((force.func,)), memory.zeros(1, 4))
    except (ti.TaichiCompilationError, TypeError, RuntimeError) as error:
        lines = [line for line in str(error).splitlines() if line.strip()]
        places = [line for line in lines if line.startswith("File ") and __file__ not in line]
        problem = " ".join([*places[-1:], lines[-1]]).rstrip(".")
        raise SceneError(
            f"{checks.label(force)}: func does not compile ({problem}). "
            "It must take (x, v, t), and return a vector of three numbers."
        ) from None


@kernel
def _try_function(functions: Template, result: Vec4Array) -> None:
    value = functions.each[0](result[0].xyz, result[0].zyx, result[0].w)
    ti.static_assert(ti.static(getattr(value, "get_shape", tuple)() == (3,)), "it returns no such vector")
    result[0].xyz = value


@func
def _choose(cells: Template, shares: Template, objects: int, force: int) -> None:
    for lane in rolled(width() if objects else 0):
        share = shares[force * objects + int(cells[at(block.OWNER, lane)])]
        cells[at(block.SHARE, lane)] = share * cells[at(block.MOVES, lane)]


@func
def _add(cells: Template, rates: Template, row: int, lane: int, acceleration: Vec3) -> None:
    acts = cells[at(block.SHARE, lane)] > 0
    put(rates, row, lane, get(rates, row, lane) + ti.select(acts, acceleration, 0.0))


@func
def accelerate(cells: Template, rates: Template, stage: int, functions: Template, fields: Template) -> None:
    """Put a block's accelerations at its trial state in a stage's rates. `fields` is `Fields.arguments`."""
    table, shares = ti.static(fields[0], fields[2])
    count, objects, row = fields[1], fields[3], block.rows_of(stage)
    for lane in range(width()):
        put(rates, row, lane, get(cells, block.STEADY, lane))
    for index in ti.static(range(len(functions.each))):
        _choose(cells, shares, objects, index)
        for lane in range(width()):
            position = get(cells, block.ANCHOR, lane) + get(cells, block.TRIAL_OFFSET, lane)
            velocity, time = get(cells, block.TRIAL_VELOCITY, lane), cells[at(block.TRIAL_TIME, lane)]
            _add(cells, rates, row, lane, functions.each[index](position, velocity, time))
    for force in range(count):
        _choose(cells, shares, objects, ti.static(len(functions.each)) + force)
        kind, first, second, _ = table[2 * force]
        if kind == DRAG:
            for lane in range(width()):
                velocity = get(cells, block.TRIAL_VELOCITY, lane)
                _add(cells, rates, row, lane, -(first + second * velocity.norm()) * velocity)
        elif kind == WIND:
            for lane in range(width()):
                flow = get(cells, block.AIR, lane) - get(cells, block.TRIAL_VELOCITY, lane)
                _add(cells, rates, row, lane, cells[at(block.SAIL, lane)] * flow.norm() * flow)
        else:
            centre = table[2 * force + 1].xyz
            for lane in range(width()):
                way = (centre - get(cells, block.ANCHOR, lane)) - get(cells, block.TRIAL_OFFSET, lane)
                _add(cells, rates, row, lane, inverse_square(way, first, second).xyz)


@func
def inverse_square(way: Vec3, strength: float, softening_squared: float) -> Template:
    """The acceleration towards a mass at the end of `way`, and the potential. A mass does not pull itself."""
    squared = way.norm_sqr() + softening_squared
    nearness = ti.select(squared > TINY, 1 / ti.sqrt(squared + TINY), 0.0)
    depth = strength * nearness  # in this order, the solar system in SI units stays within f32
    return ti.math.vec4(depth * nearness * (way * nearness), -depth)
