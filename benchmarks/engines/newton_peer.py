"""Newton, on Warp's CPU device: grains are particles, under XPBD."""

import newton
import warp as wp

from benchmarks.engines.harness import Run, serve
from benchmarks.workloads import FRAME, Granular


def prepare(workload: Granular, substeps: int, iterations: int) -> Run:
    if substeps % 2:
        raise ValueError(f"Two states take turns, so substeps must be even, not {substeps}.")
    wp.set_device("cpu")
    model = _model(workload)
    solver = newton.solvers.SolverXPBD(model, iterations=iterations)
    pipeline = newton.CollisionPipeline(model)
    states, control, contacts = (model.state(), model.state()), model.control(), pipeline.contacts()
    with wp.ScopedCapture() as frame:  # a replayed graph spends no time in Python
        for substep in range(substeps):
            before, after = states[substep % 2], states[1 - substep % 2]
            before.clear_forces()
            pipeline.collide(before, contacts)
            solver.step(before, after, control, contacts, FRAME / substeps)

    # The graph holds bare pointers, so their owners must live as long as it does.
    def step(owners: object = (solver, pipeline, control, contacts)) -> None:
        wp.capture_launch(frame.graph)

    return Run(step, lambda: states[0].particle_q.numpy(), f"{substeps} substeps of {iterations} iterations")


def _model(workload: Granular) -> newton.Model:
    builder, surface = newton.ModelBuilder(), newton.ModelBuilder.ShapeConfig(mu=workload.friction)
    builder.add_particles(
        pos=workload.positions.tolist(),
        vel=[(0, 0, 0)] * workload.count,
        mass=[workload.mass] * workload.count,
        radius=[workload.radius] * workload.count,
    )
    builder.add_ground_plane(cfg=surface)
    for wall in workload.walls:
        hx, hy, hz = (wall.size / 2).tolist()
        pose = wp.transform(wall.centre.tolist(), wp.quat_identity())
        builder.add_shape_box(-1, xform=pose, hx=hx, hy=hy, hz=hz, cfg=surface)
    model = builder.finalize()
    model.particle_mu = model.soft_contact_mu = workload.friction
    return model


if __name__ == "__main__":
    serve(prepare)
