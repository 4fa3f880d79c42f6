"""A fast parallel physics simulator: describe a scene, step it, and record it."""

import importlib
from typing import TYPE_CHECKING, Any

from taichi_phys.errors import SceneError, SceneWarning, SimulationError
from taichi_phys.version import __version__ as __version__

if TYPE_CHECKING:
    from taichi_phys.geometry.load import load_mesh, load_tet_mesh
    from taichi_phys.geometry.mesh import Mesh, ball, grid
    from taichi_phys.geometry.tets import TetMesh, tet_box
    from taichi_phys.kinematics.closed_form import all_ik_solutions
    from taichi_phys.kinematics.solve import solve_ik
    from taichi_phys.kinematics.solve_goals import solve_goals
    from taichi_phys.output.record import record
    from taichi_phys.runtime.backend import init
    from taichi_phys.scene import fabrics
    from taichi_phys.scene.attachment import Attachment
    from taichi_phys.scene.bodies import Ground, RigidBody
    from taichi_phys.scene.cloth import Cloth, Fabric
    from taichi_phys.scene.emitter import Emitter
    from taichi_phys.scene.fill import fill
    from taichi_phys.scene.forces import Attractor, Drag, Force, MutualGravity, Wind
    from taichi_phys.scene.goals import LookAt, Plant, Reach
    from taichi_phys.scene.joints import BallJoint, DistanceJoint, FixedJoint, HingeJoint, Motor, SliderJoint
    from taichi_phys.scene.link import Link
    from taichi_phys.scene.matter import Fluid, Grains, Particles
    from taichi_phys.scene.robot import Robot
    from taichi_phys.scene.rope import Rope
    from taichi_phys.scene.scene import Camera, Scene, Solver
    from taichi_phys.scene.seam import Seam
    from taichi_phys.scene.shapes import Box, Capsule, Compound, ConvexHull, Cylinder, Heightfield, Sphere
    from taichi_phys.scene.skeleton import Skeleton
    from taichi_phys.scene.soft import SoftBody
    from taichi_phys.scene.springs import Springs
    from taichi_phys.scene.urdf import load_urdf
    from taichi_phys.simulation.simulation import Simulation
    from taichi_phys.studies.batch.start import run_batch
    from taichi_phys.studies.tuning.study import tune
    from taichi_phys.viewer.view import view

__all__ = [
    "Attachment",
    "Attractor",
    "BallJoint",
    "Box",
    "Camera",
    "Capsule",
    "Cloth",
    "Compound",
    "ConvexHull",
    "Cylinder",
    "DistanceJoint",
    "Drag",
    "Emitter",
    "Fabric",
    "FixedJoint",
    "Fluid",
    "Force",
    "Grains",
    "Ground",
    "Heightfield",
    "HingeJoint",
    "Link",
    "LookAt",
    "Mesh",
    "Motor",
    "MutualGravity",
    "Particles",
    "Plant",
    "Reach",
    "RigidBody",
    "Robot",
    "Rope",
    "Scene",
    "SceneError",
    "SceneWarning",
    "Seam",
    "Simulation",
    "SimulationError",
    "Skeleton",
    "SliderJoint",
    "SoftBody",
    "Solver",
    "Sphere",
    "Springs",
    "TetMesh",
    "Wind",
    "all_ik_solutions",
    "ball",
    "fabrics",
    "fill",
    "grid",
    "init",
    "load_mesh",
    "load_tet_mesh",
    "load_urdf",
    "record",
    "run_batch",
    "solve_goals",
    "solve_ik",
    "tet_box",
    "tune",
    "view",
]

# Names load on first use, so that describing a scene, or asking for --help, does not import Taichi.
_HOMES = {
    "geometry.load": ["load_mesh", "load_tet_mesh"],
    "geometry.mesh": ["Mesh", "ball", "grid"],
    "geometry.tets": ["TetMesh", "tet_box"],
    "kinematics.solve": ["solve_ik"],
    "kinematics.solve_goals": ["solve_goals"],
    "kinematics.closed_form": ["all_ik_solutions"],
    "output.record": ["record"],
    "runtime.backend": ["init"],
    "scene.attachment": ["Attachment"],
    "scene.bodies": ["Ground", "RigidBody"],
    "scene.cloth": ["Cloth", "Fabric"],
    "scene.forces": ["Attractor", "Drag", "Force", "MutualGravity", "Wind"],
    "scene.emitter": ["Emitter"],
    "scene.fill": ["fill"],
    "scene.goals": ["LookAt", "Plant", "Reach"],
    "scene.robot": ["Robot"],
    "scene.link": ["Link"],
    "scene.skeleton": ["Skeleton"],
    "scene.urdf": ["load_urdf"],
    "scene.matter": ["Fluid", "Grains", "Particles"],
    "scene.soft": ["SoftBody"],
    "scene.springs": ["Springs"],
    "scene.rope": ["Rope"],
    "scene.seam": ["Seam"],
    "scene.scene": ["Camera", "Scene", "Solver"],
    "scene.shapes": ["Box", "Capsule", "Compound", "ConvexHull", "Cylinder", "Heightfield", "Sphere"],
    "scene.joints": ["BallJoint", "DistanceJoint", "FixedJoint", "HingeJoint", "Motor", "SliderJoint"],
    "simulation.simulation": ["Simulation"],
    "studies.batch.start": ["run_batch"],
    "studies.tuning.study": ["tune"],
    "viewer.view": ["view"],
}


def _load(name: str) -> Any:
    if name == "fabrics":
        return importlib.import_module(f"{__name__}.scene.fabrics")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if not TYPE_CHECKING:  # or a type checker would accept every misspelt name
    __getattr__ = _load


def __dir__() -> list[str]:
    return __all__
