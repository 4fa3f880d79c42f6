"""MuJoCo: cloth is a flex, under the implicit `discrete` integrator."""

import warnings

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from benchmarks.engines.harness import Run, serve
from benchmarks.workloads import FRAME, GRAVITY, Array, ClothHang

SHELL = 1e-4
"""m. MuJoCo takes a modulus and a thickness, whose product is the stiffness."""


def prepare(workload: ClothHang, substeps: int) -> Run:
    spec = mujoco.MjSpec.from_string(f"""
        <mujoco>
          <size memory="4G"/>
          <option timestep="{FRAME / substeps}" gravity="0 0 {-GRAVITY}" integrator="discrete">
            <flag autoreset="disable"/>
          </option>
          <worldbody>
            <flexcomp name="sheet" type="direct" dim="2" radius="{workload.thickness / 2}"
                      point="{_listed(workload.vertices)}" element="{_listed(workload.faces)}">
              <pin id="{_listed(workload.pins)}"/>
              <elasticity young="{workload.stiffness / SHELL}" thickness="{SHELL}" poisson="0.3"
                          elastic2d="stretch"/>
              <contact selfcollide="none" contype="0" conaffinity="0"/>
            </flexcomp>
          </worldbody>
        </mujoco>""")
    masses = workload.masses
    for body in spec.bodies[1:]:  # one for each free vertex, named after it
        body.mass = masses[int(body.name.removeprefix("sheet_"))]
    warnings.filterwarnings("ignore", "flex .* is not rigid")  # it overlooks the elasticity
    model = spec.compile()
    data = mujoco.MjData(model)

    def positions() -> Array:
        mujoco.mj_kinematics(model, data)
        mujoco.mj_flex(model, data)
        return data.flexvert_xpos

    return Run(lambda: mujoco.mj_step(model, data, substeps), positions, f"{substeps} implicit step")


def _listed(values: ArrayLike) -> str:
    return " ".join(str(value) for value in np.ravel(values).tolist())


if __name__ == "__main__":
    serve(prepare)
