"""From a user's folder to masks and scores, through the command line and Python."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from safetensors.numpy import save_file
from sklearn.base import clone

from wrbmlib import InputError, Segmenter
from wrbmlib.cli import main
from wrbmlib.datasets.scenes import scenes
from wrbmlib.files.masks import read_mask
from wrbmlib.files.photos import read_photo
from wrbmlib.wrbm.words import BagOfWords

QUICK = {"features": {"sift_words": 8, "colour_words": 16, "superpixels": 30}, "model": {"min_updates": 30}}


def wrbm(*args):
    return main(list(map(str, args)))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module", params=["paper", "default"])
def model(request, collection, backbone, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    options = ["--preset", request.param, "--backbone", backbone]
    assert (
        wrbm("train", collection / "photos", "--tags", collection / "tags.csv", "--out", path, *options) == 0
    )
    return path


@pytest.fixture(scope="module")
def quick(collection):
    return Segmenter("paper", options=QUICK).fit(collection / "photos", collection / "tags.csv")


@pytest.fixture
def few(collection, tmp_path):
    (tmp_path / "few").mkdir()
    for name in ("0000.png", "0001.png", "0002.png"):
        shutil.copy(collection / "photos" / name, tmp_path / "few")
    return tmp_path / "few"


def test_train_segment_evaluate(model, collection, tmp_path, capsys):
    assert (
        wrbm("segment", model, collection / "photos", "--out", tmp_path, "--tags", collection / "tags.csv")
        == 0
    )
    assert (tmp_path / "classes.txt").read_text().split() == [
        "background",
        "balloon",
        "house",
        "tent",
        "tree",
    ]
    capsys.readouterr()
    assert wrbm("evaluate", tmp_path, collection / "masks", "--json") == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["protocol"], result["scored"]) == ("tags known", 60)
    assert (
        result["scores"]["masks"]["mean IoU"] > 50 > result["scores"]["largest class everywhere"]["mean IoU"]
    )
    for name in ("0000.png", "0007.png", "0013.png"):
        assert set(read_mask(tmp_path / "masks" / name).flat) <= {
            0,
            *read_mask(collection / "masks" / name).flat,
        }
    assert len(pd.read_csv(model.with_suffix(".tag-report.csv"))) == 60 * 4


def test_photos_of_any_shape_get_masks_of_their_upright_size(model, collection, tmp_path):
    photo, exif = Image.open(collection / "photos/0001.png"), Image.Exif()
    exif[0x0112] = 6
    (folder := tmp_path / "photos/été").mkdir(parents=True)
    photo.save(folder / "upright.png")
    photo.rotate(90, expand=True).save(folder / "turned.PNG", exif=exif)
    sizes = {"dot": (1, 1), "strip": (900, 2), "pole": (3, 700)}
    for name, size in sizes.items():
        photo.resize(size).save(folder / f"{name}.JPG")
    (folder / "._dot.JPG").write_text("stray")
    assert wrbm("segment", model, folder.parent, "--out", tmp_path / "out", "--cutouts") == 0
    masks = {path.stem: Image.open(path) for path in (tmp_path / "out/masks/été").iterdir()}
    assert {name: mask.size for name, mask in masks.items()} == sizes | dict.fromkeys(
        ["upright", "turned"], photo.size
    )
    assert np.array_equal(masks["turned"], masks["upright"])
    cutout, kept = (
        np.array(Image.open(tmp_path / "out/cutouts/été/upright.png")),
        np.array(masks["upright"]) > 0,
    )
    assert np.array_equal(cutout[kept, :3], np.array(photo)[kept])
    assert np.array_equal(cutout[..., 3] > 127, kept)


def test_a_saved_model_predicts_as_before_and_python_agrees_with_the_command(model, collection):
    loaded = Segmenter.load(model)
    fresh = clone(loaded).set_params(
        backbone=getattr(loaded.preset_.features, "backbone", loaded).get_params().get("name")
    )
    fresh.fit(collection / "photos", collection / "tags.csv")
    photo = read_photo(collection / "photos/0001.png")
    assert np.array_equal(fresh.predict(photo), loaded.predict([photo])[0])


def test_arrays_without_a_background_and_a_planted_false_tag(caplog):
    data = scenes(70, 5, height=48)
    tags = [list(np.compress(own, data.classes)) for own in data.train.tags]
    tags[3] += [next(name for name in ("sea", "sand") if name not in tags[3])]
    tags[0] = []
    model = Segmenter("paper", background=False, options=QUICK).fit(np.stack(data.train.photos), tags)
    assert "Skipped 1 photos that have no tags" in caplog.text
    assert model.classes_ == sorted(data.classes)
    wrong = model.tag_report_.query("problem == 'wrong'")
    assert ["3", tags[3][-1]] in wrong[["image", "tag"]].head(10).to_numpy().tolist()
    photo = data.test.photos[0]
    assert np.array_equal(model.predict([photo], [""])[0], model.predict(photo))
    assert set(model.predict(photo, ["Sky"]).flat) == {model.classes_.index("sky")}


def test_missing_and_unreadable_photos_are_listed_together_before_any_work(
    few, tmp_path, capsys, monkeypatch
):
    monkeypatch.delattr(BagOfWords, "fit")
    (few / "bad.jpg").write_text("no")
    (tags := tmp_path / "tags.csv").write_text("image,tags\n0000.png,a\n0001.png,b\nbad.jpg,a\ngone.jpg,b\n")
    (out := tmp_path / "m.safetensors").write_text("earlier")
    assert wrbm("train", few, "--tags", tags, "--out", out, "--preset", "paper") == 1
    message = capsys.readouterr().err
    assert "bad.jpg" in message and "gone.jpg" in message and out.read_text() == "earlier"
    assert wrbm("train", few, "--tags", tags, "--out", tags) == 1
    assert "not a model file" in capsys.readouterr().err


def test_an_interrupted_run_leaves_earlier_output_whole_and_its_features_are_reused(
    quick, few, tmp_path, monkeypatch
):
    quick.segment(few, tmp_path / "out")
    before = contents(tmp_path / "out")
    for name, colour in (("0000.png", "red"), ("0002.png", "blue")):
        Image.new("RGB", (40, 40), colour).save(few / name)
    calls, run = [], BagOfWords.run

    def interrupt_the_second(self, photo):
        calls.append(photo[0, 0].tolist())
        if calls[-1] == [0, 0, 255] and calls.count(calls[-1]) == 1:
            raise KeyboardInterrupt
        return run(self, photo)

    monkeypatch.setattr(BagOfWords, "run", interrupt_the_second)
    with pytest.raises(KeyboardInterrupt):
        quick.segment(few, tmp_path / "out")
    assert contents(tmp_path / "out") == before
    quick.segment(few, tmp_path / "out")
    assert sorted(calls) == [[0, 0, 255], [0, 0, 255], [255, 0, 0]]


def test_other_files_and_other_runs_are_never_overwritten(quick, few, tmp_path):
    (tmp_path / "mine/masks").mkdir(parents=True)
    (tmp_path / "mine/masks/0001.png").write_text("drawn")
    with pytest.raises(InputError, match="masks/0001.png"):
        quick.segment(few, tmp_path / "mine")
    for name in ("0000.png", "0001.png"):
        quick.segment(few / name, tmp_path / "out")
    assert (tmp_path / "out/index.html").read_text().count("<figure data") == 2
    with pytest.raises(InputError, match="0001.png"):
        quick.segment(few / "0000.png", tmp_path / "out", tags=["tree"])


def test_edited_masks_and_those_of_a_namesake_are_never_overwritten(quick, few, tmp_path):
    quick.segment(few, out := tmp_path / "out")
    with pytest.raises(InputError, match="(?s)other photos.*0000.png"):
        quick.segment(shutil.copy(few / "0001.png", tmp_path / "0000.png"), out)
    (out / "masks/0001.png").write_text("corrected")
    with pytest.raises(InputError, match="(?s)edited.*masks/0001.png"):
        quick.segment(few, out)
    (out / "masks/0001.png").unlink()
    quick.segment(few / "0000.png", out)
    quick.segment(few.rename(tmp_path / "moved"), out)
    assert len(list((out / "masks").iterdir())) == 3


def test_pandas_tags_go_by_name_and_channels_first_is_refused(quick, few):
    table = pd.DataFrame(
        {"image": ["0002.png", "0000.png", "0001.png"], "tags": ["tree", float("nan"), "tent"]}
    )
    expected = quick.predict(few, ["", "tent", "tree"])
    for tags in (table, table.set_index("image").tags):
        assert np.array_equal(quick.predict(few, tags), expected)
    with pytest.raises(InputError, match="channels last"):
        quick.predict(np.zeros((3, 40, 50)))


def test_output_inside_the_photo_folder_is_not_segmented_again(quick, few):
    for _ in range(2):
        quick.segment(few, few)
    assert len(list((few / "masks").rglob("*"))) == 3


def test_names_and_tags_stay_text(few, tmp_path):
    (few / "0000.png").rename(few / "<img src=x>#&.png")
    tags = {"<img src=x>#&.png": ["<script>"], "0001.png": "=cmd()", "0002.png": ""}
    Segmenter("paper", options=QUICK).fit(few, tags).segment(few, tmp_path / "out")
    page = (tmp_path / "out/index.html").read_text()
    assert "<script>" not in page and "<img src=x>" not in page
    table = (tmp_path / "out/photos.csv").read_text("utf-8-sig")
    assert ",area_=cmd()," in table and ",=" not in table
    assert "&lt;script&gt;" in page and 'href="masks/%3Cimg%20src%3Dx%3E%23%26.png"' in page


@pytest.mark.parametrize("fault", ["cut", "flipped", "text", "foreign", "newer"])
def test_a_damaged_or_newer_model_gets_a_clear_error(quick, few, tmp_path, capsys, fault):
    quick.save(path := tmp_path / "m.safetensors")
    data = path.read_bytes()
    spoilt = {"cut": data[:-9], "flipped": data[:-99] + bytes([data[-99] ^ 1]) + data[-98:], "text": b"hello"}
    path.write_bytes(spoilt.get(fault, data.replace(b'\\"version\\": 2', b'\\"version\\": 9')))
    if fault == "foreign":
        save_file({"x": np.zeros(1)}, path)
    assert wrbm("segment", path, few, "--out", tmp_path / "out") == 1
    assert ("upgrade wrbmlib" if fault == "newer" else "is damaged") in capsys.readouterr().err


def test_a_backbone_may_move_but_not_change(backbone, few, tmp_path):
    first = shutil.copytree(backbone, tmp_path / "first")
    model = Segmenter(backbone=first, options={"model": {"n_updates": 5}}).fit(few, ["a", "a;b", "a"])
    model.save(tmp_path / "m.safetensors")
    assert np.array_equal(
        Segmenter.load(tmp_path / "m.safetensors", backbone).predict(few), model.predict(few)
    )
    weights = shutil.copytree(backbone, tmp_path / "other") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\1\1\1\1")
    with pytest.raises(InputError, match="not the one that this model was trained with"):
        Segmenter.load(tmp_path / "m.safetensors", tmp_path / "other").predict(few)


def test_unknown_tags_and_settings_are_named(quick, few):
    with pytest.raises(InputError, match="unicorn"):
        quick.predict(few, {"0000.png": "unicorn"})
    with pytest.raises(InputError, match="options.model.alpah: no such setting"):
        Segmenter("paper", options={"model": {"alpah": 1}}).fit(few, ["a", "b", "a"])
    with pytest.raises(InputError, match="device 'abacus'"):
        Segmenter(device="abacus").fit(few, ["a", "b", "a"])


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from wrbmlib.cli import _parser; _parser().format_help(); print('numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
