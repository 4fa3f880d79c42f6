"""A descriptor refuses bad input when it is made, in one line with the object, the field and the cure."""

import dataclasses
from math import inf, nan

import numpy as np
import pytest
from helpers import python

import taichi_phys as tp

SHEET = tp.grid((1, 1), (2, 2))
GOOD = {
    tp.Scene: {},
    tp.Solver: {},
    tp.Camera: {"position": (1, 1, 1), "look_at": (0, 0, 0)},
    tp.Fabric: {},
    tp.Cloth: {"mesh": SHEET, "name": "flag"},
    tp.Ground: {"name": "floor"},
    tp.RigidBody: {"shape": tp.Sphere(1), "static": True, "name": "ball"},
    tp.Sphere: {"radius": 1},
    tp.Box: {"size": (1, 1, 1)},
    tp.Capsule: {"radius": 1, "length": 1},
    tp.Cylinder: {"radius": 1, "length": 1},
    tp.Mesh: {"vertices": SHEET.vertices, "faces": SHEET.faces},
    tp.grid: {"size": (1, 1), "points": (2, 2)},
    tp.load_mesh: {"path": "shirt.obj"},
}
"""Arguments that are right, for a test to spoil one of."""

OBJECTS = [tp.Cloth, tp.Ground, tp.RigidBody]
POSITIVE = [
    (tp.Solver, "dt"),
    (tp.Camera, "fov"),
    (tp.Fabric, "density"),
    (tp.Sphere, "radius"),
    (tp.Capsule, "radius"),
    (tp.Cylinder, "radius"),
    (tp.Cylinder, "length"),
]
NON_NEGATIVE = [(tp.Fabric, "thickness"), (tp.Fabric, "damping"), (tp.Capsule, "length")]
NON_NEGATIVE += [(kind, "friction") for kind in OBJECTS]
STIFFNESSES = [(tp.Fabric, "stretch"), (tp.Fabric, "shear"), (tp.Fabric, "bend")]
COUNTS = [(tp.Solver, "substeps"), (tp.Solver, "iterations")]
FINITE = [*POSITIVE, *NON_NEGATIVE, *COUNTS, (tp.Ground, "height"), (tp.load_mesh, "scale")]
VECTORS = [
    (tp.Scene, "gravity"),
    (tp.Camera, "position"),
    (tp.Camera, "look_at"),
    (tp.Cloth, "position"),
    (tp.Cloth, "velocity"),
    (tp.RigidBody, "position"),
    (tp.Box, "size"),
]


def refusal(kind, field, value, **others):
    """What the message says after the object's name and the field's."""
    arguments = GOOD[kind] | others | {field: value}
    with pytest.raises(tp.SceneError) as caught:
        kind(**arguments)
    name = f" '{arguments['name']}'" if "name" in arguments and field != "name" else ""
    start, message = f"{kind.__name__}{name}: {field}", str(caught.value)
    assert message.startswith(start)
    assert message.endswith(".") and "\n" not in message and len(message) < 200
    return message.removeprefix(start)


@pytest.mark.parametrize(("kind", "field"), POSITIVE)
def test_a_size_must_be_greater_than_zero(kind, field):
    assert refusal(kind, field, -2) == " must be greater than 0, not -2."
    assert refusal(kind, field, 0) == " must be greater than 0, not 0."
    assert "must be at least" in refusal(kind, field, 1e-60)


@pytest.mark.parametrize(("kind", "field"), NON_NEGATIVE + STIFFNESSES)
def test_a_coefficient_may_be_zero_but_not_negative(kind, field):
    assert getattr(kind(**GOOD[kind] | {field: 0}), field) == 0
    assert refusal(kind, field, -0.5) == " must be 0 or more, not -0.5."


@pytest.mark.parametrize(("kind", "field"), FINITE)
def test_a_number_must_be_finite_in_single_precision(kind, field):
    for value in nan, inf, -inf:
        assert refusal(kind, field, value) == f" must be a finite number, not {value}."
    for value in 1e39, 10**400:
        assert "must be within ±3.4e+38" in refusal(kind, field, value)


@pytest.mark.parametrize(("kind", "field"), STIFFNESSES)
def test_a_stiffness_may_be_infinite_but_not_nan(kind, field):
    assert getattr(kind(**{field: inf}), field) == inf
    for value in nan, -inf:
        assert "finite number" in refusal(kind, field, value)


@pytest.mark.parametrize(("kind", "field"), FINITE + STIFFNESSES)
def test_text_and_flags_are_not_numbers(kind, field):
    for value in "1", True, 1j, [1], np.ones((4, 4)):
        assert "number" in refusal(kind, field, value)


@pytest.mark.parametrize(("kind", "field"), COUNTS)
def test_a_count_is_a_whole_number_from_one(kind, field):
    for value in 0, -1, 2.5:
        assert refusal(kind, field, value) == f" must be a whole number of 1 or more, not {value}."
    assert "at most" in refusal(kind, field, 10**9)


