"""Pictures, against geometry."""

import imageio.v3 as imageio
import numpy as np
import pytest
from helpers import HANGING, is_red, patch, simulate
from scipy import ndimage
from scipy.spatial.transform import Rotation

import taichi_phys as tp
from taichi_phys.render import ggui
from taichi_phys.render.view import LIGHT

WIDTH, HEIGHT = 200, 150
FRONT = tp.Camera((0, -3, 0), (0, 0, 0), fov=0.5)
TILTED = Rotation.from_euler("xyz", (0.7, 0.4, 0.3))


@pytest.fixture
def film(tmp_path_factory):
    def frames(sim, renderer="raster", count=1, fps=60):
        folder = tmp_path_factory.mktemp("frames")
        tp.record(sim, folder / "shot.png", count / fps, fps, (WIDTH, HEIGHT), renderer)
        return np.array([imageio.imread(file) for file in sorted(folder.iterdir())]).astype(int)

    return frames


@pytest.fixture
def picture(film, renderer):
    return lambda *objects, **options: film(simulate(*objects, **options), renderer)[0]


def solid(shape, position=(0, 0, 0), color="red", **options):
    return tp.RigidBody(shape, position=position, color=color, static=True, **options)


def rays(camera):
    """The unit direction through the middle of each pixel of a pinhole camera."""
    forward = np.subtract(camera.look_at, camera.position) / np.linalg.norm(
        np.subtract(camera.look_at, camera.position)
    )
    right = np.cross(forward, (0, 0, 1)) / np.hypot(*forward[:2])
    row, column = np.indices((HEIGHT, WIDTH))[..., None] + 0.5
    focal = HEIGHT / 2 / np.tan(camera.fov / 2)
    directions = (
        focal * forward + (column - WIDTH / 2) * right - (row - HEIGHT / 2) * np.cross(right, forward)
    )
    return directions / np.linalg.norm(directions, axis=-1, keepdims=True)


def agree_but_for_the_outline(drawn, expected, pixels=1):
    inside, near = (
        grow(expected, iterations=pixels) for grow in (ndimage.binary_erosion, ndimage.binary_dilation)
    )
    return inside.any() and drawn[inside].all() and not drawn[~near].any()


def coverage(image):
    """The share of each pixel that something pure red takes from the pale background."""
    return np.clip(1 - image[..., 1] / image[0, 0, 1], 0, 1)


@pytest.mark.parametrize("radius", [0.1, 1e-5])
def test_a_rope_is_as_wide_as_it_is_thick_and_a_thread_is_unbroken(picture, radius):
    rope = tp.Rope([(-2, 0, -0.1), (2, 0, 0.1)], radius=radius, color="black")
    image = picture(rope, tp.Ground(height=10), camera=FRONT)
    focal = HEIGHT / 2 / np.tan(0.25)
    assert coverage(image).sum(axis=0) == pytest.approx(max(2 * radius * focal / 3, 1.3), rel=0.2, abs=0.5)


@pytest.mark.parametrize("centre", [(0, 0, 0), (0.5, 0.4, 0.3)])
def test_a_sphere_has_the_pinhole_cameras_centre_and_radius(picture, centre):
    radius, depth, focal = 0.25, 3 + centre[1], HEIGHT / 2 / np.tan(0.25)
    black = solid(tp.Sphere(radius), centre, color="black")
    image = picture(black, tp.Ground(height=10), camera=FRONT)  # from below, the floor is not drawn
    ball = image[..., 1] < image[0, 0, 1] * 0.55
    # The outline is an ellipse, stretched away from the middle of the picture.
    x, z = focal * np.array(centre[::2]) * depth / (depth**2 - radius**2)
    minor = focal * radius / np.sqrt(depth**2 - radius**2)
    major = minor * np.sqrt((depth**2 + centre[0] ** 2 + centre[2] ** 2 - radius**2) / (depth**2 - radius**2))
    assert np.argwhere(ball).mean(axis=0) + 0.5 == pytest.approx((HEIGHT / 2 - z, WIDTH / 2 + x), abs=0.2)
    assert np.sqrt(ball.sum() / np.pi) == pytest.approx(np.sqrt(minor * major), abs=0.3)


def distance_to(shape, points):
    """A lower bound outside the shape, and zero or less inside."""
    across, along = np.hypot(points[..., 0], points[..., 1]), abs(points[..., 2])
    match shape:
        case tp.Sphere(radius):
            return np.hypot(across, along) - radius
        case tp.Capsule(radius, length):
            return np.hypot(across, np.maximum(along - length / 2, 0)) - radius
        case tp.Cylinder(radius, length):
            return np.maximum(across - radius, along - length / 2)
    return (abs(points) - np.divide(shape.size, 2)).max(axis=-1)


