"""Pictures of particles, against geometry. Most clouds are made by hand, so that no solver is in the way."""

import contextlib

import imageio.v3 as imageio
import numpy as np
import pytest
from helpers import G, is_red, simulate
from scipy import ndimage
from test_render import FRONT, HEIGHT, WIDTH, agree_but_for_the_outline, rays, solid

import taichi_phys as tp
from taichi_phys.particles.cloud import Cloud
from taichi_phys.render import clouds, trails
from taichi_phys.render.drawlist import Model, Snapshot
from taichi_phys.render.framing import Framing
from taichi_phys.render.palette import Palette
from taichi_phys.render.renderers import open_renderer
from taichi_phys.render.view import LIGHT
from taichi_phys.scene.bodies import Solid

ABOVE = tp.Camera((0, -2, 3), (0, 0, 0))
FOCAL = HEIGHT / 2 / np.tan(FRONT.fov / 2)
RED = tp.Particles([], color="red")
LUMA = np.array([0.2126, 0.7152, 0.0722])


def cloud(matter, positions, radius=0.01, velocities=0.0, ids=None):
    positions = np.reshape(positions, (-1, 3)).astype(float)
    ids = np.arange(len(positions)) if ids is None else np.array(ids, int)
    return Cloud(matter, ids, positions, np.zeros_like(positions) + velocities, np.zeros(len(ids)) + radius)


def shots(states, *objects, **options):
    """A draw list and a view for each list of clouds, a sixtieth of a second apart."""
    world = simulate(*(item for item in objects if isinstance(item, Solid)), **options)._world
    world.objects = (*objects, *(part.matter for part in states[0]))
    world.clouds = lambda: states[world.frame]
    model = Model(world)
    framing = Framing(world, model, WIDTH / HEIGHT)
    for world.frame in range(len(states)):
        snapshot = model.note(Snapshot.of(world))
        yield model.posed(snapshot), framing.view(snapshot)


def film(name, states, *objects, **options):
    frames = list(shots(states, *objects, **options))
    with contextlib.closing(open_renderer(name, tp.init(), WIDTH, HEIGHT)) as renderer:
        return np.array([renderer.draw(*frame).astype(int) for frame in frames])


@pytest.fixture
def picture(renderer):
    return lambda part, *objects, **options: film(renderer, [[part]], *objects, **options)[0]


def depths_to_sphere(camera, centre, radius):
    """Along each pixel's ray; infinite for a miss."""
    along = rays(camera) @ np.subtract(centre, camera.position)
    chord = along**2 - np.sum(np.subtract(centre, camera.position) ** 2) + radius**2
    return np.where(chord > 0, along - np.sqrt(abs(chord)), np.inf)


def in_picture(view, points):
    seen = (np.reshape(points, (-1, 3)) - view.eye) @ view.axes.T
    return seen[:, :2] / seen[:, 2:] / np.tan(view.fov / 2) / (WIDTH / HEIGHT, 1)


@pytest.mark.parametrize("centre", [(0, 0, 0), (0.5, 0.4, 0.3)])
def test_a_particle_has_the_pinhole_cameras_centre_and_radius(picture, centre):
    image = picture(cloud(tp.Particles([], color="black"), centre, 0.2), camera=FRONT)
    drawn, expected = image[..., 1] < image[0, 0, 1] * 0.55, depths_to_sphere(FRONT, centre, 0.2) < np.inf
    assert np.argwhere(drawn).mean(axis=0) == pytest.approx(np.argwhere(expected).mean(axis=0), abs=0.3)
    assert np.sqrt(drawn.sum() / np.pi) == pytest.approx(np.sqrt(expected.sum() / np.pi), abs=0.3)


