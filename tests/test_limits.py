"""Input past a limit is refused in little memory, with the figure that the manual gives."""

import json
import re
import sys

import numpy as np
import pytest
from helpers import ROOT, python

import taichi_phys as tp
from taichi_phys.runtime.blocks import MOST_ELEMENTS
from taichi_phys.scene import limits

STATED = dict(re.findall(r"^\| (.+?) \| ([\d,]+) \|", (ROOT / "docs/limits.md").read_text("utf-8"), re.M))


@pytest.mark.abuse
@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_each_limit_is_named_before_the_memory_is_asked_for(tmp_path):
    result = python("-m", "oversized", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    told = json.loads(result.stdout)
    assert all("cut short" in message for message in told.pop("damaged"))
    pairs = "Pairs of neighbours among grains or fluid"
    assert STATED.keys() - told.keys() == {"Tets of soft bodies", pairs}  # which need the memory of as many
    assert STATED[pairs] == f"{MOST_ELEMENTS:,}"
    for name, messages in told.items():
        figure = STATED[name].removesuffix(",000,000") + " MB" if name.startswith("Bytes") else STATED[name]
        for message in messages:
            assert re.search(rf" {figure}[ ,.](?!\d)", message), name


@pytest.mark.parametrize(
    ("limit", "count", "make"),
    [
        ("POINTS", 4, lambda: [tp.Cloth(tp.grid((1, 1), (2, 2)))]),
        ("POINTS", 3, lambda: [tp.Rope(np.eye(3))]),
        ("POINTS", 8, lambda: [tp.SoftBody(tp.tet_box((1, 1, 1), 1), 1e5)]),
        ("TETS", 5, lambda: [tp.SoftBody(tp.tet_box((1, 1, 1), 1), 1e5)]),
        ("PARTICLES", 3, lambda: [tp.Fluid(np.eye(3), 0.1)]),
        ("SPRINGS", 1, lambda: [ends := tp.Particles(np.eye(3)), tp.Springs(ends, [(0, 1)], 1)]),
    ],
)
def test_a_scenes_objects_are_added_up(monkeypatch, limit, count, make):
    monkeypatch.setattr(limits, limit, getattr(limits, limit)._replace(most=count))
    with pytest.raises(tp.SceneError, match=f"Scene: it comes to {2 * count} .* the limit is {count} in"):
        tp.Simulation(tp.Scene(objects=make() + make()))