@pytest.mark.parametrize("turn", [TILTED, TILTED * Rotation.from_euler("x", np.pi)], ids=["top", "bottom"])
@pytest.mark.parametrize(
    "shape",
    [tp.Sphere(0.5), tp.Box((0.6, 0.8, 0.7)), tp.Capsule(0.3, 0.6), tp.Cylinder(0.4, 0.7)],
    ids=lambda shape: type(shape).__name__,
)
def test_a_shape_fills_its_ray_traced_outline_and_hides_what_is_inside(picture, shape, turn):
    directions, reach = turn.inv().apply(rays(FRONT).reshape(-1, 3)), 0
    eye = turn.inv().apply(FRONT.position)
    for _ in range(60):
        gap = distance_to(shape, eye + np.reshape(reach, (-1, 1)) * directions)
        reach = np.minimum(reach + gap, 10)
    image = picture(
        solid(shape, orientation=turn.as_quat()), solid(tp.Sphere(0.2), color="blue"), camera=FRONT
    )
    assert agree_but_for_the_outline(is_red(image), (gap < 2e-3).reshape(HEIGHT, WIDTH), pixels=2)


def test_a_picture_that_ggui_leaves_blank_is_drawn_again(film, vulkan, monkeypatch):
    sim = simulate(solid(tp.Sphere(0.5)), camera=FRONT)
    whole, adders = film(sim, "ggui"), [ggui._add_triangles, lambda *_: None]
    monkeypatch.setattr(ggui, "_add_triangles", lambda *arguments: adders.pop()(*arguments))
    assert is_red(whole).any() and np.array_equal(film(sim, "ggui"), whole)


def test_a_plank_that_reaches_behind_the_eye_is_drawn_to_the_edge_of_the_picture(picture):
    directions = rays(FRONT)
    x, y, _ = np.moveaxis(FRONT.position - directions * (0.3 / directions[..., 2:]), -1, 0)
    expected = (directions[..., 2] < 0) & (np.abs(x - 0.2) < 0.3) & (y < 2)
    image = picture(solid(tp.Box((0.6, 12, 0.002)), (0.2, -4, -0.301)), camera=FRONT)
    assert expected[-1].any() and agree_but_for_the_outline(is_red(image), expected)


@pytest.mark.core
def test_a_balls_shadow_lies_where_it_hides_the_sun(picture):
    camera, centre, radius = tp.Camera((0, -2, 3), (0, 0, 0)), np.array([-0.4, 0, 0.6]), 0.2
    floor = camera.position - rays(camera) * (3 / rays(camera)[..., 2:])
    sun = np.multiply(LIGHT, (1, -1, 1)) / np.linalg.norm(LIGHT)  # the camera looks along Y
    expected = np.linalg.norm(np.cross(centre - floor, sun), axis=-1) < radius
    bare = picture(tp.Ground(), camera=camera)
    image = picture(tp.Ground(), solid(tp.Sphere(radius), centre), camera=camera)
    ball = ndimage.binary_dilation(is_red(image), iterations=2)
    assert agree_but_for_the_outline((image[..., 1] < 0.85 * bare[..., 1]) & ~ball, expected, pixels=2)


def test_what_is_underground_is_unseen_and_casts_no_shadow(picture):
    camera = tp.Camera((0, -2, 3), (0, 0, 0))
    image = picture(tp.Ground(), solid(tp.Sphere(0.2), (0, 0, -0.3)), camera=camera)
    assert image.min() > 190


def test_the_rasteriser_casts_shadows_on_objects_too(film):
    table, camera = solid(tp.Box((3, 3, 0.1))), tp.Camera((0, -2, 3), (0, 0, 0))
    (bare,) = film(simulate(table, camera=camera))
    (image,) = film(simulate(table, solid(tp.Sphere(0.2), (-0.4, 0, 0.6), color="blue"), camera=camera))
    assert (is_red(image) & (image[..., 0] < 0.85 * bare[..., 0])).sum() > 200


def test_a_slanting_edge_covers_each_pixel_in_proportion(picture):
    slope = 0.13
    turn = Rotation.from_euler("y", -np.arctan(slope))
    wall = solid(tp.Box((10, 0.001, 4)), turn.apply((0, 0, -2)), orientation=turn.as_quat())
    heights = coverage(picture(wall, tp.Ground(height=10), camera=FRONT)).sum(axis=0)
    errors = heights - (HEIGHT / 2 + slope * (np.arange(WIDTH) + 0.5 - WIDTH / 2))
    assert errors.std() < 0.18  # whole pixels would give 1/√12 = 0.29
    assert errors.mean() == pytest.approx(0, abs=0.1)


