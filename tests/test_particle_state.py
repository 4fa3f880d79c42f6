"""Reading, setting, saving and restoring particles, grains and fluid; and their bad input."""

import gc
import json
from pathlib import Path

import numpy as np
import pytest
import taichi as ti
from helpers import G, patch, simulate
from test_forces import cloud
from test_integrators import INTEGRATORS, WEIGHTLESS, oscillators, state_of

import taichi_phys as tp

THREE = np.eye(3)
KINDS = {
    "Particles": lambda at, **options: tp.Particles(at, mass=2, radius=0.05, **options),
    "Grains": lambda at, **options: tp.Grains(at, 0.05, density=12 / (np.pi * 0.1**3), **options),
    "Fluid": lambda at, **options: tp.Fluid(at, 0.1, density=2000, **options),
}


@pytest.mark.parametrize("kind", KINDS)
def test_assigning_sets_the_state_and_reading_gives_a_frozen_copy(kind):
    bystander, matter = KINDS[kind](THREE + 5, velocities=(6, 0, 0)), KINDS[kind](THREE, name="it")
    sim = simulate(bystander, matter, gravity=WEIGHTLESS, substeps=2)
    sim.step()
    handle = sim[matter]
    assert (handle.masses, handle.radii) == (pytest.approx([2] * 3), pytest.approx([0.05] * 3))
    for values in handle.positions, handle.velocities, handle.masses, handle.radii:
        with pytest.raises(ValueError, match="read-only"):
            values[0] = 1
    handle.positions, handle.velocities = (THREE[::-1] + 1000.1).tolist(), 6 * THREE
    sim.step()
    assert handle.positions == pytest.approx(THREE[::-1] + 1000.1 + 0.1 * THREE, abs=1e-6)
    assert sim[bystander].positions == pytest.approx(THREE + 5 + (0.2, 0, 0), abs=1e-6)
    assert sim.energy().kinetic == pytest.approx(6 * 36)
    for field in "positions", "velocities":
        for value, told in (THREE[:2], r"shape \(3, 3\)"), (THREE * np.nan, "index 0"):
            with pytest.raises(tp.SceneError, match=f"{kind} 'it': {field} .*{told}"):
                setattr(handle, field, value)


def test_a_pin_is_moved_by_assigning_and_takes_no_velocity():
    points = tp.Particles(THREE, pins=[1], velocities=(1, 0, 0), integrator="verlet")
    sim = simulate(points)
    sim[points].positions, sim[points].velocities = 2 * THREE, np.ones((3, 3))
    sim.step(60)
    assert sim[points].positions == pytest.approx(
        2 * THREE + np.outer((1, 0, 1), (1, 1, 1 - G / 2)), abs=1e-4
    )


def flying(integrator):
    """Free, sprung and gravitating; bouncing; under a force that changes with time."""
    rng = np.random.default_rng(0)
    free, sprung, stars = objects = [
        tp.Particles(rng.uniform(0.02, 0.3, (count, 3)), velocities=(1, 0, -1), integrator=integrator)
        for count in (20, 3, 4)
    ]
    return [
        *objects,
        tp.Springs(sprung, [(0, 1), (1, 2)], 500, damping=2, rest_lengths=0.2),
        tp.MutualGravity(0.01, on=stars, softening=0.05),
        tp.Drag(quadratic=0.3, on=[free, sprung]),
    ]


def poured(matter):
    return [
        matter,
        tp.Emitter(matter, (0, 0, 0.15), (0.3, 0, -1), 200, lifetime=0.15, spread=0.1, radius=0.03),
    ]


def heap():
    return tp.fill(tp.Box((0.08,) * 3), 0.02, (0, 0, 0.045), jitter=0.001)


def draped(integrator):
    cloth = patch(3, position=(1, 0, 0.02), pins=[0], integrator=integrator, self_collision=False)
    return [cloth, tp.Drag(quadratic=1, on=cloth)]


def galaxy():
    positions, masses = cloud("gaussian", 300)
    stars = tp.Particles(positions + (0, 0, 9), mass=masses, integrator="verlet")
    return [stars, tp.MutualGravity(1, on=stars, softening=0.1)]


WORLDS = {name: lambda name=name: flying(name) for name in INTEGRATORS} | {
    "tree": galaxy,
    "spray": lambda: poured(tp.Particles([], radius=(0.01, 0.02), integrator="verlet", restitution=0.5)),
    "grains": lambda: poured(tp.Grains(heap(), 0.009, cohesion=100)),
    "fluid": lambda: poured(tp.Fluid(heap(), 0.02, vorticity=0.3, cohesion=0.07)),
    "cloth": lambda: draped("verlet"),
}


