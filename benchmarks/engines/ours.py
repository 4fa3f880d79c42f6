import os

import taichi_phys as tp
from benchmarks.engines.harness import Run, serve
from benchmarks.workloads import ClothDrape, ClothHang, DamBreak, Granular, Workload


def prepare(workload: Workload, substeps: int | None = None, iterations: int | None = None) -> Run:
    scene = tp.Scene(solver=tp.Solver(substeps=substeps, iterations=iterations))
    watched = _add_cloth(scene, workload) if isinstance(workload, ClothHang) else _add_tank(scene, workload)
    sim = tp.Simulation(scene, os.environ.get("BENCHMARK_BACKEND", "cpu"))
    settings = f"{sim.backend}, {sim.solver.substeps} substeps" + " (default)" * (substeps is None)
    return Run(sim.step, lambda: sim[watched].positions, settings)


def _add_cloth(scene: tp.Scene, workload: ClothHang) -> tp.Cloth:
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
    return cloth


def _add_tank(scene: tp.Scene, workload: Granular | DamBreak) -> tp.Grains | tp.Fluid:
    """Returns what is in it."""
    positions, density, friction = workload.positions, workload.density, workload.friction
    scene.add(tp.Ground(friction=friction))
    for wall in workload.walls:
        scene.add(tp.RigidBody(tp.Box(wall.size), position=wall.centre, static=True, friction=friction))
    if isinstance(workload, Granular):
        return scene.add(tp.Grains(positions, workload.radius, density=density, friction=friction))
    return scene.add(tp.Fluid(positions, workload.spacing, density=density, viscosity=workload.viscosity))


if __name__ == "__main__":
    serve(prepare)