@pytest.mark.parametrize(("kind", "field"), VECTORS)
def test_a_vector_is_three_finite_numbers_in_order(kind, field):
    for value in 1, None, (1, 2), (1, 2, 3, 4), "123", b"123", {1, 2, 3}, {1: 1, 2: 2, 3: 3}:
        assert "numbers, not" in refusal(kind, field, value)
    assert "finite" in refusal(kind, field, (1, nan, 1))
    assert "number" in refusal(kind, field, (1, "2", 3))


@pytest.mark.parametrize(("kind", "field"), VECTORS)
def test_any_array_like_is_a_vector(kind, field):
    for value in [1, 2, 3], range(1, 4), np.array([1, 2, 3], np.float32), (np.int8(1), np.array(2), 3.0):
        assert tuple(getattr(kind(**GOOD[kind] | {field: value}), field)) == (1, 2, 3)


@pytest.mark.parametrize(
    ("kind", "field", "value", "words"),
    [
        (tp.Scene, "solver", "jacobi", "must be a Solver"),
        (tp.Scene, "camera", (1, 2, 3), "must be a Camera"),
        (tp.Solver, "method", "gauss-seidel", "Did you mean 'gauss_seidel'?"),
        (tp.Solver, "method", None, "Choose from gauss_seidel, jacobi."),
        (tp.Camera, "fov", 45, "Use math.radians(45)."),
        (tp.Camera, "position", (0, 0, 0), "Move one of them."),
        (tp.Fabric, "stretch", (100, -1), "must be 0 or more, not -1"),
        (tp.Fabric, "stretch", (1, 2, 3), "must be 2 numbers"),
        (tp.Cloth, "mesh", "shirt.obj", "load_mesh()"),
        (tp.Cloth, "fabric", "silk", "such as fabrics.cotton"),
        (tp.Cloth, "pins", [0, 4], "holds 4, but the mesh has vertices 0 to 3."),
        (tp.Cloth, "pins", [-1], "holds -1, but the mesh has vertices 0 to 3."),
        (tp.Cloth, "pins", [0.5], "whole numbers"),
        (tp.Cloth, "pins", [nan], "whole numbers"),
        (tp.Cloth, "pins", SHEET.vertices[:, 0] > 0, "numpy.flatnonzero(mask)"),
        (tp.Cloth, "pins", "01", "array of numbers"),
        (tp.Cloth, "pins", None, "array of numbers, not None"),
        (tp.Cloth, "pins", {0: (0, 0, 1)}, "array of numbers"),
        (tp.Cloth, "pins", [10**400], "array of numbers"),
        (tp.Cloth, "pin_motion", (0, 0, 1), "must be a function of time"),
        (tp.Cloth, "pin_motion", lambda time: [], "List the vertices in pins."),
        (tp.Cloth, "velocity", np.zeros((3, 3)), "must have the shape (4, 3)"),
        (tp.Cloth, "tethers", "no", "must be True or False"),
        (tp.Cloth, "orientation", (0, 0, 0, 0), "(0, 0, 0, 1) is no rotation"),
        (tp.Cloth, "orientation", (0, 0, 90), "must be 4 numbers"),
        (tp.Cloth, "orientation", (0, 0, 1, 90), "looks like an axis and degrees"),
        *[(kind, "name", 5, "must be text") for kind in OBJECTS],
        *[(kind, "color", "rde", "Give a CSS name") for kind in OBJECTS],
        (tp.Ground, "color", (255, 0, 0), "Divide 8-bit values by 255."),
        (tp.Ground, "color", (-1, 0, 0), "must be 0 or more"),
        (tp.RigidBody, "shape", tp.Sphere, "must be a shape, such as"),
        (tp.RigidBody, "static", "yes", "must be True or False"),
        (tp.RigidBody, "motion", (0, 0, 1), "must be a function of time"),
        (tp.RigidBody, "orientation", (0, 0, nan, 1), "finite"),
        (tp.Box, "size", (1, 0, 1), "must be greater than 0, not 0"),
        (tp.Mesh, "vertices", [(0, 0, 0), (1, 0, 0), (0, nan, 0), (1, 1, 0)], "at index 2"),
        (tp.Mesh, "vertices", SHEET.vertices[:, :2], "must have the shape (n, 3), not (4, 2)"),
        (tp.Mesh, "vertices", [(0, 0, 0), (1, 0)], "array of numbers"),
        (tp.Mesh, "vertices", SHEET.vertices + 1j, "array of numbers"),
        (tp.Mesh, "faces", [(1, 2, 4)], "holds 4, but the mesh has vertices 0 to 3."),
        (tp.Mesh, "faces", [(0, 1, -1)], "holds -1"),
        (tp.Mesh, "faces", [(0, 1, 2.5)], "whole numbers"),
        (tp.Mesh, "faces", [(0, 1, 2), (0, 1)], "2 corners in row 1"),
        (tp.Mesh, "faces", [0, 1, 2], "rows of vertex indices"),
        (tp.Mesh, "faces", [(0, 1, (2, 3))], "rows of vertex indices"),
        (tp.Mesh, "faces", np.zeros((2, 3, 3), int), "rows of vertex indices"),
        (tp.Mesh, "faces", ["012"], "array of numbers"),
        (tp.Mesh, "uvs", np.zeros((3, 2)), "for each face corner, or for each vertex"),
        (tp.Mesh, "uvs", np.full((4, 2), inf), "not finite"),
        (tp.grid, "size", 1, "must be 2 numbers"),
        (tp.grid, "size", (1, -1), "must be greater than 0"),
        (tp.grid, "size", (1, inf), "finite"),
        (tp.grid, "points", (1, 5), "whole number of 2 or more"),
        (tp.grid, "points", (2.5, 5), "whole number of 2 or more"),
        (tp.grid, "points", (10**5, 10**5), "the limit is 20,000,000 in a mesh"),
        (tp.load_mesh, "scale", 0, "must be greater than 0"),
        (tp.load_mesh, "scale", -1, "To mirror, give one for each axis"),
        (tp.load_mesh, "scale", (1, 0, 1), "must not hold a zero"),
        (tp.load_mesh, "up", "x", "Choose from y, z."),
    ],
)
def test_a_mistake_is_answered_with_its_cure(kind, field, value, words):
    assert words in refusal(kind, field, value)