@pytest.mark.core
def test_spheres_a_body_and_the_floor_cut_each_other_where_rays_say():
    red, blue, body = (0, 0, 0.1), (0.35, -0.1, 0.2), (-0.35, -0.1, 0.2)
    parts = [cloud(RED, red, 0.4), cloud(tp.Grains([], 1, color="blue"), blue, 0.3)]
    (image,) = film("raster", [parts], tp.Ground(), solid(tp.Sphere(0.3), body, "lime"), camera=ABOVE)
    others = [
        depths_to_sphere(ABOVE, blue, 0.3),
        depths_to_sphere(ABOVE, body, 0.3),
        -3 / rays(ABOVE)[..., 2],
    ]
    assert agree_but_for_the_outline(
        is_red(image), depths_to_sphere(ABOVE, red, 0.4) < np.min(others, axis=0)
    )


def test_a_wall_hides_spheres_and_specks_behind_it_and_not_those_before_it(picture):
    wall = solid(tp.Box((9, 0.1, 9)), color="white")
    behind, before = (
        picture(cloud(RED, [(0.4, y, 0), (-0.4, y, 0)], [0.1, 1e-6]), wall, camera=FRONT) for y in (0.5, -0.5)
    )
    assert abs(behind - behind[0, 0]).max() < 30
    assert ndimage.label(before[..., 0] > before[..., 1] + 40)[1] == 2


def test_an_invisible_tank_shows_its_contents_and_casts_no_shadow(picture):
    ball, tank = cloud(RED, (0, 0, 0.2), 0.2), solid(tp.Box((1, 1, 1)), (0, 0, 0.5), "blue", visible=False)
    assert (picture(ball, tp.Ground(), tank, camera=ABOVE) == picture(ball, tp.Ground(), camera=ABOVE)).all()


def test_a_particles_shadow_lies_where_it_hides_the_sun(picture):
    centre, floor = np.array([-0.4, 0, 0.6]), ABOVE.position - rays(ABOVE) * (3 / rays(ABOVE)[..., 2:])
    sun = np.multiply(LIGHT, (1, -1, 1)) / np.linalg.norm(LIGHT)  # the camera looks along Y
    image = picture(cloud(RED, centre, 0.2), tp.Ground(), camera=ABOVE)
    shaded = (image[..., 1] < 180) & ~ndimage.binary_dilation(is_red(image), iterations=2)
    assert agree_but_for_the_outline(shaded, np.linalg.norm(np.cross(centre - floor, sun), axis=-1) < 0.2, 2)


def test_a_body_shades_a_particle(picture):
    roof, ball = solid(tp.Sphere(0.4), np.multiply(LIGHT, (2, -2, 2)), "blue"), cloud(RED, (0, 0, 0), 0.2)
    sunny, shaded = (picture(ball, *objects, camera=FRONT) for objects in ([], [roof]))
    assert shaded[is_red(sunny), 0].mean() < 0.9 * sunny[is_red(sunny), 0].mean()


def test_the_two_renderers_draw_the_same_heap_and_pool(vulkan):
    block = (np.indices((12, 12, 8)).reshape(3, -1).T + 0.5) * 0.02
    parts = [cloud(tp.Grains([], 0.01), block), cloud(tp.Fluid([], 0.02), block + (0.3, 0, 0))]
    raster, ggui = (film(name, [parts], tp.Ground()) for name in ("raster", "ggui"))
    assert (raster[..., 0] > raster[..., 2] + 40).sum() > 1500  # sand
    assert (raster[..., 2] > raster[..., 0] + 60).sum() > 1500  # water
    assert abs(raster - ggui).mean() < 4


def test_a_star_far_smaller_than_a_pixel_is_seen_and_keeps_its_brightness(renderer):
    crowd = np.tile((0, -9.0, 0), (20_000, 1))  # behind the camera; so many that each is a speck
    states = [[cloud(RED, [(step * 0.37 * 3 / FOCAL, 0, step * 0.002), *crowd], 1e-6)] for step in range(5)]
    frames = film(renderer, states, camera=FRONT)[..., 1]
    taken = (frames[0, 0, 0] - frames).sum(axis=(1, 2))
    assert taken.min() > 50
    assert taken.min() > 0.95 * taken.max()


