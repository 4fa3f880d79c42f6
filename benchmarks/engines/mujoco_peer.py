"""MuJoCo: cloth, ropes and solids are flexes, under the implicit `discrete` integrator."""

import warnings

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from benchmarks.crossings import Array
from benchmarks.engines.harness import Run, serve
from benchmarks.workloads import FRAME, GRAVITY, Beam, ClothDrape, ClothHang, Rope

SHELL = 1e-4
"""m. MuJoCo takes a modulus and a thickness, whose product is the stiffness."""

APART = 'selfcollide="none" contype="0" conaffinity="0"'


def prepare(workload: ClothHang | Beam | Rope, substeps: int) -> Run:
    spec = mujoco.MjSpec.from_string(f"""
        <mujoco>
          <size memory="4G"/>
          <option timestep="{FRAME / substeps}" gravity="0 0 {-GRAVITY}" integrator="discrete">
            <flag autoreset="disable"/>
          </option>
          {_objects(workload)}
        </mujoco>""")
    masses = workload.masses
    for body in spec.bodies[1:]:  # one for each free vertex, named after it
        body.mass = masses[int(body.name.removeprefix("flex_"))]
    warnings.filterwarnings("ignore", "flex .* is not rigid")  # it overlooks the elasticity
    model = spec.compile()
    data = mujoco.MjData(model)

    def positions() -> Array:
        mujoco.mj_kinematics(model, data)
        mujoco.mj_flex(model, data)
        return data.flexvert_xpos

    return Run(
        lambda: mujoco.mj_step(model, data, substeps),
        positions,
        f"{substeps} implicit step{'s' * (substeps > 1)}",
    )


def _objects(workload: ClothHang | Beam | Rope) -> str:
    if isinstance(workload, Rope):
        return _rope(workload)
    return _beam(workload) if isinstance(workload, Beam) else _cloth(workload)


def _cloth(workload: ClothHang) -> str:
    props, contact = "", APART
    if isinstance(workload, ClothDrape):
        props = '<geom type="plane" size="50 50 1"/>'
        props += f'<geom size="{workload.radius}" pos="{_listed(workload.centre)}"/>'
        contact = f'selfcollide="auto" friction="{workload.friction}" solref="0.008 1"'
    material = f"""
        <elasticity young="{workload.stiffness / SHELL}" thickness="{SHELL}" poisson="0.3"
                    elastic2d="stretch"/>"""
    defaults = f'<default><geom friction="{workload.friction}"/></default>'
    return defaults + _world(workload, workload.faces, workload.thickness / 2, material, contact, props)


def _beam(workload: Beam) -> str:
    material = f'<elasticity young="{workload.youngs_modulus}" poisson="{workload.poisson_ratio}"/>'
    return _world(workload, workload.tets, 0.001, material)


def _rope(workload: Rope) -> str:
    material = '<edge equality="true" solref="0.0002 1" solimp="0.9999 0.9999 0.001"/>'
    return _world(workload, workload.links, workload.radius, material)


def _world(
    workload: ClothHang | Beam | Rope,
    elements: ArrayLike,
    radius: float,
    material: str,
    contact: str = APART,
    props: str = "",
) -> str:
    pins = f'<pin id="{_listed(workload.pins)}"/>' if np.size(workload.pins) else ""
    return f"""
        <worldbody>
          {props}
          <flexcomp name="flex" type="direct" dim="{np.shape(elements)[1] - 1}" radius="{radius}"
                    point="{_listed(workload.vertices)}" element="{_listed(elements)}">
            {pins}
            {material}
            <contact {contact}/>
          </flexcomp>
        </worldbody>"""


def _listed(values: ArrayLike) -> str:
    return " ".join(str(value) for value in np.ravel(values).tolist())


if __name__ == "__main__":
    serve(prepare)
