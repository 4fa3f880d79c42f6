"""Packs work out what NumPy does, to the bit, in every lane."""

import numpy as np
import pytest

from taichi_phys.runtime import packs
from taichi_phys.runtime.blocks import Block
from taichi_phys.runtime.compiler import launch
from taichi_phys.runtime.fours import Fours
from taichi_phys.runtime.lanes import width
from taichi_phys.runtime.language import BLOCK, BlockArray, IntArray, Vec4Array, kernel, macro, packed
from taichi_phys.runtime.memory import ALIGNMENT, Memory

pytestmark = pytest.mark.core


def formula(point, field, where, least, cross):
    sizes = least(abs(point[:3]), field[0], 0.75)
    return where((point[3] > field[1]) | (point[0] <= 0), cross(sizes, -point[1:]), 1 - sizes)


@macro
def move_block(points, ids, fields, index, one):
    block = Block(index, one)
    own, field = block.ids(ids, 1, 0), block.read(fields, 2)
    point = block.gather(points, own)
    block.scatter(points, own, formula(point.parts, field, packs.where, packs.least, packs.cross), point)
    block.write(fields, field[::-1] * point.parts[2:])


@packed
@kernel
def move(points: Vec4Array, ids: IntArray, fields: BlockArray, count: int, one: float):
    for index in range(count):
        move_block(points, ids, fields, index, one)


def test_a_block_is_gathered_worked_on_and_scattered_in_its_own_lanes():
    memory, random, count = Memory(), np.random.default_rng(0), 3 * BLOCK
    # Eighths, so that no back end's fused arithmetic can round otherwise.
    points, fields = (random.integers(-16, 16, shape) / 8 for shape in ((70, 4), (2, count)))
    ids = random.permutation(len(points))[:count]
    by_block = fields.reshape(2, -1, BLOCK).transpose(1, 0, 2).reshape(-1, BLOCK)
    buffers = [memory.upload(values) for values in (points, ids, by_block)]
    launch(move, *buffers, count // width(), 1.0)

    def least(a, b, c):
        return np.minimum(np.minimum(a, b), c)

    expected = points.copy()
    expected[ids, :3] += formula(
        points[ids].T, fields, np.where, least, lambda a, b: np.cross(a, b, axis=0)
    ).T
    assert buffers[0].read().tolist() == expected.tolist()
    written = buffers[2].read().reshape(-1, 2, BLOCK).transpose(1, 0, 2).reshape(2, -1)
    assert written.tolist() == (fields[::-1] * points[ids, 2:].T).tolist()


@pytest.mark.parametrize("length", range(6))
def test_a_buffer_on_the_host_is_aligned_and_has_room_for_its_last_four(length, backend):
    if backend != "cpu":
        pytest.skip("A GPU takes one Vec4 at a time.")
    memory = Memory()
    buffer = memory.zeros(length, 4)
    fours, room = Fours(buffer).storage, buffer.storage.base
    assert fours.ctypes.data % ALIGNMENT == 0
    assert fours.ctypes.data + fours.nbytes <= room.ctypes.data + room.nbytes
    assert buffer.storage.size <= fours.size < buffer.storage.size + BLOCK
