"""A Newton step of implicit Euler for springs, by conjugate gradients (Baraff and Witkin 1998).

The unknown is the change of acceleration: (M + h·C + h²·K)·Δ = M·(found − guessed). The sideways stiffness
comes from the tensions that the last solve found, not from the stretch that a guess happens to have, which
would lock a stiff spring's swing (Tournier 2015). The masses are the preconditioner: momentum is then
conserved however early the iteration stops. Springs are linear but for their turning, so a step is cut short
if it turns one far, and steps go on until none does.
"""

import numpy as np

from taichi_phys.arrays import Floats, reciprocal
from taichi_phys.particles.springs import STAGE, SpringForces, Web
from taichi_phys.runtime.language import (
    FloatArray,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    func,
    kernel,
    ti,
)
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder, Replay, replay_of
from taichi_phys.runtime.scan import CHUNK, chunks

RIGID = 1e5
"""The most that h²·k + h·c may be of a spring's reduced mass. Its stretch is then below what f32 resolves."""

SOLVED = 1e-10
"""Of the squared residual at the start."""

BATCH = 8
"""Iterations between two looks at the residual."""

MOST_ITERATIONS = 4096

TRUSTED, SLIGHT, NEGLIGIBLE = 0.3, 0.01, 1e-7
"""Radians by which a Newton step turns a spring: the most that it may; little enough for it to be the last of
those asked for; and too little for those that remain to do anything."""

MOST_EXTRA_STEPS = 40

IS_OPEN, SQUARED, GOAL, FACTOR, TURN, SCALARS = range(6)


def resolvable(web: Web, inverse_masses: Floats, step: float) -> Web:
    stiffness = (step**2 * web.stiffness + step * web.damping) * inverse_masses[web.pairs].sum(axis=1)
    share = np.where(stiffness > RIGID, RIGID * reciprocal(stiffness), 1)
    return web._replace(stiffness=share * web.stiffness, damping=share * web.damping)