def test_the_last_of_a_great_many_in_one_place_is_still_drawn():
    for radius in 1e-6, 0.05:
        hidden = np.tile((0.1, 0.5, 0.0), (9000 if radius < 0.01 else 900, 1))
        wall = solid(tp.Box((9, 0.1, 9)), color="white")
        (image,) = film(
            "raster", [[cloud(RED, [*hidden, (0.08, -0.5, 0), *hidden], radius)]], wall, camera=FRONT
        )
        assert (image[..., 0] - image[..., 1]).max() > 30


def test_a_grain_far_smaller_than_a_pixel_never_vanishes(renderer):
    sand = tp.Grains([], 1e-6, color="black")
    frames = film(renderer, [[cloud(sand, (step * 0.003, 0, 0), 1e-6)] for step in range(5)], camera=FRONT)
    assert (frames[0, 0, 0] - frames)[..., 1].sum(axis=(1, 2)).min() > 300


def test_the_colour_of_speed_lightens_steadily_and_its_scale_holds():
    speeds, matter = np.linspace(0, 1, 20)[:, None] * (1, 0, 0), tp.Particles([], color="speed")
    states = [[cloud(matter, speeds, velocities=speeds * scale)] for scale in (2, 1)]
    fast, slow = (scene.spheres.paints[:, :3] for scene, _ in shots(states))
    assert (np.diff(fast @ LUMA) > 0).all()
    assert slow[::2] == pytest.approx(fast[:10], abs=0.01)


def test_a_grain_keeps_its_own_shade_of_its_objects_colour():
    palette, ids = Palette(tp.Grains([], 1, color=(0.6, 0.3, 0)), 0, 1), np.arange(500)
    paints = palette.paints(ids, np.zeros((500, 3)))
    assert paints[:, 0] == pytest.approx(2 * paints[:, 1])
    assert 0.02 < paints[:, 0].std() < 0.06
    assert (palette.paints(ids[7:], np.ones((493, 3))) == paints[7:]).all()


@pytest.mark.parametrize("backwards", [False, True])
def test_a_jet_between_two_steps_is_as_it_was_at_that_time(backwards):
    def jet(time):
        """One is born every 0.01 s, and lives for 0.5 s."""
        ages = time - (np.arange(200) + 0.5) / 100
        ids = np.flatnonzero((ages > 0) & (ages < 0.5))
        return cloud(RED, ages[ids, None] * (2, 0, 0), velocities=(2, 0, 0), ids=ids)

    for start in 0.0, 1.0:
        ends = jet(start), jet(start + 0.1)
        middle = clouds.between(*ends[::-1], 0.7, -0.1) if backwards else clouds.between(*ends, 0.3, 0.1)
        assert middle.ids.tolist() == jet(start + 0.03).ids.tolist()
        assert middle.positions == pytest.approx(jet(start + 0.03).positions)


def circling(matter, angle, rate):
    cosine, sine = 0.5 * np.cos(angle), 0.5 * np.sin(angle)
    return [cloud(matter, (cosine, 0, sine), 0.01, rate * np.array([-sine, 0, cosine]))]


def test_a_trail_is_an_unbroken_arc_of_its_length_though_steps_are_far_apart(renderer):
    planet, rate = tp.Particles([], color="red", trail=4 / 60), 60 * np.pi / 4  # half a turn, in four steps
    states = [circling(planet, step * np.pi / 4, rate) for step in range(-3, 5)]
    image = film(renderer, states, camera=FRONT)[-1]
    inked = image[..., 0] > image[..., 1] + 25
    up, right = ((HEIGHT / 2, WIDTH / 2) - (np.argwhere(inked) + 0.5)).T * [[1], [-1]]
    assert abs(np.hypot(up, right) - FOCAL * 0.5 / 3).max() < 1.5  # a chord would be 3.7 pixels off
    assert ndimage.label(inked, np.ones((3, 3)))[1] == 1
    assert up.min() > -2
    assert 0 < np.arctan2(up, right)[right > 0].min() < 0.3


