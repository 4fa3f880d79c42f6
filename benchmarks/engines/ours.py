import os
from collections.abc import Callable

import numpy as np

import taichi_phys as tp
from benchmarks.crossings import Array
from benchmarks.engines.harness import Run, serve
from benchmarks.workloads import Beam, Bodies, ClothDrape, ClothHang, DamBreak, Granular, Rope, Workload
from benchmarks.workloads.convex import DENSITY, Convex, Cube, Pill

Reader = Callable[[tp.Simulation], Array]


def prepare(workload: Workload, substeps: int | None = None, iterations: int | None = None) -> Run:
    sim, read = simulation_of(workload, substeps, iterations)
    settings = f"{sim.backend}, {sim.solver.substeps} substeps" + " (default)" * (substeps is None)
    return Run(sim.step, lambda: read(sim), settings)


def simulation_of(
    workload: Workload, substeps: int | None = None, iterations: int | None = None
) -> tuple[tp.Simulation, Reader]:
    scene = tp.Scene(solver=tp.Solver(substeps=substeps, iterations=iterations, sleeping=False))
    if isinstance(workload, Bodies):
        read = _add_bodies(scene, workload)
    elif isinstance(workload, Beam):
        read = _add_beam(scene, workload)
    elif isinstance(workload, Rope):
        read = _add_rope(scene, workload)
    else:
        read = _add_cloth(scene, workload) if isinstance(workload, ClothHang) else _add_tank(scene, workload)
    return tp.Simulation(scene, os.environ.get("BENCHMARK_BACKEND", "cpu")), read


def _add_cloth(scene: tp.Scene, workload: ClothHang) -> Reader:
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
    return lambda sim: sim[cloth].positions


def _add_beam(scene: tp.Scene, workload: Beam) -> Reader:
    beam = tp.SoftBody(
        tp.TetMesh(workload.vertices, workload.tets),
        workload.youngs_modulus,
        poisson_ratio=workload.poisson_ratio,
        density=workload.density,
        pins=workload.pins,
        self_collision=False,
    )
    scene.add(beam)
    return lambda sim: sim[beam].positions


def _add_rope(scene: tp.Scene, workload: Rope) -> Reader:
    link_volume = np.pi * workload.radius**2 / len(workload.links)
    rope = tp.Rope(
        workload.vertices,
        radius=workload.radius,
        density=workload.link_mass / link_volume,
        pins=workload.pins,
        end_mass=workload.last_mass - workload.link_mass / 2,
        self_collision=False,
    )
    scene.add(rope)
    return lambda sim: sim[rope].positions


def _add_tank(scene: tp.Scene, workload: Granular | DamBreak) -> Reader:
    positions, density, friction = workload.positions, workload.density, workload.friction
    _add_walls(scene, workload)
    matter = scene.add(
        tp.Grains(positions, workload.radius, density=density, friction=friction)
        if isinstance(workload, Granular)
        else tp.Fluid(positions, workload.spacing, density=density, viscosity=workload.viscosity)
    )
    return lambda sim: sim[matter].positions


def _add_bodies(scene: tp.Scene, workload: Bodies) -> Reader:
    _add_walls(scene, workload)
    shapes, friction = {shape: _shape(shape) for shape in set(workload.shapes)}, workload.friction
    for shape, pose in zip(workload.shapes, workload.poses, strict=True):
        scene.add(
            tp.RigidBody(
                shapes[shape], position=pose[:3], orientation=pose[3:], density=DENSITY, friction=friction
            )
        )
    return lambda sim: np.hstack(sim._world.poses)[-len(workload.poses) :]


def _add_walls(scene: tp.Scene, workload: Granular | DamBreak | Bodies) -> None:
    friction = workload.friction
    scene.add(tp.Ground(friction=friction))
    for wall in workload.walls:
        scene.add(tp.RigidBody(tp.Box(wall.size), position=wall.centre, static=True, friction=friction))


def _shape(shape: Convex) -> tp.Box | tp.Capsule | tp.ConvexHull:
    if isinstance(shape, Cube):
        return tp.Box((shape.side,) * 3)
    return tp.Capsule(shape.radius, shape.length) if isinstance(shape, Pill) else tp.ConvexHull(shape.corners)


if __name__ == "__main__":
    serve(prepare)
