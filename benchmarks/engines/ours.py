import os

import taichi_phys as tp
from benchmarks.engines.harness import Run, serve
from benchmarks.workloads import ClothDrape, ClothHang


def prepare(workload: ClothHang, substeps: int | None = None, iterations: int | None = None) -> Run:
    scene = tp.Scene(solver=tp.Solver(substeps=substeps, iterations=iterations))
    # An isotropic sheet with a Poisson's ratio of 0.3, as MuJoCo is given.
    fabric = tp.Fabric(
        density=workload.density,
        stretch=workload.stiffness,
        shear=workload.stiffness / 2.6,
        bend=0,
        thickness=workload.thickness,
    )
    mesh, drapes = tp.Mesh(workload.vertices, workload.faces), isinstance(workload, ClothDrape)
    cloth = scene.add(tp.Cloth(mesh, fabric=fabric, pins=workload.pins, self_collision=drapes))
    if isinstance(workload, ClothDrape):
        scene.add(tp.Ground())
        scene.add(tp.RigidBody(tp.Sphere(workload.radius), position=workload.centre, static=True))
    sim = tp.Simulation(scene, os.environ.get("BENCHMARK_BACKEND", "cpu"))
    settings = f"{sim.backend}, {sim.solver.substeps} substeps" + " (default)" * (substeps is None)
    return Run(sim.step, lambda: sim[cloth].positions, settings)


if __name__ == "__main__":
    serve(prepare)
