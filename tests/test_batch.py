"""What a batch reads, refuses and writes. No process is started."""

import csv
import html.parser
import io
import re
import shutil
import sys
from collections import deque
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import pytest
from batches import MARKUP, ODD_TEXTS, QUICK, results, stored_runs
from helpers import ROOT, full_disk
from hypothesis import example, given
from hypothesis import strategies as st

import taichi_phys as tp
from taichi_phys.cli.app import main
from taichi_phys.cli.batch import values_in
from taichi_phys.studies.batch import assets, cores
from taichi_phys.studies.batch.cases import Case, Signature, cases_of
from taichi_phys.studies.batch.dispatch import outcomes
from taichi_phys.studies.batch.folder import Folder
from taichi_phys.studies.batch.jobs import Job, Options, Outcome, Trace, WorkerLost
from taichi_phys.studies.batch.page import results_page
from taichi_phys.studies.batch.results import results_table
from taichi_phys.studies.batch.run import Run
from taichi_phys.studies.batch.table import read_rows

STORED = ROOT / "tests/stored/batch-1"
OPTIONS = Options(fps=30.0, **QUICK)
KINDS = "def build(wind=1.0, points=8, label='', at=(0, 0), gusty=False, extra=None): pass\n"


@pytest.fixture(scope="module")
def signature(tmp_path_factory):
    (path := tmp_path_factory.mktemp("scene") / "kinds.py").write_text(KINDS)
    return Signature(path)


@pytest.fixture(autouse=True)
def in_a_folder_with_no_runner(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("subprocess.Popen", lambda *_, **__: pytest.fail("it started a process"))
    Path("kinds.py").write_text(KINDS)


def rows_in(text, signature):
    Path("runs.csv").write_bytes(text.encode())
    return read_rows(Path("runs.csv"), signature)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("2, 5,10", ["2", "5", "10"]),
        ("(0,0,-1), [1,[2,3]]", ["(0,0,-1)", "[1,[2,3]]"]),
        ("'a,b',it's,\"\",smile :(,c", ["a,b", "it's", "", "smile :(", "c"]),
    ],
)
def test_a_sweep_is_parted_at_commas_outside_brackets_and_quotes(text, values):
    assert values_in(text, "") == values


