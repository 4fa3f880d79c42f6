"""A batch's page, in Chromium."""

import shutil

import pytest
from batches import (
    ODD_TEXTS,
    QUICK,
    wait_for,
    write_project,
)

import taichi_phys as tp

pytestmark = pytest.mark.batch

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
VIDEOS = "[...document.querySelectorAll('video')]"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project := write_project(tmp_path_factory.mktemp("project")))
        patch.setenv("DIARY", str(project / "diary"))
        rows = [{"label": text, "speed": 10 - 2 * index} for index, text in enumerate(ODD_TEXTS)]
        rows.append({"label": "broken", "speed": 1, "mesh": "meshes/sheet.obj", "fate": "raise"})
        tp.run_batch("scenes/throw.py", "out", table=rows, workers=1, **QUICK | {"seconds": 1})
    return project / "out"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    assert shutil.which("chromium"), "these tests need chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


@pytest.fixture
def page(browser, folder):
    page, faults, requests = browser.new_page(viewport={"width": 1400, "height": 1400}), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((folder / "index.html").as_uri())
    yield page
    page.close()
    assert not faults
    assert all(address.startswith((folder.as_uri(), "data:")) for address in requests)


def until(page, condition):
    wait_for(lambda: page.evaluate(f"{VIDEOS}.every(video => {condition})"), 30)


def test_the_videos_load_play_side_by_side_and_follow_one_slider(page):
    until(page, "video.videoWidth == 64 && video.duration == 1 && video.played.length && !video.error")
    boxes = [video.bounding_box() for video in page.locator("video").all()]
    assert len(boxes) == len(ODD_TEXTS)
    assert boxes[0]["y"] == boxes[1]["y"] and boxes[0]["x"] + boxes[0]["width"] < boxes[1]["x"]
    page.get_by_label("Time").fill("0.5")
    until(page, "video.paused && video.currentTime == 0.5")
    page.get_by_role("button", name="Play").click()
    until(page, "video.currentTime > 0.6")
    until(page, "video.currentTime < 0.4")  # they have started again together


def test_values_are_shown_as_text_and_a_failure_with_its_reason(page):
    assert page.locator("h2 span:first-child bdi").all_text_contents() == [*ODD_TEXTS, "broken"]
    assert page.evaluate("[window.ran, document.images.length, document.scripts.length]") == [None, 0, 1]
    assert "KeyError: 'no such thing'" in page.locator(".failed").inner_text()


def test_runs_sort_by_number(page):
    page.get_by_label("Sort by").select_option(label="speed")
    assert page.locator("h2 span:nth-child(2) bdi").all_text_contents() == [
        "0",
        "1",
        "2",
        "4",
        "6",
        "8",
        "10",
    ]
