"""Constraints that run at the same time share no movable point."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import taichi_phys as tp
from taichi_phys.runtime import schedule
from taichi_phys.runtime.language import BLOCK


def random_constraints(seed, count, points):
    rng = np.random.default_rng(seed)
    corners = np.array([rng.choice(40, points, replace=False) for _ in range(count)], int).reshape(-1, points)
    return corners, rng.random(40) < 0.8, rng.random((40, 3))


def movable_points(plan, corners, movable, first_block, end_block):
    constraints = plan.constraint_in_slot[BLOCK * first_block : BLOCK * end_block]
    points = corners[constraints[constraints >= 0]].ravel()
    return points[movable[points]]


def assert_distinct(points):
    assert len(np.unique(points)) == len(points)


def assert_each_once(plan, count):
    assert np.array_equal(np.sort(plan.constraint_in_slot[plan.constraint_in_slot >= 0]), np.arange(count))
    assert [task for phase in plan.phases for task in phase] == list(range(len(plan.task_starts) - 1))
    assert BLOCK * plan.task_starts[-1] == len(plan.constraint_in_slot)


@given(seed=st.integers(0, 10_000), count=st.integers(0, 300), points=st.integers(2, 4))
def test_a_colour_and_a_block_of_lanes_move_each_point_once(seed, count, points):
    corners, movable, positions = random_constraints(seed, count, points)
    colours, lanes = schedule.by_colour(corners, movable), schedule.by_cluster(corners, movable, positions)
    for plan in colours, lanes, schedule.all_at_once(count):
        assert_each_once(plan, count)
    for phase in colours.phases:
        assert_distinct(
            movable_points(colours, corners, movable, *colours.task_starts[[phase.start, phase.stop]])
        )
    for block in range(lanes.task_starts[-1]):
        assert_distinct(movable_points(lanes, corners, movable, block, block + 1))


@pytest.mark.parametrize("shape", [(140, 140), (2, 20_000)])
def test_the_tasks_that_threads_share_have_no_point_in_common(shape):
    mesh = tp.grid(shape, shape)
    movable = np.ones(len(mesh.vertices), bool)
    plan = schedule.by_cluster(mesh.faces, movable, mesh.vertices)
    assert_each_once(plan, len(mesh.faces))
    assert len(plan.phases[0]) > 1
    for phase in plan.phases:
        owned = [
            movable_points(plan, mesh.faces, movable, *plan.task_starts[task : task + 2]) for task in phase
        ]
        assert_distinct(np.concatenate([np.unique(points) for points in owned]))
