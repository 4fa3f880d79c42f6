"""One orbit under each integrator, in steps long enough to show their errors."""

import numpy as np

import taichi_phys as tp

COLORS = {
    "euler": "#ff5a4f",  # gains energy, and spirals out
    "symplectic_euler": "#ffa733",  # keeps its energy, but its ellipse turns
    "verlet": "#f5e663",
    "rk2": "#6fdc7a",
    "rk4": "#4fd5e8",
    "rk45": "#6f8dff",
    "implicit_euler": "#e07bff",  # loses energy, and spirals in
}
PERIOD = 1.5


def build(eccentricity: float = 0.5, substeps: int = 12) -> tp.Scene:
    """The orbits are alike but for their direction."""
    camera = tp.Camera((0, -2.6, 5.6), look_at=(0, -0.12, 0))
    scene = tp.Scene(gravity=(0, 0, 0), solver=tp.Solver(substeps=substeps), camera=camera)
    strength, furthest = (2 * np.pi / PERIOD) ** 2, 1 + eccentricity
    speed = np.sqrt(strength * (1 - eccentricity) / furthest)
    scene.add(tp.Attractor((0, 0, 0), strength, softening=0.02))
    scene.add(tp.Particles([(0, 0, 0)], radius=0.09, pins=[0], color="#fff3c4", name="sun"))
    for index, (integrator, color) in enumerate(COLORS.items()):
        cosine, sine = np.cos(angle := 2 * np.pi * index / len(COLORS)), np.sin(angle)
        planet = tp.Particles(
            [(furthest * cosine, furthest * sine, 0)],
            velocities=(-speed * sine, speed * cosine, 0),
            radius=0.04,
            integrator=integrator,
            trail=3 * PERIOD,
            color=color,
            name=integrator,
        )
        scene.add(planet)
    return scene
