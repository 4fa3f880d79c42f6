"""One frame, as a table of contents."""

from taichi_phys.motion.gravitation import record_clear
from taichi_phys.particles.deformables import Deformables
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
    if world.deformables:
        _record_deformables(recorder, world, world.deformables)


def _record_deformables(recorder: Recorder, world: World, system: Deformables) -> None:
    def record_substeps(recorder: Recorder, span: range) -> None:
        system.contacts.record_start(recorder)
        for substep in span:
            system.track.record_advance(recorder)
            system.record_move(recorder, span, substep)
            system.record_walls(recorder)

    system.record_frame_start(recorder)
    if system.barrier:
        system.barrier.record_spans(recorder, record_substeps, Backup(world.memory, system.changing))
    else:
        record_substeps(recorder, range(world.plan.substeps))
    system.record_frame_end(recorder)
