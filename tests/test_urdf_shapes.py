"""The shapes and colours in a URDF, and finding its meshes."""

import numpy as np
import pytest
from helpers import volume
from mesh_writers import CUBE, TRIANGLES, Gltf, binary_stl, collada, obj
from urdf_writers import collision, link, load, robot, save, visual

import taichi_phys as tp
from taichi_phys.scene.shapes import bounds_of
from taichi_phys.scene.urdf_paths import SEARCH_PATHS

STL = binary_stl(CUBE, TRIANGLES)
BRICK = (CUBE + 0.5) * (1, 2, 3)
BALL = '<sphere radius="1"/>'


@pytest.fixture(autouse=True)
def no_ros(monkeypatch):
    for variable in SEARCH_PATHS:
        monkeypatch.delenv(variable, raising=False)


def mesh(address, scale="1 1 1"):
    return f'<mesh filename="{address}" scale="{scale}"/>'


def only_link(folder, *inside, **options):
    return tp.load_urdf(save(folder / "robot.urdf", robot(link("a", *inside))), **options).links[0]


def material(name, rgba=None):
    return f'<material name="{name}">' + (f'<color rgba="{rgba}"/>' if rgba else "") + "</material>"


@pytest.mark.parametrize(
    ("form", "kind", "size"),
    [
        ('<box size="1 2 3"/>', tp.Box, (1, 2, 3)),
        (BALL, tp.Sphere, (2, 2, 2)),
        ('<cylinder radius="1" length="3"/>', tp.Cylinder, (2, 2, 3)),
        ('<capsule radius="1" length="3"/>', tp.Capsule, (2, 2, 5)),
        ('<drake:capsule radius="1" length="3"/>', tp.Capsule, (2, 2, 5)),
    ],
)
def test_a_simple_shape_has_its_size(tmp_path, form, kind, size):
    shape = only_link(tmp_path, collision(form)).shape
    assert isinstance(shape, kind)
    assert np.ptp(bounds_of(shape), axis=0) == pytest.approx(size)


def test_shapes_are_placed_by_their_origins(tmp_path):
    turned = collision('<box size="2 4 6"/>', f'<origin xyz="10 0 0" rpy="{np.pi / 2} 0 0"/>')
    shape = only_link(tmp_path, turned, collision(BALL)).shape
    assert bounds_of(shape) == pytest.approx(np.array([(-1, -3, -2), (11, 3, 2)]))


def test_shapes_of_no_size_or_an_unknown_kind_are_left_out_with_a_warning(tmp_path):
    with pytest.warns(tp.SceneWarning, match="<box> at line 2, <plane> at line 2"):
        assert only_link(tmp_path, collision('<box size="0 0 0"/>'), collision("<plane/>")).shape is None


def test_a_material_may_be_named_anywhere():
    uses = [material("top"), material("inner"), material("inner", "0 1 0 1"), material("Gazebo/Red")]
    part = load(robot(link("a", *(visual(BALL, use) for use in uses)), material("top", "1 0 0 1"))).links[0]
    assert [color for _, color in part.visuals] == [(1, 0, 0), (0, 1, 0), (0, 1, 0), None]
    assert part.color == (1, 0, 0)


def test_a_colour_out_of_range_costs_only_the_colour(tmp_path):
    with pytest.warns(tp.SceneWarning, match="from 0 to 1"):
        assert only_link(tmp_path, visual(BALL, material("", "255 0 0 1"))).color is None


def test_a_mirrored_mesh_still_faces_out(tmp_path):
    save(tmp_path / "a.obj", obj(BRICK, TRIANGLES))
    shape = only_link(tmp_path, collision(mesh("a.obj", "2 -1 1"))).shape
    assert bounds_of(shape).tolist() == [[0, -2, 0], [2, 0, 3]]
    assert volume(shape) == pytest.approx(12)


def test_gltf_is_stood_upright_and_then_scaled(tmp_path):
    save(tmp_path / "a.glb", Gltf(BRICK, TRIANGLES).binary())
    shape = only_link(tmp_path, collision(mesh("a.glb", "1 1 10"))).shape
    assert bounds_of(shape).tolist() == [[0, -3, 0], [1, 0, 20]]


def test_collada_keeps_its_unit_and_colours_but_not_its_up_axis(tmp_path):
    faces = {"red": TRIANGLES[:4], "plain": TRIANGLES[4:]}
    save(tmp_path / "a.dae", collada(BRICK, faces, asset='<unit meter="0.5"/><up_axis>Y_UP</up_axis>'))
    part = only_link(tmp_path, collision(mesh("a.dae")), visual(mesh("a.dae"), material("", "0 0 1 1")))
    assert bounds_of(part.shape).tolist() == [[0, 0, 0], [0.5, 1, 1.5]]
    assert [(len(shape.faces), color) for shape, color in part.visuals] == [(4, (1, 0, 0)), (8, (0, 0, 1))]


