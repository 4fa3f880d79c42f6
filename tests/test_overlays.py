import numpy as np
import pytest
from helpers import cube, patch, simulate, turn
from skeletons import two_links

import taichi_phys as tp
from taichi_phys.render import overlays
from taichi_phys.render.drawlist import Model, Snapshot
from taichi_phys.render.renderers import open_renderer
from taichi_phys.render.view import View

THIN = tp.Fabric(thickness=1e-4)
"""It is drawn as its bare mesh."""


def drawn(sim, *chosen):
    model, snapshot = Model(sim._world), Snapshot.of(sim._world)
    return overlays.overlaid(model.posed(snapshot), model, sim._world, snapshot, set(chosen))


def spans(lines, paint):
    return (lines.ends - lines.starts)[(lines.paints == paint).all(axis=1)]


def test_strain_has_the_colours_that_the_legend_states():
    cloth, rope = patch(fabric=THIN), tp.Rope([(0, 0, 1), (0.1, 0, 1), (0.2, 0, 1)])
    sim = simulate(cloth, rope, cube(position=(0, 0, -1)))
    sim[cloth].positions = sim[cloth].positions * (1.2, 1, 1)
    sim[rope].positions = sim[rope].positions * (1.05, 1, 1)
    plain, coloured = drawn(sim), drawn(sim, "strain")
    *_, yellow, red = overlays.STRAIN_RAMP
    assert np.allclose(coloured.paints[:16, :3], red, atol=1e-3)
    assert np.allclose(coloured.tubes.rings.paints[:, :3], yellow, atol=1e-3)
    assert np.array_equal(coloured.paints[16:], plain.paints[16:])


def test_a_wireframe_has_as_many_edges_as_eulers_formula_says():
    assert len(drawn(simulate(patch(fabric=THIN)), "wireframe").lines.starts) == 16 + 18 - 1


def test_a_box_fits_a_turned_cube():
    lines = drawn(simulate(cube(1.0, orientation=turn("z", 45))), "boxes").lines
    assert np.abs(spans(lines, overlays.BOX)).sum(axis=0) == pytest.approx(4 * np.sqrt([2, 2, 1]))


def test_normals_are_in_the_ratio_of_the_weights():
    balls = [tp.RigidBody(tp.Sphere(0.1), position=(x, 0, 0.1), mass=x) for x in (1, 3)]
    sim = simulate(tp.Ground(), *balls)
    sim.step(10)
    light, heavy = np.sort(spans(drawn(sim, "contacts").lines, overlays.PUSH)[:, 2])
    assert heavy / light == pytest.approx(3, rel=0.01)


def test_frames_are_at_the_joints_and_a_hinges_third_axis_is_its_own():
    door = cube(position=(5, 0, 0))
    robot = tp.Robot(two_links(), q=(np.pi / 2, 0), dynamic=False)
    lines = drawn(simulate(robot, door, tp.HingeJoint(door, None, (4, 0, 0), (0, 1, 0))), "frames").lines
    origins = {tuple(origin) for origin in lines.starts.round(6)}
    assert origins == {(4, 0, 0), (0, 0, 0), (0, 1, 0)}
    assert np.allclose(spans(lines, overlays.AXES[2])[:2, [0, 2]], 0)


def test_both_renderers_show_edges_on_a_surface_and_contacts_behind_it(renderer):
    sim = simulate(tp.Ground(), cube(position=(0, 0, 0.25)))
    sim.step(2)
    view = View(np.array([0, 0, 2.0]), np.zeros(3), 0.6, None)
    painter = open_renderer(renderer, "cpu", 64, 64)
    plain, wired, touched = (
        painter.draw(drawn(sim, *c), view).astype(int) for c in ([], ["wireframe"], ["contacts"])
    )
    painter.close()
    assert (plain - wired)[30:34, 30:34].max() > 40  # the top's diagonal
    assert np.abs(touched - plain)[18:21, 18:21].max() > 40  # under a corner