def everything():
    paddle = tp.RigidBody(tp.Sphere(0.05), motion=lambda t: ((0.1 - 0.3 * t, 0, 0.03), (0, 0, 0, 1)))
    objects = [item for build in WORLDS.values() for item in build()]
    return [*objects, paddle, tp.Wind((2, 0, 0), turbulence=0.3), tp.MutualGravity(1e-4, softening=0.1)]


def bits_after(sim, objects, frames):
    sim.step(frames)
    movers = [item for item in objects if isinstance(item, tp.Cloth | tp.Particles | tp.Grains | tp.Fluid)]
    return state_of(sim, *movers)


def check_replay(build, file, frames, **solver):
    sim = simulate(*(objects := build()), **solver)
    sim.step(frames)
    sim.save(file)
    first = bits_after(sim, objects, frames)
    sim.restore(file)
    assert np.array_equal(bits_after(sim, objects, frames), first)
    sim.reset()
    assert np.array_equal(bits_after(sim, objects, 2 * frames), first)
    other = simulate(*(objects := build()), **solver)
    other.restore(file)
    assert np.array_equal(bits_after(other, objects, frames), first)


@pytest.mark.parametrize(
    ("world", "ground"), [*((world, True) for world in WORLDS), ("verlet", False), ("rk45", False)]
)
def test_a_reset_and_a_restore_repeat_the_bits_of_a_fresh_start(world, ground, tmp_path):
    check_replay(lambda: WORLDS[world]() + [tp.Ground()] * ground, tmp_path / "saved", 12, substeps=6)


def test_a_scene_with_everything_repeats_its_bits(tmp_path):
    check_replay(lambda: [*everything(), tp.Ground()], tmp_path / "saved", 3, substeps=4)


@pytest.mark.core
def test_springs_a_spray_and_cloth_repeat_their_bits(tmp_path):
    def build():
        return [*flying("implicit_euler"), *WORLDS["spray"](), *draped("verlet")]

    check_replay(build, tmp_path / "saved", 1, substeps=1, iterations=1)


def test_a_checkpoint_from_after_a_ring_grew_opens_before_it_has(tmp_path):
    def build():
        spray = tp.Particles([], mass=(1, 2), integrator="rk45")
        return [spray, tp.Emitter(spray, (0, 0, 0), (1, 0, 0), 5, spread=1), tp.Wind((1, 0, 0))]

    check_replay(build, tmp_path / "saved", 20, dt=0.5, substeps=2)


@pytest.mark.parametrize("integrator", INTEGRATORS)
def test_a_state_that_is_assigned_goes_on_as_if_it_had_started_there(integrator):
    objects = flying(integrator)
    sim = simulate(*objects, substeps=4)
    start = [(sim[item].positions, sim[item].velocities) for item in objects[:3]]
    fresh = bits_after(sim, objects, 5)
    for item, (positions, velocities) in zip(objects, start, strict=False):
        sim[item].positions, sim[item].velocities = positions, velocities
    assert bits_after(sim, objects, 5) == pytest.approx(fresh, abs=1e-6)


def small_world(integrator="verlet", mass=1e-12, stiffness=1e-11, rate=100, on=0):
    objects = [tp.Particles(THREE, mass=[mass] * 3, integrator=integrator, name=name) for name in "ab"]
    emitter = tp.Emitter(objects[1], (0, 0, 0), (1, 0, 0), rate)
    drag = tp.Drag(linear=1, on=objects[on])
    return simulate(*objects, tp.Springs(objects[0], [(0, 1)], stiffness), emitter, drag), objects


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"integrator": "rk4"}, "Particles 'a' had integrator = verlet, and now has rk4"),
        ({"mass": 2e-12}, "Particles 'a' had mass"),
        ({"stiffness": 2e-11}, "Springs had stiffness"),
        ({"rate": 101}, "Emitter had rate = 100"),
        ({"on": 1}, "Drag had on"),
    ],
)
def test_a_checkpoint_of_another_scene_is_refused(change, told, tmp_path):
    small_world()[0].save(tmp_path / "saved")
    with pytest.raises(tp.SceneError, match=f"different scene: {told}"):
        small_world(**change)[0].restore(tmp_path / "saved")