def test_limits_that_look_like_degrees_get_a_warning():
    hinge = tp.RigidBody(tp.Sphere(1)), None, (0, 0, 0), (0, 0, 1)
    with pytest.warns(tp.SceneWarning, match=r"-45 is 7.2 turns.*math.radians\(-45\)"):
        tp.HingeJoint(*hinge, limits=(-45, 45))
    assert tp.HingeJoint(*hinge, limits=(0, 10 * np.pi)).limits == (0, 10 * np.pi)


@pytest.mark.parametrize(("field", "owner"), [("gravity", "Scene"), ("dt", "Solver"), ("substeps", "Solver")])
def test_a_setting_that_is_assigned_to_a_simulation_is_refused(field, owner):
    with pytest.raises(AttributeError, match=f"{field} cannot be changed. Give it to the {owner}"):
        setattr(tp.Simulation(tp.Scene(objects=[tp.Ground()])), field, 1)


def test_a_motion_is_checked_at_time_zero():
    assert "shape (2, 3), not (3,)" in refusal(tp.Cloth, "pin_motion", lambda time: (0, 0, 1), pins=[0, 1])
    assert "(position, orientation)" in refusal(tp.RigidBody, "motion", lambda time: (0, 0, 1), static=False)


@pytest.mark.parametrize(
    "pins", [[1, 3], {1, 3}, range(1, 4, 2), np.array([1.0, 3.0]), np.where([0, 1, 0, 1])]
)
def test_pins_may_be_any_collection_of_indices(pins):
    assert tp.Cloth(SHEET, pins=pins).pins.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tp.Mesh([], []), "Mesh is empty: it has no faces. Give"),
        (lambda: tp.Mesh(SHEET.vertices, np.zeros((0, 3), int)), "Mesh is empty: it has no faces. Give"),
        (lambda: tp.Mesh(np.zeros((0, 3)), SHEET.faces), "Mesh is empty: it has no vertices. Give"),
        (lambda: tp.Cloth(tp.Mesh(np.zeros((4, 3)), SHEET.faces)), "Cloth: no face of the mesh has any area"),
        (lambda: tp.Scene().add(tp.Sphere(1)), "Scene: cannot add .* Wrap it in a RigidBody"),
        (lambda: tp.Scene().add(SHEET), "Scene: cannot add .* Wrap it in a Cloth or a RigidBody"),
        (lambda: tp.Scene(objects=[tp.Ground(name="a")] * 2), "Scene: Ground 'a' is already in it"),
        (lambda: tp.load_mesh(None), "path of a file"),
        (lambda: tp.fabrics.named("coton"), "Did you mean 'cotton'"),
    ],
)
def test_what_cannot_be_simulated_is_refused(make, message):
    with pytest.raises(tp.SceneError, match=message):
        make()


@pytest.mark.parametrize("kind", [kind for kind in GOOD if isinstance(kind, type)])
def test_a_descriptor_is_frozen_and_compared_by_identity(kind):
    first, second = kind(**GOOD[kind]), kind(**GOOD[kind])
    assert len({first, first, second}) == 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(first, dataclasses.fields(kind)[0].name, None)


def test_describing_a_scene_does_not_import_taichi(tmp_path):
    (tmp_path / "a.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    program = """
import sys, taichi_phys as tp
scene = tp.Scene(solver=tp.Solver(substeps=4), camera=tp.Camera((1, 1, 1), (0, 0, 0)))
scene.add(tp.Ground())
scene.add(tp.RigidBody(tp.Box((1, 1, 1)), static=True))
scene.add(tp.Cloth(tp.grid((1, 1), (3, 3))))
scene.add(tp.Cloth(tp.load_mesh("a.obj"), fabric=tp.fabrics.silk))
print(len(scene.objects), "taichi" in sys.modules)
"""
    result = python("-c", program, cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("4 False\n", "")