def test_rows_and_sweeps_multiply_and_a_value_is_the_same_however_it_is_spelt(signature):
    typed = cases_of(signature, [{}], {"wind": np.arange(2), "at": [(1, 2), (3, 4)]}, {"points": 4.0})
    spelt = cases_of(signature, [{"points": 4}], {"wind": ["0.0", "1e0"], "at": ["(1,2)", "3, 4"]}, {})
    assert typed == spelt
    assert [(case.values["wind"], case.values["at"][0]) for case in typed] == [(0, 1), (0, 3), (1, 1), (1, 3)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--sweep wind", "NAME=A,B,C"),
        ("--sweep wnd=1,2", "Did you mean 'wind'"),
        ("--sweep wind=1,calm", "wind needs a number, not 'calm'"),
        ("--sweep wind=1,,2", "empty value"),
        ("--sweep wind=1,1.0", "wind=1 is asked for twice"),
        ("--sweep wind=1 --sweep wind=2", "names 'wind' twice"),
        ("--sweep wind=1 --set wind=2", "given in two ways"),
        ("--sweep at=1,2", "each in its brackets"),
        ("--sweep at=(1,2", "never closed"),
        ("--sweep substeps=1,2", "Use solver.substeps"),
        ("--sweep solver.substep=1,2", "Did you mean 'solver.substeps'"),
        ("--set solver.sleeping=maybe", "needs true or false"),
        ("--table absent.csv", "Cannot read 'absent.csv'"),
        ("--workers 0", "1 or more"),
        ("--workers 2 --scheduler tcp://127.0.0.1:1", "Drop one"),
        ("--time-limit 0", "greater than 0"),
        ("-o .", "holds files that are not a batch's"),
        ("-o kinds.py", "Cannot write to 'kinds.py'"),
    ],
)
def test_bad_input_is_refused_in_one_line_and_nothing_is_written(line, message, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["taichi-phys", "batch", "kinds.py", *line.split()])
    with pytest.raises(SystemExit) as ending:
        main()
    assert ending.value.code == 2
    assert re.fullmatch(f"error: .*{re.escape(message)}.*\n", capsys.readouterr().err)
    assert [path.name for path in Path().iterdir()] == ["kinds.py"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sweep": {"label": "abc"}}, "needs a list of values"),
        ({"sweep": {"wind": []}}, "needs a list of values"),
        ({"sweep": [1, 2]}, "must be a dict"),
        ({"sweep": {"wind": range(400), "points": range(400)}}, "160,000 runs"),
        ({"parameters": {"extra": object()}}, "make the object in build"),
        ({"table": [1, 2]}, "list of dicts"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(tp.SceneError, match=message):
        tp.run_batch("kinds.py", "out", **options)


def test_a_scheduler_without_dask_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "taichi_phys.studies.batch.cluster", raising=False)
    with pytest.raises(tp.SceneError, match=r"taichi-phys\[cluster\]"):
        tp.run_batch("kinds.py", "out", scheduler="tcp://127.0.0.1:1")


@pytest.mark.parametrize(
    "text",
    [
        'wind,label,at,extra,solver.substeps\n2.5,"007, x","(1, 2)",false,4\n',
        "\ufeffRuns\r\n\r\nWind;LABEL;At;Extra;Solver substeps;\r\n2,5;007, x;(1, 2);FALSE;4;\r\n;;;;;\r\n",
        "# calm\nsolver.substeps\textra\tat\tlabel\twind\n4\tFalse\t1, 2\t007, x\t 2.5e0\n",
        '```csv\nlabel,wind,at,extra,solver.substeps\n"007, x",2.5,"(1, 2)",false,4.0\n```\n',
    ],
)
def test_a_table_is_read_as_spreadsheets_save_it(text, signature):
    expected = {"wind": 2.5, "label": "007, x", "at": (1, 2), "extra": False, "solver.substeps": 4}
    assert (rows := rows_in(text, signature)) == [expected]
    assert type(rows[0]["solver.substeps"]) is int


def test_an_empty_cell_takes_its_default_with_a_warning(signature):
    with pytest.warns(tp.SceneWarning, match="runs.csv:3: empty cells"):
        assert rows_in("wind,points\n1,2\n,3\n", signature) == [{"wind": 1, "points": 2}, {"points": 3}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2.5\n3,4\n", ":1: it has no header"),
        ("wind,pionts\n1,2\n", ":1: .*Did you mean 'points'"),
        ("wind,Wind\n1,2\n", ":1: it has 2 columns for wind"),
        (",wind\n0,2\n", ":1: column 1 has no name"),
        ("wind,points\n1,2\n2 m/s,3\n", ":3: wind needs a number"),
        ("wind,points\n2,5,8\n", ":2: it has 3 cells"),
        ("wind\n2,5\n", ":2: .*one number or two"),
        ("wind;extra\n1;2,5\n", r":2: .*Write 2.5 or \(2,5\)"),
        ('wind,points\n"1,500",2\n', ":2: .*decimals or thousands"),
        ("wind;points\n1;1.000\n", ":2: .*for thousands"),
        ("wind;solver.substeps\n1;1.000\n", ":2: .*for thousands"),
        ("wind\n1\n#DIV/0!\n", ":3: wind is #DIV/0!, a spreadsheet's error"),
        ("wind,label\n1,#N/A\n", ":2: label is #N/A"),
        ("wind;points\n1,5;2\n2.5;2\n", ":2: .*one decimal mark"),
        ("label\nred\n#00ff00\n", ":3: '#00ff00' may be a comment"),
    ],
)
def test_a_table_that_could_be_misread_is_refused_with_its_line(text, message, signature):
    with pytest.raises(tp.SceneError, match=message):
        rows_in(text, signature)


class Reader(html.parser.HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.text += data


@given(text=st.sampled_from(ODD_TEXTS) | st.text("=+-@'\"<>&./\\\t\r\n a1", min_size=1))
@example(text=MARKUP)
@example(text="../../outside")
@example(text="-2+3")
def test_a_value_stays_text_in_its_name_the_table_and_the_page(signature, text):
    def runs_with(text):
        cases = cases_of(signature, [{}], {"label": [text, "other"]}, {})
        facts = {"metrics": {text: text}, "warnings": [text], "video": Path("video.mp4")}
        return [Run(*cases[0], "ok", **facts), Run(*cases[1], "failed", text)]

    runs = runs_with(text)
    assert re.fullmatch(r"\w[\w.-]{0,100}", runs[0].name, re.ASCII) and ".." not in runs[0].name
    rows = list(csv.reader(io.StringIO(results_table(runs).decode(), newline="")))
    assert rows[1][3].removeprefix("'") == text
    for cell in (cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))):
        float(cell)
    page, tame = (Reader(results_page(each, OPTIONS, runs_with(each))) for each in (text, "tame"))
    assert page.tags == tame.tags
    assert text in page.text


