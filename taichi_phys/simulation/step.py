"""One frame, as a table of contents."""

from taichi_phys.motion.gravitation import record_clear
from taichi_phys.particles.cloth_system import ClothSystem
from taichi_phys.runtime.memory import Backup
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.simulation.world import World


def record_frame(recorder: Recorder, world: World) -> None:
    for system in world.pulled if world.attractions else []:
        record_clear(recorder, system.flock.pulls)
    for attraction in world.attractions:
        attraction.record(recorder, world.plan.frame)
    recorder.call(world.move_bodies)
    for swarm in world.swarms:
        swarm.record_frame(recorder)
    if world.cloth:
        _record_cloth(recorder, world, world.cloth)


def _record_cloth(recorder: Recorder, world: World, cloth: ClothSystem) -> None:
    points, barrier, pace = world.points, world.barrier, world.plan.pace

    def record_substeps(recorder: Recorder, span: range) -> None:
        world.contacts.record_start(recorder)
        for substep in span:
            cloth.record_predict(recorder, substep)
            world.track.record_advance(recorder)
            for iteration in range(pace.iterations):
                first, last = iteration == 0, iteration == pace.iterations - 1
                cloth.record_pass(recorder, first, last)
                if barrier:
                    barrier.record_pass(recorder, span, substep, last)
                world.contacts.record_pass(recorder, pace.step, first, last)
            cloth.record_velocities(recorder)

    cloth.record_frame_start(recorder)
    if barrier:
        changing = [
            points.offsets,
            points.velocities,
            points.accelerations,
            world.track.table,
            *cloth.changing,
        ]
        barrier.record_spans(recorder, record_substeps, Backup(world.memory, changing))
    else:
        record_substeps(recorder, range(world.plan.substeps))
    points.committer.record(recorder)
    cloth.record_frame_end(recorder)
