"""One frame, as a table of contents."""

from taichi_phys.runtime.recorder import Recorder
from taichi_phys.simulation.world import World


def record_frame(recorder: Recorder, world: World) -> None:
    points, cloth, barrier, pace = world.points, world.cloth, world.barrier, world.plan.pace
    if cloth is None:
        return

    cloth.record_frame_start(recorder)
    for span in world.plan.spans:
        world.contacts.record_start(recorder)
        if barrier:
            barrier.record_expected_contacts(recorder, span)
        for substep in span:
            cloth.record_held_forces(recorder, substep)
            points.record_predict(recorder, pace.step)
            world.colliders.record_advance(recorder)
            for iteration in range(pace.iterations):
                first, last = iteration == 0, iteration == pace.iterations - 1
                cloth.record_pass(recorder, last)
                if barrier:
                    barrier.record_pass(recorder, span, substep)
                world.contacts.record_pass(recorder, pace.step, first, last)
            points.record_velocities(recorder, pace.step)
        if barrier:
            barrier.record_prevent_crossings(recorder, span)
    points.record_commit(recorder)
    cloth.record_frame_end(recorder)
