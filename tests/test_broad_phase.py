"""The scan, the sort, the hash grid and the BVH, against brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from taichi_phys.collision.bvh import Bvh
from taichi_phys.collision.hash_grid import HashGrid
from taichi_phys.collision.neighbours import Neighbours
from taichi_phys.runtime.links import Links
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.scan import Tally
from taichi_phys.runtime.sort import Sorter

pytestmark = pytest.mark.core
SEEDS = st.integers(0, 10_000)


def run(*record):
    recorder = Recorder()
    for part in record:
        part(recorder)
    recorder.finish().run()


@given(seed=SEEDS, counts=st.lists(st.sampled_from([1, 255, 256, 257, 3000]), min_size=1, max_size=3))
def test_a_tally_is_a_running_sum_as_it_grows_and_shrinks(seed, counts):
    memory, rng = Memory(), np.random.default_rng(seed)
    tally = Tally(memory, "test")
    for count in counts:
        tally.expect(count)
        tally.starts.write(values := rng.integers(0, 9, len(tally.starts)))
        assert tally.sum_up() == values[:count].sum()
        assert np.array_equal(tally.starts.read()[1 : count + 1], np.cumsum(values[:count]))


@given(seed=SEEDS, count=st.sampled_from([1, 2, 256, 700, 120_000]), bits=st.sampled_from([1, 8, 17, 31]))
def test_the_sort_is_stable(seed, count, bits):
    memory, keys = Memory(), np.random.default_rng(seed).integers(0, 2**bits, count)
    sorter = Sorter(memory, count, bits)
    sorter.keys.write(keys)
    run(lambda recorder: sorter.record(recorder, "test"))
    assert np.array_equal(sorter.order.read(), np.argsort(keys, kind="stable"))
    assert np.array_equal(sorter.keys.read(), np.sort(keys))


def cloud(rng, count, spread, centre):
    """With a few points on top of each other, and one far from the rest."""
    points = centre + rng.uniform(-spread, spread, (count, 3))
    points[: count // 10], points[-1] = points[0], (3e12, 0, -1e4)
    return points.astype(np.float32)


@given(
    seed=SEEDS,
    count=st.sampled_from([1, 30, 600]),
    spread=st.sampled_from([0.05, 0.6]),
    centre=st.sampled_from([0, -1000]),
)
def test_the_hash_grid_finds_just_the_overlaps_that_brute_force_does(seed, count, spread, centre):
    memory, rng = Memory(), np.random.default_rng(seed)
    spheres, places = memory.zeros(count, 4), memory.upload(np.arange(count))
    grid = HashGrid(memory, count, cell=0.1)
    neighbours = Neighbours(memory, grid, spheres, usual=4)
    links = Links(memory, count, neighbours.ends, neighbours.total)
    for points in cloud(rng, count, 5, centre), cloud(rng, count, spread, centre):
        radii = rng.choice([0, 0.02, 0.05, 0.07, 0.3], count, p=[0.05, 0.4, 0.45, 0.09, 0.01])
        spheres.write(np.column_stack([points, radii]))
        run(lambda recorder: grid.record_sort(recorder, spheres, places))
        points, radii = points[order := grid.order.read()], radii[order]
        spheres.write(np.column_stack([points, radii]))
        search = lambda recorder: grid.record_index(recorder, spheres), neighbours.record_count
        run(*search, neighbours.record_list, lambda recorder: links.record_build(recorder, "links"))
        ends, found = neighbours.ends.read()[: 2 * neighbours.count], np.zeros((count, count), int)
        np.add.at(found, tuple(ends.reshape(-1, 2).T), 1)
        distances = np.linalg.norm(points[:, None].astype(float) - points, axis=2) + 9 * np.eye(count)
        reaches = (radii[:, None] + radii) * (np.outer(radii, radii) > 0)
        clear = np.abs(distances - reaches) > 1e-6
        assert np.array_equal((found + found.T)[clear], (distances < reaches)[clear])
        assert np.array_equal(links.links.read()[: len(ends)], np.argsort(ends, kind="stable"))
        assert np.array_equal(np.diff(links.starts.read()[: count + 1]), np.bincount(ends, minlength=count))


def moving_boxes(rng, count, speed):
    centres, halves = cloud(rng, count, 2, 0), np.exp(rng.normal(-3, 1.2, (count, 3)))
    ends = centres + rng.normal(0, speed, (count, 3)) + (40, 0, 0)
    return np.stack([centres - halves, centres + halves, ends - halves, ends + halves], axis=1).astype(
        np.float32
    )


@given(seed=SEEDS, count=st.sampled_from([1, 2, 5, 16, 17, 600]), speed=st.sampled_from([0, 0.5]))
def test_a_bvh_built_or_refitted_finds_just_the_pairs_that_brute_force_does(seed, count, speed):
    memory, rng = Memory(), np.random.default_rng(seed)
    askers, first_partners = rng.integers(1, count + 1), np.arange(count) + rng.integers(0, 3, count)
    boxes = memory.zeros(4 * count, 4)
    bvh = Bvh(memory, boxes, askers, typical_size=0.1)
    for build in [bvh.record_build], []:
        rows = np.pad(moving_boxes(rng, count, speed), ((0, 0), (0, 0), (0, 1)))
        rows[:, 0, 3] = first_partners
        boxes.write(rows.reshape(-1, 4))
        run(*build, bvh.record_refit, bvh.record_pairs)
        found = np.zeros((count, count), int)
        np.add.at(found, tuple(bvh.pairs.read()[: 2 * bvh.pair_count].reshape(-1, 2).T), 1)

        wanted = (np.arange(count) >= first_partners[:, None]) & (np.arange(count) < askers)[:, None]
        beyond = (rows[:, None, ::2, :3] > rows[:, 1::2, :3]).all(axis=2).any(axis=2)
        assert np.array_equal(found, wanted & ~beyond & ~beyond.T)
        low, high = np.moveaxis(0.37 * rows[:, :2, :3].astype(float) + 0.63 * rows[:, 2:, :3], 1, 0)
        meets = (low[:, None] <= high).all(axis=2)
        assert found[wanted & meets & meets.T].all()
