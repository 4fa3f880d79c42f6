"""COLLADA files as tools write them. What all formats share is tested with the others."""

import numpy as np
import pytest
from helpers import area, volume
from mesh_writers import CUBE, QUADS, TRIANGLES, collada, load, row

import taichi_phys as tp

BRICK = (CUBE + 0.5) * (1, 2, 3)
USE = '<instance_geometry url="#shape"/>'
VERTEX = '<input semantic="VERTEX" source="#points" offset="0"/>'


def bounds(mesh):
    return np.array([mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)])


@pytest.mark.parametrize(
    ("asset", "corner"),
    [
        ('<unit meter="0.01"/><up_axis>Z_UP</up_axis>', (0.01, 0.02, 0.03)),
        ('<unit meter="0,5"/><up_axis>Y_UP</up_axis>', (0.5, -1.5, 1)),
        ("<up_axis>X_UP</up_axis>", (-2, -3, 1)),
        ("", (1, -3, 2)),
    ],
)
def test_the_unit_and_the_up_axis_are_the_files_own(asset, corner):
    mesh = load("a.dae", collada(BRICK, TRIANGLES, asset=asset))
    assert bounds(mesh).sum(axis=0) == pytest.approx(corner)
    assert volume(mesh) > 0


def test_nodes_move_their_children_by_the_last_step_first():
    inner = f"<node><translate>0 0 4</translate><rotate>0 0 1 90</rotate><scale>-2 1 1</scale>{USE}</node>"
    nodes = f"<node><matrix>1 0 0 10 0 1 0 0 0 0 1 0 0 0 0 1</matrix>{inner}</node>"
    mesh = load("a.dae", collada(BRICK, TRIANGLES, nodes=nodes))
    assert bounds(mesh) == pytest.approx(np.array([(8, -2, 4), (10, 0, 7)]))
    assert volume(mesh) == pytest.approx(12)


def test_a_node_may_be_used_twice():
    nodes = f'<node id="n">{USE}</node><node><translate>5 0 0</translate><instance_node url="#n"/></node>'
    assert volume(load("a.dae", collada(CUBE, TRIANGLES, nodes=nodes))) == pytest.approx(2)


def test_a_skinned_mesh_is_taken_in_its_bind_pose():
    binding = f"<bind_shape_matrix>{row(np.diag([2, 2, 2, 1]).ravel())}</bind_shape_matrix>"
    skin = f'<controller id="c"><skin source="#shape">{binding}</skin></controller>'
    nodes = f'{skin}<node><instance_controller url="#c"/></node>'
    assert volume(load("a.dae", collada(CUBE, TRIANGLES, nodes=nodes))) == pytest.approx(8)


@pytest.mark.parametrize(
    ("tag", "inside"),
    [
        ("polylist", f"<vcount>{'4 ' * 6}</vcount><p>{row(QUADS.ravel())}</p>"),
        ("polygons", "".join(f"<p>{row(quad)}</p>" for quad in QUADS)),
        ("trifans", "".join(f"<p>{row(quad)}</p>" for quad in QUADS)),
        ("tristrips", "".join(f"<p>{row(quad[[0, 1, 3, 2]])}</p>" for quad in QUADS)),
    ],
)
def test_every_kind_of_face_gives_the_same_cube(tag, inside):
    mesh = load("a.dae", collada(CUBE, f"<triangles/><lines/><{tag}>{VERTEX}{inside}</{tag}>"))
    assert (len(mesh.vertices), volume(mesh), area(mesh)) == pytest.approx((8, 1, 6))


def test_each_input_has_its_own_index():
    source = '<source id="uv"><float_array>0 0 1 0 0 1</float_array><accessor stride="2"/></source>'
    inputs = (
        VERTEX + '<input semantic="NORMAL" offset="1"/><input semantic="TEXCOORD" source="#uv" offset="2"/>'
    )
    mesh = load("a.dae", collada(CUBE, f"{source}<triangles>{inputs}<p>0 9 2 1 9 0 3 9 1</p></triangles>"))
    assert mesh.vertices.tolist() == CUBE[[0, 1, 3]].tolist()
    assert mesh.uvs.tolist() == [[[0, 1], [0, 0], [1, 0]]]


FAULTS = [
    (collada(CUBE, [(0, 1, 8)]), "uses row 8 of '#xyz', which holds 8"),
    (collada(CUBE, [(0, 1, 2, 3)]), "4 corners make no whole faces"),
    (collada(CUBE, "<lines/>"), "no faces"),
    (collada(CUBE, f"<polygons>{VERTEX}<ph><p>0 1 2</p></ph></polygons>"), "a hole"),
    (collada(CUBE, TRIANGLES, nodes='<node id="n"><instance_node url="#n"/></node>'), "holds itself"),
    (collada(CUBE, TRIANGLES, nodes='<node><instance_geometry url="b.dae#x"/></node>'), "as one file"),
    (collada(CUBE, TRIANGLES, asset='<unit meter="0"/>'), "a unit of 0 m"),
    (b'<!DOCTYPE a [<!ENTITY b "c">]>' + collada(CUBE, TRIANGLES), "entities"),
]


@pytest.mark.parametrize(("content", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_a_fault_is_named(content, cause):
    with pytest.raises(tp.SceneError, match=cause):
        load("a.dae", content)