def test_the_edge_of_cloth_lying_on_a_solid_is_anti_aliased(picture):
    cloth = patch(size=0.8, color="red", orientation=Rotation.from_euler("z", 0.2).as_quat())
    table = solid(tp.Box((9, 9, 1)), (0, 0, -0.501), color="lime")
    image = picture(cloth, table, camera=tp.Camera((0, -0.5, 3), (0, 0, 0)))
    is_blend = image[..., :2].min(axis=-1) > image[..., 2] + 25
    assert is_blend.sum() > 100


@pytest.mark.parametrize("eye", [(0.5, -1, 1), (0.5, -1, -1)], ids=["above", "below"])
def test_cloth_is_lit_on_both_sides_however_it_is_wound(picture, eye):
    grid = tp.grid((0.6, 0.6), (5, 5))
    mixed = np.where(np.arange(len(grid.faces))[:, None] % 3 == 0, grid.faces[:, ::-1], grid.faces)
    images = [
        picture(tp.Cloth(tp.Mesh(grid.vertices, faces), color="red"), camera=tp.Camera(eye, (0, 0, 0)))
        for faces in (grid.faces, grid.faces[:, ::-1], mixed)
    ]
    assert images[0][HEIGHT // 2, WIDTH // 2, 0] > 128
    assert is_red(images[0]).sum() > 2000
    assert np.ptp(images, axis=0).mean() < 0.1


def test_a_white_ball_keeps_its_shading_in_full_sun(picture):
    image = picture(solid(tp.Sphere(0.6), color="white"), camera=FRONT)
    assert image.max() < 255


@pytest.mark.core
def test_the_two_renderers_draw_the_same_picture(film, vulkan):
    objects = tp.Ground(), solid(tp.Sphere(0.2), (0.6, 0, 0.3)), patch(position=(0, 0, 0.4))
    raster, ggui = (film(simulate(*objects), name) for name in ("raster", "ggui"))
    assert abs(raster - ggui).mean() < 2


def test_a_kilometre_from_the_origin_looks_the_same(picture):
    images = [
        picture(
            tp.Ground(height=at[2]),
            solid(tp.Sphere(0.1), np.add(at, (0, 0, 0.1))),
            patch(position=np.add(at, (0.1, 0, 0.25))),
        )
        for at in [(0, 0, 0), (1000, -1000, 1000)]
    ]
    assert is_red(images[0]).sum() > 1000
    assert abs(images[0] - images[1]).mean() < 0.2


@pytest.mark.parametrize("ahead", [0.001, 1000])
def test_any_point_on_the_line_of_sight_gives_the_same_view(picture, ahead):
    eye, objects = np.array([0, -3, 1]), (tp.Ground(), solid(tp.Sphere(0.3), (0, 0, 0.3)))
    usual, other = (picture(*objects, camera=tp.Camera(eye, eye * (1 - share))) for share in (1, ahead))
    assert is_red(usual).sum() > 1000
    assert (abs(usual - other).max(axis=-1) > 30).mean() < 0.002


def test_a_camera_may_look_straight_down(picture):
    image = picture(
        tp.Ground(), solid(tp.Sphere(0.1), (0.5, 0.3, 0.1)), camera=tp.Camera((0, 0, 3), (0, 0, 0))
    )
    row, column = np.argwhere(is_red(image)).mean(axis=0)
    assert (column - WIDTH / 2) / (HEIGHT / 2 - row) == pytest.approx(0.5 / 0.3, rel=0.05)


@pytest.mark.core
def test_an_empty_scene_shows_a_patterned_floor(picture):
    image = picture()
    assert image.min() > 190
    assert np.ptp(image[-1, :, 1]) > 5


def circling(time):
    return (3 * np.sin(3 * time), 3 * np.cos(3 * time), 1 + time), (0, 0, 0, 1)


ACTIONS = {
    "dropped": lambda: [tp.Ground(), patch(color="red", position=(0, 0, 1))],
    "thrown": lambda: [tp.Ground(), patch(color="red", position=(0, 0, 1), velocity=(8, -3, 5))],
    "falling for ever": lambda: [patch(color="red")],
    "swinging": lambda: [patch(color="red", position=(5, 5, 1), pins=range(4))],
    "tiny": lambda: [patch(size=0.01, color="red", orientation=HANGING, pins=range(4))],
    "circling": lambda: [tp.Ground(), tp.RigidBody(tp.Sphere(0.2), motion=circling, color="red")],
}


@pytest.mark.parametrize("action", ACTIONS)
def test_the_automatic_camera_keeps_the_action_in_frame(film, action):
    seen = is_red(film(simulate(*ACTIONS[action]()), count=10, fps=6))
    assert seen.sum(axis=(1, 2)).min() > 10
    assert not seen[:, [0, -1]].any()
    assert not seen[:, :, [0, -1]].any()
