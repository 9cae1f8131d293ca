"""Each export, read back by its format's own reader, gives the mask and one annotation for each piece."""

import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools.coco import COCO
from ruamel.yaml import YAML
from skimage.measure import label

from wrbmlib import InputError
from wrbmlib.files.cvat import open_masks
from wrbmlib.files.drawn import Drawn
from wrbmlib.files.outputs import Labelled
from wrbmlib.files.results import Run, write_results

CLASSES = ["background", "<rüst> & 'it'", "no: 1"]
MASKS = arrays(
    np.uint8, st.tuples(st.integers(1, 12), st.integers(1, 12)), elements=st.integers(0, 2), fill=st.nothing()
)


def export(folder, mask, name, classes=CLASSES):
    run = Run("model", classes, "tags unknown", lambda photo, _: Labelled(mask, 0.0))
    write_results(folder, run, {"a b.jpg": None}, [(np.zeros((*mask.shape, 3), np.uint8), None)], [name])
    return folder


def rings():
    """A piece with two holes, one of which holds an island with a hole of its own."""
    mask = np.zeros((30, 50), np.uint8)
    mask[2:28, 2:48] = 1
    mask[5:25, 5:25] = mask[10:20, 30:40] = 0
    mask[8:22, 8:22] = 1
    mask[12:16, 12:16] = 2
    return mask


def assert_gives(mask, pieces, classes=CLASSES):
    """``pieces`` has a class name and a boolean mask for each annotation."""
    true = label(mask + (classes[0] != "background"), connectivity=2)
    wanted = [(classes[mask[true == k][0]], (true == k).tobytes()) for k in range(1, true.max() + 1)]
    assert sorted((name, np.ascontiguousarray(own, bool).tobytes()) for name, own in pieces) == sorted(wanted)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("classes", [CLASSES, ["a", "b", "c"]])
@given(MASKS | st.builds(rings))
def test_coco(tmp_path_factory, classes, mask):
    coco = COCO(export(tmp_path_factory.mktemp("out"), mask, "coco", classes) / "coco.json")
    assert coco.imgs[1] == {"id": 1, "file_name": "a b.jpg", "height": len(mask), "width": mask.shape[1]}
    pieces = [(coco.cats[own["category_id"]]["name"], coco.annToMask(own)) for own in coco.anns.values()]
    assert_gives(mask, pieces, classes)
    for annotation, (_, pixels) in zip(coco.anns.values(), pieces, strict=True):
        y, x = np.nonzero(pixels)
        assert annotation["bbox"] == [x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1]
        assert annotation["area"] == len(x)


@given(MASKS | st.builds(rings))
def test_yolo(tmp_path_factory, mask):
    folder = export(tmp_path_factory.mktemp("out"), mask, "yolo") / "yolo"
    names, pieces = YAML(typ="safe").load(folder / "data.yaml")["names"], []
    for number, *values in map(str.split, (folder / "labels/a b.txt").read_text().splitlines()):
        corners = np.int32(np.float32(values).reshape(-1, 2) * mask.shape[::-1])
        pieces.append((names[int(number)], cv2.fillPoly(np.zeros_like(mask), [corners], 1)))
        assert len(corners) >= 3
    assert_gives(mask, pieces)
    assert cv2.imread(str(folder / "images/a b.jpg")).shape[:2] == mask.shape


@given(MASKS | st.builds(rings))
def test_our_cvat_file_comes_back_as_it_went(tmp_path_factory, mask):
    drawn = Drawn(export(tmp_path_factory.mktemp("out"), mask, "cvat") / "cvat", ["a b.tif"], CLASSES)
    assert np.array_equal(drawn.numbered(CLASSES, 0), mask)


CVAT = """<?xml version="1.0" encoding="utf-8"?>
<annotations><version>1.1</version>
  <image id="0" name="a.jpg" width="8" height="6">
    <mask label="Crack" occluded="0" rle="1, 2, 1, 2" left="4" top="1" width="3" height="2" z_order="1"/>
    <polygon label="rust" source="manual" occluded="0" points="2.5,0.5;7.5,0.5;7.5,3.5;2.5,3.5" z_order="0"/>
    <tag label="checked" source="manual"/>
  </image>
</annotations>"""


@pytest.mark.parametrize("background", [True, False])
def test_masks_and_polygons_from_cvat(tmp_path, background):
    (tmp_path / "annotations.xml").write_text(CVAT)
    masks = open_masks(tmp_path, ["a.jpg", "b.jpg"], background)
    wanted = np.full((6, 8), 0 if background else 255)
    wanted[:4, 2:] = 2
    wanted[1:3, 5:7] = 1
    assert list(masks.classes.names.values()) == ["background", "crack", "rust"]
    assert list(masks.files) == ["a.jpg"] and np.array_equal(masks.values(masks.files["a.jpg"]), wanted)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</annotations>", "", "not whole XML"),
        ("<polygon", "<box", "kind 'box'"),
        ('rle="1,', 'rle="99999999999,', "damaged"),
        ('width="8"', 'width="800000000"', "megapixels"),
        ("image", "track", "list each photo once"),
    ],
)
def test_cvat_files_that_cannot_be_used(tmp_path, old, new, message):
    (tmp_path / "annotations.xml").write_text(CVAT.replace(old, new))
    with pytest.raises(InputError, match=message):
        Drawn(tmp_path, ["a.jpg"], CLASSES)[0]


def test_a_folder_keeps_its_exports_current_unless_they_were_edited(tmp_path, caplog):
    export(tmp_path, rings(), "coco")
    export(tmp_path, rings() * 0, "cvat")
    assert json.loads((tmp_path / "coco.json").read_text())["annotations"] == []
    (tmp_path / "coco.json").write_text("mine")
    for _ in range(2):
        export(tmp_path, rings(), "cvat")
    with pytest.raises(InputError, match="(?s)edited.*coco.json"):
        export(tmp_path, rings(), "coco")
    assert (tmp_path / "coco.json").read_text() == "mine" and "coco.json was edited" in caplog.text


def test_edits_to_yolos_list_stay_while_the_classes_do(tmp_path):
    (export(tmp_path, rings(), "yolo") / "yolo/data.yaml").write_text("mine")
    assert (export(tmp_path, rings(), "yolo") / "yolo/data.yaml").read_text() == "mine"
    with pytest.raises(InputError, match="(?s)edited.*data.yaml"):
        export(tmp_path, rings(), "yolo", ["a", "b", "c"])
