"""The brush: its strokes are ordinary masks, and its model is the one that training on them gives."""

import json
import os
import subprocess
import sys
import time

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect
from sklearn.base import clone
from test_labels import CLASSES, MASKS, NEW_PHOTOS, PHOTOS, TAGS, squares, tags_of, worst_iou, write
from test_python import QUICK

from wrbmlib import InputError, Segmenter
from wrbmlib.datasets.strokes import corrections
from wrbmlib.files.drawn import Drawn
from wrbmlib.files.masks import read_mask
from wrbmlib.review.loop import Review
from wrbmlib.review.strokes import Stroke


@pytest.fixture
def model(backbone):
    return Segmenter(backbone=backbone, options=QUICK["default"])


def correct(review, masks):
    for label, _, points in corrections(masks[int(review.offer())], review.mask(), 3):
        review.draw(Stroke(label, 3, points))
    review.train()


def test_the_model_is_the_one_that_fit_gives_on_the_saved_strokes(model, tmp_path):
    photos, masks = squares(12, [(1, 3), (2, 0), (0, 0), (1, 3)])  # The tags cannot tell blue from red.
    review = Review(model, photos, tags := tags_of(masks), tmp_path / "strokes")
    for row in (0, 3, 4):
        review.open(str(row))
        for label, _, points in corrections(masks[row], np.full_like(masks[row], 255), 3):
            review.draw(Stroke(label, 7, points))
        review.train()
    assert review.offer() not in ("0", "3", "4") and worst_iou(model) > 0.8
    again = clone(model).fit(photos, tags, masks=tmp_path / "strokes")
    np.testing.assert_equal(model.preset_.get_state(), again.preset_.get_state())


def test_erased_strokes_leave_no_trace(model, tmp_path):
    review, wanted = Review(model, PHOTOS, TAGS, tmp_path / "strokes"), model.preset_.get_state()
    review.open("3")
    review.draw(Stroke(3, 9, [(10, 10), (70, 70)]))
    review.train()
    review.draw(Stroke(255, 20, [(10, 10), (70, 70)]))
    review.train()
    np.testing.assert_equal(model.preset_.get_state(), wanted)
    review.undo()
    assert set(read_mask(tmp_path / "strokes/3.png").flat) == {3, 255}


def test_strokes_alone_and_a_later_review_that_goes_on(model, tmp_path):
    review = Review(model, PHOTOS, None, tmp_path / "strokes", CLASSES[1:])
    assert review.problem and review.classes == CLASSES
    for _ in range(5):
        correct(review, MASKS)
    assert not review.problem and len(model.classes_) > 2
    later = Review(clone(model), PHOTOS, None, tmp_path / "strokes", ["Mould"])
    assert later.classes == [*CLASSES, "mould"] and later.offer() not in review.folder.files()
    assert np.array_equal(later.model.predict(NEW_PHOTOS), model.predict(NEW_PHOTOS))
    later.open(name := min(review.folder.files()))
    assert np.array_equal(later.strokes, read_mask(tmp_path / f"strokes/{name}.png"))


def test_broad_strokes_of_background_are_no_object_in_white_and_other_masks_are_left_alone(model, tmp_path):
    photos, masks = squares(6, [(3, 0), (3, 0), (0, 0)])
    folder = write(tmp_path / "masks", np.uint8(255 * (masks[:1] > 0)), two := ["background", "red"])
    review = Review(model, photos, tags_of(masks), folder)
    with pytest.raises(InputError, match="another tool"):
        review.open("0")
    review.open("2")
    review.draw(Stroke(0, 40, [(0, 0), (80, 80)]))
    drawn = Drawn(folder, list("012345"), two)
    assert np.array_equal(drawn[0], masks[0] > 0) and np.array_equal(drawn[2], review.strokes)
    with pytest.raises(InputError, match="give the brush a new folder"):
        Review(model, photos, tags_of(masks), write(tmp_path / "photos", photos))


def test_a_new_class_alone_keeps_the_tags_and_two_brushes_keep_each_others_strokes(model, tmp_path):
    first, second = (Review(clone(model), PHOTOS, TAGS, tmp_path / "strokes", "rust") for _ in range(2))
    assert first.offer() == second.offer()
    first.draw(Stroke(4, 5, [(10, 10)]))
    second.draw(Stroke(0, 5, [(40, 40)]))
    first.undo()
    first.train()
    assert set(first.strokes.flat) == {0, 4, 255} and first.model.classes_ == [*CLASSES, "rust"]