def test_a_name_that_is_taken_gets_a_prefix():
    table = results_table([Run("a", {"status": -1.5, "x": True}, "ok", metrics={"x": 2})]).decode()
    assert table.startswith("version,run,status,parameter.status,x,metric.x,")
    assert "\n1,a,ok,-1.5,true,2," in table


def test_a_stored_batch_of_version_1_is_kept_and_gives_the_same_table():
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    for record in Path().rglob("run.json"):  # another release's runs would be done again
        record.write_text(record.read_text().replace('"0.1.0"', f'"{tp.__version__}"'))
    Path("out/results.csv").unlink()
    runs = tp.run_batch("fall.py", "out", sweep={"height": [1, 2.5]}, parameters={"label": "=1+1"}, **QUICK)
    assert [run.metrics["z"] for run in runs] == pytest.approx([0.951, 2.451], abs=0.01)
    assert results("out") == results(STORED / "out")


def test_a_run_is_kept_only_while_all_that_it_depends_on_stands():
    case = Case("a", {})
    Path("frames").mkdir()
    Path("frames/1.obj").write_text("1")

    def is_kept_after(change, options=OPTIONS, reason=""):
        trace = Trace(
            {name: assets.digest_of(name) for name in ("kinds.py", "frames/1.obj")}, listed={"frames"}
        )
        with Folder(Path("out"), "kinds.py", OPTIONS) as folder:
            folder.store(case, Outcome(reason, video=b"video", trace=trace))
        change()
        with Folder(Path("out"), "kinds.py", options) as folder:
            return folder.finished(case) is not None

    record = Path("out/runs/a/run.json")
    assert is_kept_after(Path("frames/notes.txt").touch)
    assert not is_kept_after(Path("frames/0.obj").touch)
    assert not is_kept_after(lambda: Path("frames/1.obj").write_text("22"))
    assert not is_kept_after(lambda: Path("kinds.py").write_text(KINDS + "\n"))
    assert not is_kept_after(lambda: Path("out/runs/a/video.mp4").write_bytes(b"vid"))
    assert not is_kept_after(lambda: record.write_text("{"))
    assert not is_kept_after(lambda: None, OPTIONS._replace(seconds=2))
    assert not is_kept_after(lambda: None, reason="It diverged.")
    with pytest.raises(tp.SceneError, match="later release"):
        is_kept_after(lambda: record.write_text('{"version": 2}'))


@pytest.mark.parametrize("video", [bytes(200), b"new"], ids=["at the video", "at the record"])
def test_a_full_disk_spares_a_runs_earlier_result(video):
    with Folder(Path("out"), "kinds.py", OPTIONS) as folder:
        folder.store(case := Case("a", {}), Outcome(video=b"old", log="old"))
        before = stored_runs("out")
        with full_disk(100), pytest.raises(tp.SimulationError, match=r"Cannot write.*free space"):
            folder.store(case, Outcome(video=video))
        assert stored_runs("out") == before
        assert folder.finished(case)


@given(st.integers(1, 70), st.integers(1, 70))
def test_shares_of_the_cores_are_even_and_cover_them_all(count, among):
    shares = [cores.share(tuple(range(count)), rank, among) for rank in range(among)]
    assert {core for share in shares for core in share} == set(range(count))
    assert sum(map(len, shares)) == max(count, among)
    assert np.ptp([len(share) for share in shares]) <= 1


def test_a_job_that_keeps_losing_its_worker_fails_and_the_rest_go_on():
    fates = {"lucky": [WorkerLost("once"), Outcome()], "cursed": [WorkerLost("it died")] * 3}

    class Pool:
        def workers(self):
            return ["only"]

        def submit(self, worker, job):
            future, fate = Future(), fates[job.name].pop(0)
            (future.set_result if isinstance(fate, Outcome) else future.set_exception)(fate)
            return future

    jobs = deque(Job(name, "run", "", {}, OPTIONS, None, None) for name in ("cursed", "lucky"))
    reasons = [outcome.reason for _, outcome in outcomes(Pool(), jobs)]
    assert reasons == ["It lost its worker 3 times. The last time, it died.", ""]
