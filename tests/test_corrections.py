"""Masks that were edited in a result folder: a rerun keeps them, and training learns from them."""

import csv
import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

from wrbmlib import InputError
from wrbmlib.evaluation import evaluate
from wrbmlib.files.drawn import Drawn
from wrbmlib.files.masks import palette, read_mask, write_mask
from wrbmlib.files.outputs import Labelled
from wrbmlib.files.results import Run, write_results

CLASSES = ["background", "crack", "rust"]
NAMES = ["a.png", "b.png"]
EDITED = np.zeros((20, 30), np.uint8)
EDITED[:10, :6] = EDITED[12:, 15:] = 2
EDITED[0, -1] = 1


@pytest.fixture
def photos(tmp_path):
    for k, name in enumerate(NAMES):
        Image.new("RGB", (30, 20), (k, 0, 0)).save(tmp_path / name)
    return [tmp_path / name for name in NAMES]


@pytest.fixture
def segment(photos, tmp_path):
    def run(classes=CLASSES, model="one", some=photos):
        run = Run(
            model, classes, "tags unknown", lambda photo, _: Labelled(np.ones((20, 30), np.uint8), 0.25)
        )
        tasks = [(np.array(Image.open(path)), None) for path in some]
        write_results(tmp_path / "out", run, {path.name: path for path in some}, tasks, ["coco"])
        with (tmp_path / "out/photos.csv").open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    run()
    return run


def in_colour():
    return Image.fromarray(palette(CLASSES)[EDITED])


EDITORS = {
    "palette": lambda path: write_mask(path, EDITED, CLASSES),
    "indices": lambda path: Image.fromarray(EDITED).save(path),
    "indices as RGB": lambda path: Image.fromarray(EDITED).convert("RGB").save(path),
    "RGB": lambda path: in_colour().save(path),
    "RGBA": lambda path: in_colour().convert("RGBA").save(path),
    "another palette": lambda path: in_colour().quantize(3).save(path),
}


@pytest.mark.parametrize("editor", EDITORS)
def test_an_edited_mask_is_kept_measured_exported_and_learnt_from(segment, photos, tmp_path, editor):
    EDITORS[editor](path := tmp_path / "out/masks/a.png")
    content = path.read_bytes()
    for model, some in (("one", photos[1:]), ("two", photos), ("three", photos)):
        other, row = segment(model=model, some=some)
        assert path.read_bytes() == content and (other["doubt"], other["note"]) == ("0.25", "")
        assert [row[key] for key in ("image", "doubt", "area_rust", "pieces_rust", "note")] == [
            *("a.png", "0", "0.3", "2", "corrected")
        ]
        annotations = json.loads((tmp_path / "out/coco.json").read_text())["annotations"]
        assert [own["area"] for own in annotations] == [1, 60, 120, 600]
        for folder in ("out", "out/masks"):
            drawn = Drawn(tmp_path / folder, NAMES, CLASSES)
            assert list(drawn.shown(photos)) == [0] and np.array_equal(drawn.numbered(CLASSES, 0), EDITED)
    assert evaluate(tmp_path / "out", tmp_path / "out").edited == 1
    path.unlink()
    assert {row["note"] for row in segment()} == {""}


def test_it_is_renumbered_for_a_model_with_other_classes_or_the_run_is_refused(segment, tmp_path):
    write_mask(path := tmp_path / "out/masks/a.png", EDITED, CLASSES)
    with pytest.raises(InputError, match="a.png: has the class 'crack', which this model lacks"):
        segment(["background", "rust"], "two")
    assert np.array_equal(read_mask(path), EDITED)
    for _ in range(2):
        segment(more := ["background", "a hole", *CLASSES[1:]], "two")
        assert np.array_equal(np.take(more, read_mask(path)), np.take(CLASSES, EDITED))


def test_a_soft_edge_is_unlabelled_and_a_wrong_colour_is_named(segment, tmp_path):
    pen = ImageDraw.Draw(picture := in_colour())
    pen.line((6, 0, 6, 9), (90, 90, 9))
    picture.save(path := tmp_path / "out/masks/a.png")
    wanted = EDITED.copy()
    wanted[:10, 6] = 255
    assert np.array_equal(Drawn(tmp_path / "out", NAMES, CLASSES)[0], wanted)
    pen.rectangle((8, 2, 16, 9), (90, 90, 9))
    picture.save(path)
    with pytest.raises(InputError, match="a.png: holds the colour 90,90,9"):
        segment()


def test_it_never_serves_another_photo_of_the_same_name(segment, photos, tmp_path):
    write_mask(tmp_path / "out/masks/a.png", EDITED, CLASSES)
    (tmp_path / "new").mkdir()
    Image.new("RGB", (30, 20), "white").save(namesake := tmp_path / "new/a.png")
    drawn = Drawn(tmp_path / "out", ["a.png"], CLASSES)
    assert not drawn.shown([namesake]) and "another photo" in drawn.problems[0]
    namesake.replace(photos[0])
    with pytest.raises(InputError, match="its photo has changed"):
        segment()


def test_a_mask_of_another_size_stops_the_run(segment, tmp_path):
    write_mask(path := tmp_path / "out/masks/a.png", EDITED[1:], CLASSES)
    with pytest.raises(InputError, match="no longer has its photo's size"):
        segment()
    assert np.array_equal(read_mask(path), EDITED[1:])


def test_a_palette_with_a_colour_that_is_only_near_ours_is_refused(segment, tmp_path):
    picture = Image.fromarray(np.uint8(EDITED == 2))
    picture.putpalette([0, 0, 0, *(palette(CLASSES)[2] - 2)])
    picture.save(tmp_path / "out/masks/a.png")
    with pytest.raises(InputError, match="a.png: holds the colour"):
        segment()


@pytest.mark.parametrize("mode", ["1", "L", "RGB", "P"])
def test_white_is_the_object_if_there_is_only_one(segment, tmp_path, mode):
    segment(two := ["background", "foreground"], "two")
    Image.fromarray(EDITED == 2).convert("RGB").convert(mode).save(tmp_path / "out/masks/a.png")
    assert segment(two, "two")[1]["area_foreground"] == "0.3"


def test_a_class_that_was_added_to_the_list_and_painted_is_kept(segment, tmp_path):
    (tmp_path / "out/classes.txt").write_text("\n".join([*CLASSES, "a hole"]))
    write_mask(tmp_path / "out/masks/a.png", np.uint8(3 * (EDITED == 2)), CLASSES)
    assert segment(["background", "a hole", *CLASSES[1:]], "two")[1]["area_a hole"] == "0.3"