class SpringSolve:
    def __init__(
        self, memory: Memory, springs: SpringForces, offsets: Buffer, velocities: Buffer, step: float
    ) -> None:
        self._springs, self._points, self._step, count = springs, (offsets, velocities), step, len(offsets)
        self.tensions = memory.zeros(springs.count)
        self._stiffness = memory.zeros(springs.count, 4)
        """h²·K + h·C of each spring: along it, and across."""
        self._vectors = [memory.zeros(count, 4) for _ in range(3)]
        self._scalars, self._sums = memory.zeros(SCALARS), memory.zeros(chunks(count))
        self._work = 10 * (count + springs.count)
        web = springs.ends, springs.starts, springs.links, springs.axes, self._stiffness
        scratch = memory.zeros(count, 4), self._scalars, self._sums

        def record_batch(recorder: Recorder) -> None:
            for _ in range(BATCH):
                recorder.add(STAGE, _iterate, offsets, *web, *self._vectors, *scratch, nanoseconds=self._work)

        self._batch = replay_of(record_batch)

    def record(self, recorder: Recorder, found: Buffer, guessed: Buffer) -> None:
        """Improve the guessed accelerations, and the offsets and velocities that follow from them."""
        springs, (offsets, velocities) = self._springs, self._points
        inputs = offsets, found, guessed, springs.constants, springs.axes, self.tensions, self._step
        outputs = self._stiffness, *self._vectors, self._scalars, self._sums
        recorder.add(STAGE, _begin, *inputs, *outputs, nanoseconds=self._work)
        recorder.call(self._solve)
        web = springs.ends, springs.constants, springs.axes, springs.forces, self._stiffness
        state = self._scalars, self.tensions, guessed, offsets, velocities
        recorder.add(STAGE, _finish, self._vectors[0], *web, self._step, *state, nanoseconds=self._work)

    def converge(self, newton_step: Replay, iterations: int, guessed: Buffer) -> None:
        """`newton_step` finds the forces, and then does what `record` recorded."""
        is_violent = False
        for done in range(iterations + MOST_EXTRA_STEPS):
            newton_step.run()
            turn = self._scalars.read()[TURN]
            is_violent |= turn > SLIGHT
            if done and not turn > (NEGLIGIBLE if done < iterations else SLIGHT):
                break
        if is_violent:  # its acceleration is no guess for the next step, and would spin a prestressed body up
            guessed.write(np.zeros(guessed.shape))

    def _solve(self) -> None:
        for _ in range(MOST_ITERATIONS // BATCH):
            self._batch.run()
            if not self._scalars.first():
                return


@func
def _sum_chunks(serial: Template, terms: Template, sums: Template) -> None:
    """Of the terms' fourth columns."""
    ti.loop_config(serialize=serial)
    for chunk in range(sums.shape[0]):
        total = 0.0
        for point in range(chunk * CHUNK, min(chunk * CHUNK + CHUNK, terms.shape[0])):
            total += terms[point].w
        sums[chunk] = total


@func
def _total(sums: Template) -> float:
    total = 0.0
    for chunk in range(sums.shape[0]):
        total += sums[chunk]
    return total


@func
def _weighed(acceleration: Vec3, other: Vec3, inverse_mass: float) -> Vec4:
    """An acceleration, and its product with another by the mass. Nothing, for a point that is held."""
    return Vec4(acceleration, acceleration.dot(other) / inverse_mass) if inverse_mass > 0 else Vec4(0.0)


@kernel
def _begin(
    serial: Template,
    offsets: Vec4Array,
    found: Vec4Array,
    guessed: Vec4Array,
    constants: Vec4Array,
    axes: Vec4Array,
    tensions: FloatArray,
    step: float,
    stiffness: Vec4Array,
    changes: Vec4Array,
    residuals: Vec4Array,
    directions: Vec4Array,
    scalars: FloatArray,
    sums: FloatArray,
) -> None:
    ti.loop_config(serialize=serial)
    for spring in range(constants.shape[0]):
        hooke, damping, rest_length, _ = constants[spring]
        # No spring is stiffer across than along, and one of no length is just as stiff.
        across = ti.select(
            rest_length > 0, ti.math.clamp(tensions[spring] / max(axes[spring].w, 1e-30), 0.0, hooke), hooke
        )
        stiffness[spring] = Vec4(step * (step * hooke + damping), step * step * across, 0.0, 0.0)
    ti.loop_config(serialize=serial)
    for point in range(offsets.shape[0]):
        left = (found[point] - guessed[point]).xyz
        residual = _weighed(left, left, offsets[point].w)
        changes[point], residuals[point], directions[point] = Vec4(0.0), residual, residual
    _sum_chunks(serial, residuals, sums)
    ti.loop_config(serialize=serial)
    for _ in range(1):
        squared = _total(sums)
        scalars[IS_OPEN], scalars[SQUARED], scalars[GOAL] = (
            float(squared > 1e-30),
            squared,
            SOLVED * squared + 1e-30,
        )
        scalars[TURN] = 0.0


@kernel
def _iterate(
    serial: Template,
    offsets: Vec4Array,
    ends: IntArray,
    starts: IntArray,
    links: IntArray,
    axes: Vec4Array,
    stiffness: Vec4Array,
    changes: Vec4Array,
    residuals: Vec4Array,
    directions: Vec4Array,
    products: Vec4Array,
    scalars: FloatArray,
    sums: FloatArray,
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(offsets.shape[0] * int(scalars[IS_OPEN])):
        direction, force = directions[point].xyz, Vec3(0.0)
        for entry in range(starts[point], starts[point + 1]):
            link = links[entry]
            axis, along, across = axes[link >> 1].xyz, stiffness[link >> 1].x, stiffness[link >> 1].y
            apart = direction - directions[ends[link ^ 1]].xyz
            force += across * apart + (along - across) * axis.dot(apart) * axis
        products[point] = _weighed(direction + offsets[point].w * force, direction, offsets[point].w)
    _sum_chunks(serial, products, sums)
    ti.loop_config(serialize=serial)
    for _ in range(1):
        scalars[FACTOR] = scalars[SQUARED] / max(_total(sums), 1e-37)
    ti.loop_config(serialize=serial)
    for point in range(offsets.shape[0] * int(scalars[IS_OPEN])):
        changes[point] = changes[point] + scalars[FACTOR] * Vec4(directions[point].xyz, 0.0)
        left = (residuals[point] - scalars[FACTOR] * products[point]).xyz
        residuals[point] = _weighed(left, left, offsets[point].w)
    _sum_chunks(serial, residuals, sums)
    ti.loop_config(serialize=serial)
    for _ in range(1):
        squared = _total(sums)
        scalars[FACTOR] = squared / max(scalars[SQUARED], 1e-37)
        scalars[IS_OPEN], scalars[SQUARED] = float(squared > scalars[GOAL]), squared
    ti.loop_config(serialize=serial)
    for point in range(offsets.shape[0] * int(scalars[IS_OPEN])):
        directions[point] = residuals[point] + scalars[FACTOR] * directions[point]


@func
def _trusted_share(scalars: Template) -> float:
    return TRUSTED / max(scalars[TURN], TRUSTED)


@kernel
def _finish(
    serial: Template,
    changes: Vec4Array,
    ends: IntArray,
    constants: Vec4Array,
    axes: Vec4Array,
    forces: Vec4Array,
    stiffness: Vec4Array,
    step: float,
    scalars: FloatArray,
    tensions: FloatArray,
    guessed: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
) -> None:
    ti.loop_config(serialize=serial)
    for spring in range(tensions.shape[0]):
        apart = changes[ends[2 * spring + 1]] - changes[ends[2 * spring]]
        axis, rest_length = axes[spring], constants[spring].z
        turn = step * step * axis.xyz.cross(apart.xyz).norm() / max(axis.w, rest_length)
        if rest_length > 0 and turn > scalars[TURN]:
            ti.atomic_max(scalars[TURN], turn)
    ti.loop_config(serialize=serial)
    for spring in range(tensions.shape[0]):
        apart = _trusted_share(scalars) * (changes[ends[2 * spring + 1]] - changes[ends[2 * spring]])
        tensions[spring] = forces[spring].w + stiffness[spring].x * axes[spring].xyz.dot(apart.xyz)
    ti.loop_config(serialize=serial)
    for point in range(offsets.shape[0]):
        change = _trusted_share(scalars) * changes[point]
        guessed[point] = guessed[point] + change
        offsets[point], velocities[point] = (
            offsets[point] + step * step * change,
            velocities[point] + step * change,
        )