def test_trails_are_bounded_however_many_and_long(monkeypatch):
    monkeypatch.setattr(trails, "MOST_PIECES", 2000)
    trail, start = trails.Trail(1.0), np.random.default_rng(0).random((3000, 3))
    for step in range(200):
        trail.note(step / 60, now := cloud(RED, start + step / 60, velocities=1.0))
    assert sum(len(knot.ids) for _, knot in trail._knots) < 3000
    assert 500 < len(trail.lines(199 / 60, now, Palette(RED, 0, 1)).starts) <= 2500


def test_a_stray_a_kilometre_off_does_not_move_the_camera():
    sand, heap = tp.Grains([], 0.01), np.random.default_rng(0).random((40, 3))
    states = [[cloud(sand, [*heap, stray])] for stray in ((0.5, 0.5, 0.5), (1000, 0, 0))]
    views = [view for order in (states, states[::-1]) for _, view in shots(order, tp.Ground())]
    assert np.ptp([view.eye for view in views], axis=0).max() < 0.1


def test_the_first_view_holds_an_empty_fountains_whole_arc():
    nozzle = tp.Emitter(RED, (0, 0, 0), (3, 0, 4), rate=100)
    ((_, view),) = shots([[cloud(RED, [])]], tp.Ground(), nozzle)
    times = np.linspace(0, 8 / G, 9)[:, None]
    assert 0.6 < abs(in_picture(view, times * (3, 0, 4) - times**2 * (0, 0, G / 2))).max() < 1


def test_the_first_view_holds_a_single_particles_whole_orbit():
    speed = np.sqrt(1.5)  # an eccentricity of a half, so the far end is at 3
    state = [cloud(RED, (1, 0, 0), velocities=(0, speed, 0))]
    ((_, view),) = shots([state], tp.Attractor((0, 0, 0), 1), gravity=(0, 0, 0))
    turns = np.linspace(0, 2 * np.pi, 50)
    ellipse = np.column_stack([2 * np.cos(turns) - 1, np.sqrt(3) * np.sin(turns), 0 * turns])
    assert 0.7 < abs(in_picture(view, ellipse)).max() < 1


@pytest.mark.parametrize("positions", [[], [(5, 5, 5)], [(5, 5, 5)] * 9], ids=["none", "one", "coincident"])
@pytest.mark.parametrize("matter", [RED, tp.Fluid([], 0.02, color="red")], ids=["particles", "fluid"])
def test_a_cloud_of_no_size_is_framed(matter, positions):
    (image,) = film("raster", [[cloud(matter, positions)]], gravity=(0, 0, 0))
    assert (is_red(image).sum() > 50) == bool(positions)
    assert is_red(image).mean() < 0.1


def test_a_thrown_particle_is_recorded_on_its_parabola_with_its_trail(tmp_path):
    ball = tp.Particles([(-0.8, 0, -0.5)], velocities=(2, 0, 4.5), radius=0.05, color="red", trail=1.0)
    tp.record(simulate(ball, camera=FRONT), tmp_path / "#.png", 0.6, 1 / 0.29, (WIDTH, HEIGHT), "raster")
    image = imageio.imread(tmp_path / "1.png").astype(int)
    times = np.linspace(0, 0.29, 12)
    columns = WIDTH / 2 + FOCAL / 3 * (2 * times - 0.8)
    rows = HEIGHT / 2 - FOCAL / 3 * (4.5 * times - G / 2 * times**2 - 0.5)
    inked = ndimage.binary_dilation(image[..., 0] > image[..., 1] + 25, iterations=2)
    assert inked[rows.astype(int), columns.astype(int)].all()
    head = np.argwhere(ndimage.binary_erosion(is_red(image), iterations=2)).mean(axis=0) + 0.5
    assert head == pytest.approx((rows[-1], columns[-1]), abs=2)
