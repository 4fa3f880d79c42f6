"""The separating-axis test and GJK, against each other and against the hull of the Minkowski difference."""

import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import taichi_phys as tp
from taichi_phys.collision.cores import FAR, core_of
from taichi_phys.collision.gjk import Margin, separate
from taichi_phys.collision.kinds import BODY
from taichi_phys.collision.pieces import CUBE, Pieces
from taichi_phys.collision.sat import best_axis
from taichi_phys.motion.rotations import matrix_of
from taichi_phys.runtime.compiler import launch
from taichi_phys.runtime.language import Int4Array, Vec3, Vec4, Vec4Array, kernel
from taichi_phys.runtime.memory import Memory

PAIRS = 300


@kernel
def _both_ways(table: Vec4Array, ids: Int4Array, geometry: Vec4Array, poses: Vec4Array, found: Vec4Array):
    for pair in range(PAIRS):
        a = core_of(table, ids, 2 * pair, matrix_of(poses[4 * pair]), poses[4 * pair + 1].xyz)
        b = core_of(table, ids, 2 * pair + 1, matrix_of(poses[4 * pair + 2]), poses[4 * pair + 3].xyz)
        normal, separation, _ = separate(
            geometry, a, b, Vec3(0.0, 0.0, 1.0), 0.3, Margin(FAR, Vec3(0.0), Vec3(0.0)), 1
        )
        found[2 * pair] = Vec4(normal, separation)
        normal, separation, _ = best_axis(geometry, a, b, [normal, -100.0, Vec3(0.0)], 100.0, 0.0)
        found[2 * pair + 1] = Vec4(normal, separation)


@pytest.fixture(scope="module")
def pairs():
    """For each: the hull of the difference, and what GJK and the separating-axis test found."""
    rng, solids, corners = np.random.default_rng(0), [], []
    for _ in range(2 * PAIRS):
        is_box = rng.random() < 0.5
        points = (CUBE if is_box else rng.normal(size=(rng.integers(5, 20), 3)) / 2) * rng.uniform(0.2, 1, 3)
        solids.append(
            tp.RigidBody(tp.Box(np.ptp(points, axis=0)) if is_box else tp.ConvexHull(points), static=True)
        )
        corners.append(points)
    turns = Rotation.from_rotvec(
        rng.normal(size=(2 * PAIRS, 3)) * rng.choice([0, 0.01, 2, 2], (2 * PAIRS, 1))
    )
    places = rng.normal(size=(2 * PAIRS, 3)) * 0.6
    memory = Memory()
    pieces, found = Pieces(memory, solids), memory.zeros(2 * PAIRS, 4)
    assert (pieces.ids.read()[:, BODY] == np.arange(2 * PAIRS)).all()
    poses = memory.upload(np.hstack([turns.as_quat(), places, 0 * places[:, :1]]).reshape(-1, 4))
    launch(_both_ways, pieces.table, pieces.ids, pieces.geometry, poses, found)
    posed = [turns[index].apply(points) + places[index] for index, points in enumerate(corners)]
    differences = [(a[:, None] - b).reshape(-1, 3) for a, b in zip(posed[::2], posed[1::2], strict=True)]
    return [
        (ConvexHull(d), *both) for d, both in zip(differences, found.read().reshape(-1, 2, 4), strict=True)
    ]


def test_the_separating_axis_test_finds_the_best_face_of_the_difference(pairs):
    for hull, _, sat in pairs:
        assert sat[3] == pytest.approx(hull.equations[:, 3].max(), abs=2e-3)
        assert (hull.points @ sat[:3]).min() == pytest.approx(sat[3], abs=2e-3)


def test_gjk_finds_the_distance(pairs):
    apart = [(hull, gjk) for hull, gjk, _ in pairs if hull.equations[:, 3].max() > 0]
    assert len(apart) > PAIRS / 4
    for hull, gjk in apart:
        corners = hull.points[hull.vertices]
        weights = nnls(np.vstack([corners.T, np.full(len(corners), 1e4)]), (0, 0, 0, 1e4))[0]
        assert gjk[3] == pytest.approx(np.linalg.norm(weights @ corners), abs=1e-4)


def test_the_two_agree_on_what_touches_and_on_how_deep_a_shallow_overlap_is(pairs):
    gjk, sat = np.array([(gjk[3], sat[3]) for _, gjk, sat in pairs]).T
    assert ((gjk > 0) == (sat > 0)).all()
    is_shallow = (sat < 0) & (sat > -0.1)
    assert is_shallow.sum() > 15 and gjk[is_shallow] == pytest.approx(sat[is_shallow], abs=0.01)
    assert (gjk[sat < 0] <= sat[sat < 0] + 2e-3).all()
