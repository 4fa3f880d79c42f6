"""What the last frame gives the user to hear."""

from collections.abc import Iterator

from taichi_phys import checks
from taichi_phys.motion.points import DIVERGED_SPEED
from taichi_phys.scene.objects import SceneItem
from taichi_phys.simulation.world import World


def divergence(world: World) -> str | None:
    """In the frame that is ending. Waits for the device."""

    def message(item: SceneItem, limit: float, substeps: int) -> str:
        return (
            f"{checks.label(item)} diverged at t = {world.time + world.dt:.4g} s: "
            f"it passed {limit:,.0f} m/s, or was given a force that is not finite. "
            "Check that its velocities, motions and forces are in SI units, "
            f"or use more substeps than {substeps}."
        )

    messages = [
        message(swarm.owner(place), swarm.committer.limit, swarm.substeps)
        for swarm in world.swarms
        if (place := swarm.committer.take_first_diverged()) is not None
    ]
    if world.rigid and (body := world.rigid.take_first_diverged()):
        messages.insert(0, message(body, DIVERGED_SPEED, world.rigid.pace.substeps))
    if (system := world.deformables) and (point := system.points.committer.take_first_diverged()) is not None:
        return message(system.owner(point).item, system.points.committer.limit, system.plan.substeps)
    return messages[0] if messages else None


def concerns(world: World) -> Iterator[tuple[str, str]]:
    """Each with its kind, of which one is told."""
    while world.holding.dragged:
        if (tie := world.holding.dragged.pop()) in world.holding.grips:
            yield (
                "dragged",
                f"{checks.label(tie)}: {checks.label(tie.body)} was put somewhere else, and has yanked "
                f"{checks.label(tie.obj)} after it. Set those positions next, or release it first.",
            )
    if crushed := world.barrier and world.barrier.zones.crushed:
        yield (
            "crushed",
            f"{checks.label(crushed.item)} is crushed between bodies or fixed pins "
            f"at t = {world.time:.4g} s, and may be forced through. "
            "Leave it room for its thickness, and keep bodies clear of pins.",
        )
    for flight in (flight for system in world.pulled for flight in system.flights):
        if flight.scheme.is_adaptive and flight.forced.take_flag():
            yield (
                "tolerance",
                f"{checks.label(flight.owner)}: at t = {world.time:.4g} s, "
                "'rk45' found no step short enough for "
                "its tolerance. Give an attractor or gravity some softening, or use more substeps.",
            )
