"""Jolt, through the binding culverin: cloth is a soft body of edge constraints."""

import culverin
import numpy as np

from benchmarks.crossings import Array
from benchmarks.engines.harness import Run, serve
from benchmarks.workloads import FRAME, GRAVITY, ClothHang

EDGE_COMPLIANCE = 1e-3


def prepare(workload: ClothHang, iterations: int) -> Run:
    world = culverin.PhysicsWorld(settings={"gravity": (0, 0, -GRAVITY), "num_threads": 2})
    inverse_masses = (1 / workload.masses).astype(np.float32)
    inverse_masses[workload.pins] = 0
    sheet = culverin.SoftBodySharedSettings()
    sheet.add_vertices(workload.vertices.astype(np.float32).tobytes(), inverse_masses.tobytes())
    sheet.add_faces(workload.faces.astype(np.uint32).tobytes())
    sheet.create_constraints(EDGE_COMPLIANCE, culverin.BEND_NONE)
    sheet.optimize()
    body = world.create_soft_body(
        sheet, (0, 0, 0), (0, 0, 0, 1), linear_damping=0.0, num_iterations=iterations
    )

    def step() -> None:
        world.activate(body)  # sleeping cannot be turned off
        world.step(FRAME)

    def positions() -> Array:
        return np.frombuffer(world.get_soft_body_vertices(body), np.float64).reshape(-1, 4)[:, :3]

    return Run(step, positions, f"{iterations} iterations")


if __name__ == "__main__":
    serve(prepare)
