"""One frame, as a table of contents."""

from taichi_phys.runtime.recorder import Recorder, Replay
from taichi_phys.simulation.world import World


def record_frame(world: World) -> Replay:
    recorder, points, cloth, pace = Recorder(), world.points, world.cloth, world.plan.pace
    if cloth is None:
        return recorder.finish()

    cloth.record_frame_start(recorder)
    world.contacts.record_frame_start(recorder)
    for substep in range(world.plan.substeps):
        cloth.record_held_forces(recorder, substep)
        points.record_predict(recorder, pace.step)
        world.colliders.record_advance(recorder)
        for iteration in range(pace.iterations):
            first, last = iteration == 0, iteration == pace.iterations - 1
            cloth.stretch.record_pass(recorder, points.offsets, last)
            world.contacts.record_pass(recorder, pace.step, first, last)
        points.record_velocities(recorder, pace.step)
    points.record_commit(recorder)
    return recorder.finish()