@pytest.mark.parametrize("world", ["implicit_euler", "spray", "grains", "fluid", "cloth"])
def test_a_damaged_checkpoint_is_refused_and_changes_nothing(world, tmp_path):
    sim = simulate(*(objects := WORLDS[world]()), tp.Ground(), substeps=4)
    sim.step(4)
    sim.save(file := tmp_path / "saved.npz")
    before = bits_after(sim, objects, 1)
    with np.load(file) as archive:
        whole = dict(archive)
    spoilt = []
    for name, values in whole.items():
        if name != "header" and values.size:
            spoilt += [{key: whole[key] for key in whole.keys() - {name}}, whole | {name: values[:-1]}]
            spoilt += [whole | {name: values * np.nan}] if values.dtype.kind == "f" else []
    if world in ("spray", "grains", "fluid"):
        spoilt.append(whole | {"header": json.dumps(json.loads(str(whole["header"])) | {"frame": 10**400})})
        spoilt.append(whole | {"header": json.dumps(json.loads(str(whole["header"])) | {"frame": 6})})
    for members in spoilt:
        np.savez(file, **members)
        with pytest.raises(tp.SceneError, match="Save it again"):
            sim.restore(file)
    assert np.array_equal(bits_after(sim, objects, 0), before)


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="memory is read from /proc")
def test_building_stepping_and_closing_600_times_keeps_memory_flat():
    def resident_pages():
        gc.collect()
        return int(Path("/proc/self/statm").read_text().split()[1])

    points, sizes, closed = tp.Particles(np.random.default_rng(0).random((10_000, 3))), [], []
    for count in range(1, 601):
        with simulate(points, substeps=1) as sim:
            sim.step()
        sim.close()
        closed.append(sim)
        sizes += [resident_pages()] if count in (20, 600) else []
    assert sizes[1] < 1.05 * sizes[0]
    with pytest.raises(tp.SimulationError, match="closed"):
        sim[points]


POINTS = tp.Particles(THREE, name="points")
GOOD = {
    tp.Particles: {"positions": THREE},
    tp.Grains: {"positions": THREE, "radius": 0.01},
    tp.Fluid: {"positions": THREE, "spacing": 0.01},
    tp.Springs: {"particles": POINTS, "pairs": [(0, 1), (1, 2)], "stiffness": 1},
    tp.Emitter: {"obj": POINTS, "position": (0, 0, 0), "velocity": (1, 0, 0), "rate": 1, "start": 1},
    tp.Drag: {},
    tp.Attractor: {"position": (0, 0, 0), "strength": 1},
    tp.MutualGravity: {"constant": 1},
    tp.Force: {"func": oscillators},
}
"""Arguments that are right, for a test to spoil one of."""

NUMBERS = {
    tp.Particles: "mass radius restitution trail friction tolerance",
    tp.Grains: "radius density restitution cohesion",
    tp.Fluid: "spacing density viscosity vorticity cohesion",
    tp.Springs: "stiffness damping rest_lengths",
    tp.Emitter: "rate lifetime start stop radius spread seed",
    tp.Drag: "linear quadratic",
    tp.Attractor: "softening",
    tp.MutualGravity: "constant opening_angle softening",
}


def refusal(kind, field, value):
    with pytest.raises(tp.SceneError) as caught:
        kind(**GOOD[kind] | {field: value, "name": "it"})
    message = str(caught.value)
    assert message.startswith(f"{kind.__name__} 'it': {field} ")
    assert message.endswith((".", "?")) and "\n" not in message and len(message) < 200
    return message


@pytest.mark.parametrize("kind", NUMBERS)
def test_a_quantity_must_be_a_finite_number_that_is_not_negative(kind):
    for field in NUMBERS[kind].split():
        for value in -1, np.nan, -np.inf, 1e39, "1", True, np.ones((2, 2)):
            assert "must be" in refusal(kind, field, value)


