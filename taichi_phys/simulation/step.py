"""One frame, as a table of contents."""

from taichi_phys.runtime.memory import Backup
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.simulation.world import World


def record_frame(recorder: Recorder, world: World) -> None:
    points, cloth, barrier, pace = world.points, world.cloth, world.barrier, world.plan.pace
    if cloth is None:
        return

    def record_substeps(recorder: Recorder, span: range) -> None:
        world.contacts.record_start(recorder)
        for substep in span:
            cloth.record_held_forces(recorder, substep)
            points.record_predict(recorder, pace.step)
            world.colliders.record_advance(recorder)
            for iteration in range(pace.iterations):
                first, last = iteration == 0, iteration == pace.iterations - 1
                cloth.record_pass(recorder, first, last)
                if barrier:
                    barrier.record_pass(recorder, span, substep, last)
                world.contacts.record_pass(recorder, pace.step, first, last)
            points.record_velocities(recorder, pace.step)

    cloth.record_frame_start(recorder)
    if barrier:
        changing = [points.offsets, points.velocities, points.accelerations, world.colliders.table]
        changing += [sweep.state for sweep in cloth.sweeps]
        barrier.record_spans(recorder, record_substeps, Backup(world.memory, changing))
    else:
        record_substeps(recorder, range(world.plan.substeps))
    points.record_commit(recorder)
    cloth.record_frame_end(recorder)