@pytest.mark.parametrize(
    ("address", "file"),
    [
        ("package://arm/meshes/a.stl", "src/repo/arm/meshes/a.stl"),
        ("package://hand/meshes/a.stl", "src/repo/hand/meshes/a.stl"),
        ("package://hand/meshes/a.stl", "src/other/hand/meshes/a.stl"),
        ("package://renamed/meshes/a.stl", "src/repo/arm/meshes/a.stl"),
        ("package://meshes/a.stl", "src/repo/arm/urdf/meshes/a.stl"),
        ("model://arm/meshes/a.stl", "src/repo/arm/meshes/a.stl"),
        ("file://$(find arm)/meshes/a.stl", "src/repo/arm/meshes/a.stl"),
        ("file://{root}/far/a%20b.stl", "far/a b.stl"),
        ("{root}/far/a.stl", "far/a.stl"),
        ("file:///someone/else/share/arm/meshes/a.stl", "src/repo/arm/meshes/a.stl"),
        ("a.stl", "src/repo/arm/urdf/a.stl"),
        ("meshes/a.stl", "src/repo/arm/meshes/a.stl"),
        ("..\\Meshes\\a.STL", "src/repo/arm/meshes/a.stl"),
    ],
)
def test_a_mesh_is_found(tmp_path, address, file):
    save(tmp_path / file, STL)
    assert only_link(tmp_path / "src/repo/arm/urdf", collision(mesh(address.format(root=tmp_path)))).shape


def test_a_package_elsewhere_is_found_by_option_or_by_the_environment(tmp_path, monkeypatch):
    prefix = tmp_path / "opt/ros/any"
    save(prefix / "share/hand/a.stl", STL)
    here, hand = tmp_path / "a/b/c/d/e", collision(mesh("package://hand/a.stl"))
    for packages in {"hand": prefix / "share/hand"}, prefix, [str(prefix / "share")]:
        assert only_link(here, hand, packages=packages).shape
    for variable, folder in ("ROS_PACKAGE_PATH", prefix / "share"), ("AMENT_PREFIX_PATH", prefix):
        with monkeypatch.context() as patch:
            patch.setenv(variable, str(folder))
            assert only_link(here, hand).shape


def test_one_packages_mesh_is_not_taken_for_anothers(tmp_path):
    save(tmp_path / "arm-main/base.stl", STL)
    save(tmp_path / "arm-main/package.xml", "<package><name>arm</name></package>")
    both = collision(mesh("package://arm/base.stl")), visual(mesh("package://hand/base.stl"))
    with pytest.warns(tp.SceneWarning, match="Not found: 'package://hand/base.stl'. "):
        assert only_link(tmp_path / "arm-main/urdf", *both).shape


def test_meshes_that_fail_share_one_warning_and_none_if_unwanted(tmp_path):
    save(tmp_path / "cut.stl", STL[:-9])
    save(tmp_path / "flat.stl", binary_stl(CUBE * (1, 0, 0), TRIANGLES))
    save(tmp_path / "a.fbx", "Kaydara")
    names = "gone.stl", "cut.stl", "flat.stl", "a.fbx", "package://nowhere/" + "x" * 300
    inside = [collision(BALL), *(use(mesh(name)) for name in names for use in (collision, visual))]
    with pytest.warns(tp.SceneWarning) as caught:
        assert isinstance(only_link(tmp_path, *inside).shape, tp.Sphere)
    assert len(caught) == 1
    assert [str(caught[0].message).count(name) for name in names] == [1] * 5
    assert isinstance(only_link(tmp_path, *inside, meshes=False).shape, tp.Sphere)


def test_a_real_package_resolves_from_another_folder(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.warns(tp.SceneWarning, match="visual") as caught:
        skeleton = tp.load_urdf(corpus / "robots/kuka_kr16_support/urdf/kr16_2.urdf")
    assert "collision" not in str(caught[0].message)
    assert sum(isinstance(each.shape, tp.Mesh) for each in skeleton.links) == 7


def test_a_real_arm_loads_without_its_meshes(corpus):
    with pytest.warns(tp.SceneWarning) as caught:
        assert len(tp.load_urdf(corpus / "robots/ur5_robot.urdf").joint_names) == 6
    assert [str(each.message).count("package://") for each in caught] == [14]
