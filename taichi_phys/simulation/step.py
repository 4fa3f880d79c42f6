"""One frame, as a table of contents."""

from taichi_phys.motion.gravitation import record_clear
from taichi_phys.particles.crowd import Crowd
from taichi_phys.particles.deformables import Deformables
from taichi_phys.runtime import wager
from taichi_phys.runtime.backup import Backup
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.wager import Wager
from taichi_phys.simulation.world import World


def record_frame(recorder: Recorder, world: World) -> None:
    for pulled in world.pulled if world.attractions else []:
        record_clear(recorder, pulled.flock.pulls)
    for attraction in world.attractions:
        attraction.record(recorder, world.dt)
    for system in world.systems:
        system.record_frame_start(recorder)
    if world.coupling:
        _record_together(recorder, world)
    elif world.rigid:
        recorder.call(world.rigid.run_frame)
    elif world.deformables:
        _record_deformables(recorder, world, world.deformables)
    elif world.swarms:
        world.swarms[0].record_substeps(recorder)
    for system in world.systems:
        system.record_frame_end(recorder)
    recorder.call(world.end_frame)


def wager_on(world: World) -> Wager | None:
    """For a world whose frame can be done again. One of several systems asks as it goes."""
    if world.coupling or not wager.is_worthwhile():
        return None
    if world.rigid:
        return Wager(world.memory, world.rigid.changing, world.rigid.is_at_rest)
    if system := world.deformables:
        return Wager(world.memory, [system.points.anchors, *system.changing]) if system.barrier else None
    if world.swarms and isinstance(crowd := world.swarms[0], Crowd) and not world.attractions:
        return Wager(world.memory, crowd.changing)
    return None


def _record_together(recorder: Recorder, world: World) -> None:
    """Two or more systems, which take each substep in turn."""
    assert world.coupling is not None
    coupling, deformables = world.coupling, world.deformables
    for span in world.plan.points.spans:
        for substep in span:
            coupling.record_aim(recorder)
            if deformables and substep == span.start:
                deformables.record_span_start(recorder, span)
            coupling.record_lead(recorder, substep)
            for system in world.systems:
                system.record_move(recorder, substep)
            coupling.record_mingling(recorder)
            for system in world.systems:
                system.record_walls(recorder)
            coupling.record_reactions(recorder)
            if deformables and substep == span[-1]:
                deformables.record_span_end(recorder, span, coupling.record_reactions)
            for swarm in world.swarms:
                swarm.record_substep_end(recorder)
            coupling.record_bodies(recorder)


def _record_deformables(recorder: Recorder, world: World, system: Deformables) -> None:
    """With nothing else to go back, a span can be done again in shorter ones."""

    def record_span(recorder: Recorder, span: range) -> None:
        system.record_span_start(recorder, span)
        for substep in span:
            system.record_move(recorder, substep)
            system.record_walls(recorder)

    if system.barrier:
        system.barrier.record_spans(recorder, record_span, Backup(world.memory, system.changing))
    else:
        record_span(recorder, range(world.plan.points.substeps))
