"""Jolt, through the binding culverin. Cloth is a soft body of edge constraints."""

import culverin
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.crossings import Array
from benchmarks.engines.harness import Run, serve
from benchmarks.workloads import FRAME, GRAVITY, Bodies, ClothHang
from benchmarks.workloads.common import Slab
from benchmarks.workloads.convex import Convex, Cube, Pill

EDGE_COMPLIANCE = 1e-3

SETTINGS = {"gravity": (0, 0, -GRAVITY), "num_threads": 2}
ROOM = {"max_pairs": 65536, "max_contact_constraints": 32768, "temp_allocator_size": 1 << 28}
"""Contacts that do not fit are dropped without a word."""

FLOOR = Slab(np.array([0, 0, -1.0]), np.array([100, 100, 2.0]))

Y_TO_Z = Rotation.from_euler("x", np.pi / 2)
"""Jolt's capsules lie along Y."""


def prepare(workload: ClothHang | Bodies, **settings: int) -> Run:
    return _bodies(workload, **settings) if isinstance(workload, Bodies) else _cloth(workload, **settings)


def _cloth(workload: ClothHang, iterations: int) -> Run:
    world = culverin.PhysicsWorld(settings=SETTINGS)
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


def _bodies(workload: Bodies, substeps: int) -> Run:
    world, friction = culverin.PhysicsWorld(settings=SETTINGS | ROOM), workload.friction
    for centre, size in [FLOOR, *workload.walls]:
        world.create_body(
            tuple(centre), size=tuple(size / 2), motion=culverin.MOTION_STATIC, friction=friction
        )
    axes = Rotation.from_rotvec(np.outer([isinstance(s, Pill) for s in workload.shapes], Y_TO_Z.as_rotvec()))
    turns = (Rotation.from_quat(workload.poses[:, 3:]) * axes).as_quat()
    placed = zip(workload.shapes, workload.poses[:, :3].tolist(), turns.tolist(), strict=True)
    bodies = [
        _add(world, shape, pos=tuple(at), rot=tuple(turn), friction=friction) for shape, at, turn in placed
    ]
    world.step(0)  # bodies join the world at the next step
    rows = [world.get_index(body) for body in bodies]

    def step() -> None:
        for body in bodies:
            world.activate(body)
        for _ in range(substeps):
            world.step(FRAME / substeps)

    def poses() -> Array:
        centres = np.frombuffer(world.positions, np.float64).reshape(-1, 4)[rows, :3]
        turned = Rotation.from_quat(np.frombuffer(world.rotations, np.float32).reshape(-1, 4)[rows])
        return np.column_stack([centres, (turned * axes.inv()).as_quat()])

    return Run(step, poses, f"{substeps} substeps")


def _add(world: culverin.PhysicsWorld, shape: Convex, **placing: object) -> object:
    if isinstance(shape, Cube):
        return world.create_body(size=(shape.side / 2,) * 3, mass=shape.mass, **placing)
    if isinstance(shape, Pill):
        size = shape.length / 2, shape.radius
        return world.create_body(size=size, shape=culverin.SHAPE_CAPSULE, mass=shape.mass, **placing)
    return world.create_convex_hull(
        points=shape.corners.astype(np.float32).tobytes(), mass=shape.mass, **placing
    )


if __name__ == "__main__":
    serve(prepare)
