"""Runs random scenes, and reports each that crashes, hangs, sinks into the ground or gains energy."""

import argparse
import multiprocessing
import sys
import time
import traceback
import warnings

import numpy as np
from random_scenes import CORNERS, FRAMES, G, RandomScene
from scipy.spatial.transform import Rotation

import taichi_phys as tp

DEEPEST_POINT, DEEPEST_BODY = 0.01, 0.05
"""How far under the ground it may be, in its own sizes. A body's contacts are springs."""

MOST_GAIN = 0.03
"""Of the energy at stake. Contacts and fluid store some that `energy()` does not see, and give it back."""


class Fault(Exception):
    pass


class Ledger:
    """The most that the energy has risen, since any earlier frame, beyond the work that was done meanwhile.

    So neither what friction took nor work that was allowed and not done can pay for a later gain. A fall
    counts only once it has lasted two frames, since one may end in the middle of a bounce.
    """

    def __init__(self, made, sim):
        self.made, self.sim, self.gain = made, sim, 0.0
        self.energy, self.momentum, self.travels = self._readings()
        self.level = self.energy
        self.stake = sim.energy().kinetic + sum(room.mass * G * room.centre[2] for room in made.rooms)
        """J: what there is to lose."""

    def update(self):
        made, (energy, momentum, travels) = self.made, self._readings()
        work = sum(work(self.sim) for work in made.works)
        for (_, force), now, before in zip(made.motors, travels, self.travels, strict=True):
            work += force * np.abs(now - before).sum()
        # What cannot be stopped changes the momentum, and may also drag the whole weight along.
        work += made.drive * (np.linalg.norm(momentum - self.momentum) + made.mass * G * made.dt)
        level = max(energy, self.energy)
        self.gain, self.level = max(self.gain + level - self.level - work, 0), level
        self.stake += np.clip(energy - self.energy, 0, work)
        self.energy, self.momentum, self.travels = energy, momentum, travels

    def _readings(self):
        sim = self.sim
        travels = [
            sim[item].q if isinstance(item, tp.Robot) else sim[item].position for item, _ in self.made.motors
        ]
        return sim.energy().total, sim.momentum().linear, travels


def reach(shape, direction):
    """How far a shape extends along a unit vector."""
    if isinstance(shape, tp.Compound):
        return max(
            np.dot(position, direction) + reach(part, Rotation.from_quat(turn).inv().apply(direction))
            for part, position, turn in shape.parts
        )
    if isinstance(shape, tp.Sphere):
        return shape.radius
    if isinstance(shape, tp.Capsule | tp.Cylinder):
        across = 1 if isinstance(shape, tp.Capsule) else np.hypot(*direction[:2])
        return shape.radius * across + shape.length / 2 * abs(direction[2])
    if isinstance(shape, tp.Box):
        return (CORNERS * shape.size @ direction).max()
    return ((shape.mesh if isinstance(shape, tp.ConvexHull) else shape).vertices @ direction).max()


def lowest(sim, item):
    if not isinstance(item, tp.RigidBody):
        return sim[item].positions[:, 2].min()
    down = -Rotation.from_quat(np.array(sim[item].orientation)).as_matrix()[2]
    return sim[item].position[2] - reach(item.shape, down)


def check(made):
    """Raises a Fault, or whatever the simulation does."""
    with tp.Simulation(made.scene) as sim:
        ledger = Ledger(made, sim)
        for frame in range(1, FRAMES + 1):
            sim.step()
            ledger.update()
            if not np.isfinite(ledger.energy):
                raise Fault(f"frame {frame}: the energy is {ledger.energy}")
            if (share := (ledger.gain - made.hidden) / ledger.stake) > MOST_GAIN:
                raise Fault(f"frame {frame}: it has gained {share:.0%} of the energy at stake")
            for item, size in made.sizes.items():
                deepest = DEEPEST_BODY if isinstance(item, tp.RigidBody) else DEEPEST_POINT
                if not (depth := -lowest(sim, item) / size) < deepest:
                    raise Fault(f"frame {frame}: a {type(item).__name__} is {depth:.0%} under the ground")


def fault_of(seed):
    """What went wrong, or None. A warning excuses nothing, but is quoted."""
    made = None
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("always", tp.SceneWarning)
        try:
            check(made := RandomScene(seed))
        except Exception as error:
            told = str(error) if isinstance(error, Fault) else traceback.format_exc(-3).strip()
            return "\n    ".join([f"{told} ({made})", *(str(warning.message) for warning in heard)])
    return None


def serve(pipe, backend, judge):
    tp.init(backend)
    while (seed := pipe.recv()) is not None:
        pipe.send(judge(seed))


def faults(seeds, limit, backend="cpu", judge=fault_of):
    """Each seed, with its fault or None. They run in a process that is replaced if it dies or hangs."""
    context, worker = multiprocessing.get_context("spawn"), None
    for seed in seeds:
        if worker is None:
            pipe, far_end = context.Pipe()
            (worker := context.Process(target=serve, args=(far_end, backend, judge), daemon=True)).start()
            far_end.close()
        pipe.send(seed)
        try:
            if pipe.poll(limit):
                yield seed, pipe.recv()
                continue
            fault = f"it was not done after {limit:g} s"
        except (EOFError, ConnectionError):
            fault = "it killed its process"
        worker.kill()
        worker.join()
        worker = None
        yield seed, fault
    if worker:
        pipe.send(None)  # Taichi writes its cache only at a clean exit
        worker.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, nargs="?", default=0, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=500, help="how many scenes")
    parser.add_argument("--limit", type=float, default=300, help="seconds for a scene, with its compiling")
    parser.add_argument("--backend", default="cpu")
    given, failed, start = parser.parse_args(), [], time.monotonic()
    for seed, fault in faults(range(given.first, given.first + given.count), given.limit, given.backend):
        if fault:
            failed.append(seed)
            print(f"Seed {seed}: {fault}", flush=True)
    print(f"{len(failed)} of {given.count} scenes failed, in {time.monotonic() - start:.0f} s:", failed)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
