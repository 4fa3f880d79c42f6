"""The substeps of each system. Those that can touch each other take the same ones."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from taichi_phys.particles import pacing
from taichi_phys.particles.burdens import Burdens
from taichi_phys.particles.point_flight import drag_rate
from taichi_phys.particles.point_set import MOST_RATE_FOR_BLOWS, Burden, PointSet
from taichi_phys.particles.sheet import Sheet
from taichi_phys.particles.swarm_pacing import MOST_SUBSTEPS
from taichi_phys.rigid import pacing as rigid_pacing
from taichi_phys.scene.bodies import is_dynamic
from taichi_phys.scene.forces import Influence, acts_on, wind_in
from taichi_phys.scene.scene import Scene, Solver
from taichi_phys.simulation.swarms import SwarmPlan

STRIDE = 0.5
"""Of its radius."""


class Plan:
    def __init__(self, scene: Scene, sets: Sequence[PointSet]) -> None:
        self.points, self.swarms = _for_points(scene, scene.solver, sets), SwarmPlan(scene)
        self.rigid = rigid_pacing.choose(scene) if any(map(is_dynamic, scene.objects)) else None
        wishes = self.swarms.steps + [self.points.substeps] * bool(sets)
        wishes += [self.rigid.substeps] if self.rigid else []
        self.is_coupled = len(wishes) > 1
        if self.is_coupled:
            shared = self.swarms.share(max(wishes))
            self.points = _for_points(
                scene, replace(scene.solver, substeps=shared, iterations=self.points.iterations), sets
            )
            self.rigid = self.rigid and rigid_pacing.choose(scene, shared, Burdens(scene, sets).heaviest())

        picked = [(substeps, 1) for substeps in self.swarms.substeps] + ([self.rigid] if self.rigid else [])
        picked += [self.points[1:3]] if sets or not picked else []
        substeps, iterations = map(max, zip(*picked, strict=True))
        given = scene.solver
        self.solver = replace(
            given, substeps=given.substeps or substeps, iterations=given.iterations or iterations
        )
        """With the counts that were picked: the most that any system takes."""


def _stride_rate(each: PointSet, burden: Burden) -> float:
    """So that nothing goes past a skin in one substep."""
    _, speeds, radii = burden.blows.T
    return min(float((speeds / (radii + each.skin.radius)).max(initial=0)) / STRIDE, MOST_RATE_FOR_BLOWS)


def _for_points(scene: Scene, solver: Solver, sets: Sequence[PointSet]) -> pacing.Pacing:
    gravity, burdens = math.hypot(*np.ravel(scene.gravity)), Burdens(scene, sets)
    forces = [item for item in scene.objects if isinstance(item, Influence)]
    loaded = [(each, burdens.on(each)) for each in sets]
    sheets = [(each, burden.mass) for each, burden in loaded if isinstance(each, Sheet)]
    wind = wind_in(force for force in forces for sheet, _ in sheets if acts_on(force, sheet.item))
    rates = [min(drag_rate(each, forces, gravity), MOST_SUBSTEPS / solver.dt) for each in sets]
    rates += [each.least_rate(burden) for each, burden in loaded if not solver.substeps]
    rates += [_stride_rate(each, burden) for each, burden in loaded]
    return pacing.choose(solver, sheets, gravity, wind, max(rates, default=0))
