"""The manual's examples run, its links lead somewhere, and its tables are whole."""

import re
import runpy
import shlex
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import pytest
import trimesh
import validation
from helpers import ROOT
from test_cli import command as command

import taichi_phys as tp
from taichi_phys.cli import run, view

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"(?:`(\w+\.py)`:\n\n)?^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
BLOCKS = [
    (f"{page.name} {number}", *block)
    for page in PAGES
    for number, block in enumerate(FENCE.findall(page.read_text("utf-8")))
]
"""Where each is, the file that the text says it is, its language and its code."""

ELSEWHERE = re.compile(r"make |\. \.venv/|pip install |python -m |(CUDA\w+=\d )?dask ")
"""Commands that set up or test, as `.ci/run` does, or start a cluster, as the tests of batches do."""

SMALL = "--seconds 0.1 --size 64x48 --renderer raster"
SHORTER = {"run": SMALL, "batch": f"{SMALL} --workers 1", "tune": "--seconds 0.05"}


def is_shell(language, code):
    return language == "sh" or code.startswith("taichi-phys ")


def examples(is_wanted):
    return [pytest.param(code, id=place) for place, _, language, code in BLOCKS if is_wanted(language, code)]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Those that the manual shows, and those that it takes the reader to have."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for _, name, _, code in BLOCKS:
        if name:
            Path(name).write_text(code, "utf-8")
    Path("shirt.obj").write_text("v 0 0 0\nv 50 0 0\nv 0 50 0\nf 1 2 3\n")
    Path("shirts.csv").write_text("mesh,size\nshirt.obj,0.8\n")
    Path("picks.csv").write_text("x,y,z\n0.4,0.1,0.3\n")
    trimesh.creation.icosphere(2).export("model.obj")
    shutil.copytree(ROOT / "scenes", "scenes")


@pytest.mark.parametrize("code", examples(lambda language, code: language == "python"))
def test_an_example_runs(code, files, monkeypatch):
    if "dask_jobqueue" in code:  # there is no Slurm here, so only the call's form is checked
        monkeypatch.setitem(sys.modules, "dask_jobqueue", mock.MagicMock())
        monkeypatch.setitem(vars(tp), "run_batch", mock.create_autospec(tp.run_batch))
    Path("example.py").write_text(code, "utf-8")  # Taichi reads a Force's source
    if "build" in (names := runpy.run_path(str(Path("example.py").absolute()))):
        assert names["build"]().objects


@pytest.mark.manual
@pytest.mark.parametrize("code", examples(is_shell))
def test_commands_run(code, files, command, monkeypatch):
    """Briefly, in small pictures, with no window and no cluster."""
    monkeypatch.setattr(view, "require_window", mock.Mock())
    monkeypatch.setattr(view, "Viewer", lambda scene, *options: scene.load({}) and mock.MagicMock())
    for line in (line for line in code.splitlines() if not ELSEWHERE.match(line)):
        line = re.sub(r" --scheduler \S+| > \S+", "", line)
        program, verb, *words = shlex.split(line, comments=True)
        assert program == "taichi-phys"
        with monkeypatch.context() as patch:
            if is_stopped := "--checkpoint-every" in words:  # so that there is something to resume
                patch.setattr(
                    run, "_progress", lambda *_: nullcontext(mock.Mock(side_effect=[None, KeyboardInterrupt]))
                )
            status, _, messages = command(f"{verb} {shlex.join(words)} {SHORTER.get(verb, '')}")
        assert status == 130 * is_stopped, (line, messages)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_escapes(page):
    text = page.read_text("utf-8")
    blocks = FENCE.findall(text)
    assert 2 * len(blocks) == len(re.findall("```|~~~", text))
    for _, language, code in blocks:
        if language != "python" and not is_shell(language, code):
            assert not language and not re.search(
                r"^(import|from|taichi-phys|pip|make) |= tp\.(?!grid)", code, re.M
            )


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\(docs/([\w-]+\.md)\)", PAGES[0].read_text("utf-8"))
    assert set(listed) == {page.name for page in PAGES[1:]}


def test_the_validation_page_has_a_row_for_each_closed_form_of_the_tests():
    laws = [law for path in (ROOT / "tests").glob("test_*.py") for _, law in validation.laws_in(path)]
    rows = re.findall(r"^\| (?!Closed form)(.*?) \|", validation.PAGE.read_text("utf-8"), re.MULTILINE)
    assert sorted(rows) == sorted(set(laws)) == sorted(laws), "run `make validation`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_its_heading(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