@pytest.mark.parametrize(
    ("kind", "field", "value", "told"),
    [
        (tp.Particles, "positions", (1, 2, 3), "must have the shape (n, 3), not (3,)"),
        (tp.Grains, "positions", [(0, 0, 0), (0, np.nan, 0)], "at index 1"),
        (tp.Fluid, "positions", None, "array of numbers"),
        (tp.Fluid, "velocities", THREE[:2], "must have the shape (3, 3)"),
        (tp.Fluid, "color", "sped", "Give a CSS name"),
        (tp.Particles, "mass", (1, 2), "one number, or 3 of them"),
        (tp.Particles, "mass", (1, 0, 2), "at index 1 must be greater than 0"),
        (tp.Grains, "radius", (1, 1, np.nan), "at index 2"),
        (tp.Grains, "restitution", 1.5, "from 0 to 1"),
        (tp.Particles, "integrator", "verlett", "Did you mean 'verlet'?"),
        (tp.Particles, "tolerance", 1e-3, "Use 'rk45'"),
        (tp.Particles, "pins", [3], "the particles are 0 to 2"),
        (tp.Particles, "pins", [True, False, True], "flatnonzero"),
        (tp.Springs, "particles", tp.Grains(THREE, 1), "must be a Particles"),
        (tp.Springs, "pairs", (0, 1), "shape (m, 2)"),
        (tp.Springs, "pairs", [(0, 3)], "the particles are 0 to 2"),
        (tp.Springs, "pairs", [(0, 1), (2, 2)], "ties particle 2 to itself, in row 1"),
        (tp.Springs, "stiffness", (1, 2, 3), "one number, or 2 of them"),
        (tp.Emitter, "obj", tp.Particles, "must be a Particles, Grains or Fluid"),
        (tp.Emitter, "velocity", 2, "3 numbers"),
        (tp.Emitter, "spread", 30, "math.radians(30)"),
        (tp.Emitter, "stop", 0.5, "after start"),
        (tp.Attractor, "position", (0, 0), "3 numbers"),
        (tp.Attractor, "strength", np.inf, "finite"),
        (tp.MutualGravity, "opening_angle", 30, "from 0 to 1"),
        (tp.Drag, "on", [], "leave it out"),
        (tp.Drag, "on", tp.Ground(name="floor"), "holds Ground 'floor', but forces move only"),
        (tp.Drag, "on", "points", "Give the object itself"),
        (tp.Force, "func", lambda x, v, t: x, "@ti.func"),
    ],
)
def test_a_bad_value_is_refused_with_its_cure(kind, field, value, told):
    assert told in refusal(kind, field, value)


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (("box", 0.1), "shape must be a shape, or a closed Mesh"),
        ((tp.Sphere(1), 0), "spacing must be greater than 0"),
        ((tp.Sphere(1), 0.1, (0, 0)), "position must be 3 numbers"),
        ((tp.Sphere(1), 3), "nothing fits.*finer spacing"),
        ((tp.Box((1e3, 1e3, 1e-9)), 1e-8), "nothing fits"),
        ((tp.Sphere(100), 0.01), "8,000,000,000,000 sites.*in metres"),
        ((tp.Mesh(np.eye(4, 3), [(0, 1, 2), (0, 1, 3)]), 0.1), "4 open edges.*Close its holes"),
    ],
)
def test_fill_refuses_what_it_cannot_fill(arguments, told):
    with pytest.raises(tp.SceneError, match=f"fill: .*{told}"):
        tp.fill(*arguments)


@ti.func
def scalar(x, v, t):
    return x[0]


@ti.func
def timeless(x, v):
    return x


@pytest.mark.parametrize(
    ("objects", "told"),
    [
        ([tp.Springs(**GOOD[tp.Springs])], "Springs: Particles 'points' is not in the scene. Add it"),
        ([tp.Emitter(**GOOD[tp.Emitter])], "Emitter: Particles 'points' is not in the scene. Add it"),
        ([tp.Drag(on=POINTS)], "Drag: Particles 'points' is not in the scene. Add it"),
        ([tp.Fluid([], 0.1, name="sea")], "Fluid 'sea': positions is empty.*add an Emitter"),
        ([POINTS, tp.Force(scalar, name="it")], "Force 'it': func does not compile.*three numbers"),
        ([POINTS, tp.Force(timeless)], r"Force: func does not compile.*must take \(x, v, t\)"),
        (
            [sand := tp.Grains([], 0.01), tp.Emitter(sand, (0, 0, 0), (0, 0, 0), 10, name="tap")],
            "Emitter 'tap'.*Give it a velocity",
        ),
    ],
)
def test_a_scene_that_cannot_run_is_refused_with_its_cure(objects, told):
    with pytest.raises(tp.SceneError, match=told):
        simulate(*objects, gravity=WEIGHTLESS)


def test_an_emitter_that_would_fill_the_memory_stops_the_run_and_leaves_its_state():
    sim = simulate(POINTS, tp.Emitter(POINTS, (0, 0, 0), (1, 0, 0), 1e12, start=0.02, name="tap"), substeps=1)
    with pytest.raises(tp.SimulationError, match=r"Emitter 'tap' would have more than.*lower rate"):
        sim.step(2)
    assert sim[POINTS].velocities[:, 2] == pytest.approx([-G / 60] * 3)
