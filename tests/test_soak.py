"""Proof that the judge of memory can fail. `soak.py` runs the shipped scenes."""

import itertools
import mmap

import numpy as np
import pytest
import soak


def test_a_number_that_is_kept_from_each_frame_is_a_leak():
    kept = []
    with pytest.raises(soak.Fault, match="traced memory keeps rising"):
        soak.check_flat(soak.watch(lambda: kept.extend(frame / 60 for frame in range(60))))


def test_pages_that_python_does_not_trace_are_a_leak():
    kept = []

    def advance():
        kept.append(mmap.mmap(-1, 2**18, access=mmap.ACCESS_COPY))
        kept[-1].write(b"x" * 2**18)

    with pytest.raises(soak.Fault, match="resident memory keeps rising"):
        soak.check_flat(soak.watch(advance))


def test_a_buffer_that_fills_early_and_doubles_once_late_is_no_leak():
    kept, seconds = {}, itertools.count()

    def advance():
        second = next(seconds)
        kept["buffer"] = np.ones(10_000 * min(second, 20) * (2 if second > 45 else 1))

    soak.check_flat(soak.watch(advance))
