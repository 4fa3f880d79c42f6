"""Whatever an object is called, its name is only a name."""

import csv
import json
import re
import zipfile

import numpy as np
import pytest
from export_readers import READERS, obj_objects, read, series
from helpers import simulate
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pxr import Usd

import taichi_phys as tp

SYNTAX = [
    "../../up",
    "/etc/x",
    "C:\\x\\",
    ".",
    "..",
    "a.b",
    "a/b",
    "=cmd|' /C x'!A0",
    "+1",
    "@x",
    "%s",
    "{0}",
]
QUOTES = [
    '"',
    "'''",
    '"""',
    "a\nv 1 2 3",
    "a\r\nb",
    "a\u2028b",
    "\0",
    "\ud800",
    "<a b='c'>&",
    "]]>",
    "# x",
    " ",
]
WORDS = ["", None, "1st", "3", "é", "布", "😀", "header", "times", "end_header", "World", "def", "x" * 5000]
TWINS = ["a", "a", "A", "a_2", "a b", "a_b", None, None, "Particles"]


def things_called(names):
    """Points and bodies in turn, each at its own X."""
    tet = tp.Mesh(
        [(0, 0, 0), (0, 1, 0), (0.5, 0, 0), (0, 0, 1)], [(0, 1, 2), (0, 2, 3), (0, 3, 1), (1, 3, 2)]
    )
    return [
        tp.RigidBody(tet, position=(x, 5, 0), static=True, name=name)
        if x % 2
        else tp.Particles([(x, 0, 0)], name=name)
        for x, name in enumerate(names)
    ]


@settings(max_examples=8)
@given(st.lists(st.text(max_size=8) | st.sampled_from(SYNTAX + QUOTES + WORDS), min_size=1, max_size=5))
@example(SYNTAX + QUOTES + WORDS)
@example(TWINS)
def test_any_names_leave_every_format_whole_and_every_object_apart(tmp_path_factory, names):
    above = tmp_path_factory.mktemp("names")
    (folder := above / "deep" / "down").mkdir(parents=True)
    with simulate(*things_called(names)) as sim:
        tp.record(sim, [folder / f"out{suffix}" for suffix in (*READERS, ".csv")], 1 / 30)

    files = {file for file in above.rglob("*") if file.is_file()}
    assert all(file.parent == folder and re.fullmatch(r"out(_0000)?\.[a-z.]+", file.name) for file in files)
    for suffix in READERS:
        (frame,) = read(folder / f"out{suffix}")
        assert {number: piece.positions[0, 0] for number, piece in frame.items()} == {
            x: x for x in range(len(names))
        }

    with np.load(folder / "out.npz") as stored:
        header = json.loads(str(stored["header"]))
    for index in header, series(folder / "out.ply")[1]:
        assert {entry["number"]: entry["name"] for entry in index["objects"]} == dict(enumerate(names))
    with zipfile.ZipFile(folder / "out.npz") as archive:
        assert all(re.fullmatch(r"[A-Za-z_]\w*(\.\w+)+", name, re.ASCII) for name in archive.namelist())
    assert len({name.casefold() for name, _ in obj_objects(folder / "out_0000.obj")}) == len(names)
    for suffix in ".usda", ".usdc":
        stage = Usd.Stage.Open(str(folder / f"out{suffix}"))
        for entry in header["objects"]:
            shown = stage.GetPrimAtPath(f"/World/{entry['key']}").GetMetadata("displayName")
            assert (shown or "") == re.sub("[\0\ud800]", "\ufffd", entry["name"] or "")
    with (folder / "out.csv").open(newline="") as file:
        assert np.isfinite([*map(float, list(csv.reader(file))[1])]).all()


@pytest.mark.parametrize(
    ("names", "keys", "words"),
    [
        (["T-Shirt.001", "1st", "crêpe", "布"], ["T_Shirt_001", "_1st", "crepe", "RigidBody"], None),
        (
            ["a b", "a_b", None, ""],
            ["a_b_2", "a_b", "Particles", "RigidBody"],
            ["a_b", "a_b_2", "Particles", "RigidBody"],
        ),
    ],
)
def test_a_name_changes_no_more_than_it_must(names, keys, words, tmp_path):
    tp.record(simulate(*things_called(names)), tmp_path / "out.obj", 1 / 30)
    (file,), index = series(tmp_path / "out.obj")
    numbers = [entry["number"] for entry in index["objects"]]
    assert [entry["key"] for entry in index["objects"]] == [keys[number] for number in numbers]
    assert {name for name, _ in obj_objects(file)} == set(words or names)