@pytest.fixture
def lab(tmp_path):
    """The address of a JupyterLab that serves ``tmp_path`` on loopback."""
    names = (
        "JUPYTER_RUNTIME_DIR",
        "JUPYTER_CONFIG_DIR",
        "JUPYTERLAB_WORKSPACES_DIR",
        "JUPYTERLAB_SETTINGS_DIR",
    )
    environment = os.environ | dict.fromkeys(names, str(tmp_path / ".lab")) | {"JUPYTER_PREFER_ENV_PATH": "1"}
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--LabApp.extension_manager=readonly",
    ]
    options += ["--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    server = subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=tmp_path, env=environment)
    try:
        while not list(tmp_path.glob(".lab/jpserver-*.html")):
            assert server.poll() is None
            time.sleep(0.2)
        info = json.loads(next(tmp_path.glob(".lab/jpserver-*.json")).read_text())
        yield f"{info['url']}lab/tree/brush.ipynb?token={info['token']}"
    finally:
        server.terminate()
        server.wait()


def test_the_brush_in_jupyterlab(page, lab, backbone, tmp_path):
    write(tmp_path / "photos", PHOTOS)
    tags = {f"{k}.png": own for k, own in enumerate(TAGS)}
    code = f"""from wrbmlib import Segmenter
model = Segmenter(backbone={backbone!r}, options={QUICK["default"]})
model.review("photos", {tags}, masks="strokes", classes=["<b>new</b>"])"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python", "language": "python"}
    nbformat.write(notebook, tmp_path / "brush.ipynb")
    expect.set_options(timeout=60_000)
    page.goto(lab)
    expect(page.get_by_text("| Idle")).to_be_visible()
    page.locator(".jp-Notebook .cm-content").first.click()
    page.keyboard.press("Control+Enter")
    brush = page.locator(".wrbm")
    status, name, sheet = (brush.locator(part) for part in ("output", ".name", ".sheet"))
    expect(name).not_to_have_value("")
    file = tmp_path / "strokes" / name.input_value()

    def click(button):
        brush.get_by_role("button", name=button, exact=True).click()

    def changing(layer, action):
        before = brush.locator(f"img.{layer}").get_attribute("src")
        action()
        expect(brush.locator(f"img.{layer}")).not_to_have_attribute("src", before)

    def drag(*pixels):
        brush.locator(".window").scroll_into_view_if_needed()
        box = sheet.bounding_box()
        for step, (x, y) in enumerate(pixels):
            page.mouse.move(
                box["x"] + (x + 0.5) / 84 * box["width"], box["y"] + (y + 0.5) / 84 * box["height"]
            )
            if not step:
                page.mouse.down()
        page.mouse.up()

    click("<b>new</b>")
    changing("strokes", lambda: drag((10, 20), (70, 20)))
    first = read_mask(file)
    assert (first[20, 10:71] == 4).all() and (first[24:] == 255).all()
    assert (tmp_path / "strokes/classes.txt").read_text().splitlines() == [*CLASSES, "<b>new</b>"]

    width = sheet.bounding_box()["width"]
    click("Zoom in")
    assert sheet.bounding_box()["width"] == pytest.approx(1.5 * width, abs=1)
    click("red")
    changing("strokes", lambda: drag((30, 50)))
    assert np.argwhere(read_mask(file) == 3).mean(0).tolist() == [50, 30]
    changing("strokes", lambda: click("Undo"))
    assert np.array_equal(read_mask(file), first)
    click("Eraser")
    changing("strokes", lambda: drag((40, 17), (40, 25)))
    assert read_mask(file)[20, 40] == 255 and read_mask(file)[20, 50] == 4

    click("Train")
    expect(status).to_contain_text("Trained in")
    if picture := os.environ.get("BRUSH_PICTURE"):
        page.screenshot(path=picture)
    changing("mask", lambda: click("Next photo"))
    expect(name).not_to_have_value(file.name)
    name.fill("nothing")
    name.press("Enter")
    expect(status).to_have_text("nothing: no such photo")
