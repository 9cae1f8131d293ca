"""``Segmenter`` as users of scikit-learn and of notebooks expect it, and its doubt."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from test_labels import CLASSES, MASKS, NEW_MASKS, NEW_PHOTOS, PHOTOS, TAGS, write

from wrbmlib import InputError, Segmenter
from wrbmlib.files.masks import palette
from wrbmlib.progress import progress

FLAGS = np.array([[name in own for name in CLASSES[1:]] for own in TAGS])
QUICK = {
    "default": {"features": {"backbone": {"min_patches": 144}}, "model": {"n_updates": 60}},
    "paper": {
        "features": {"sift_words": 8, "colour_words": 16, "superpixels": 30},
        "model": {"min_updates": 30},
    },
}


@pytest.fixture(scope="module")
def model(backbone):
    return Segmenter(backbone=backbone, options=QUICK["default"]).fit(PHOTOS, TAGS)


@pytest.mark.parametrize("tags", [None, ["red"]])
@pytest.mark.parametrize("preset", QUICK)
def test_probabilities_sum_to_one_and_the_mask_has_the_highest(model, preset, tags):
    model = model if preset == "default" else Segmenter(preset, options=QUICK[preset]).fit(PHOTOS, TAGS)
    p = model.predict_proba(NEW_PHOTOS[1], tags)
    assert p.shape == (84, 84, 4) and p.dtype == np.float32 and p.min() >= 0
    np.testing.assert_allclose(p.sum(2), 1, atol=1e-5)
    assert np.array_equal(p.argmax(2), model.predict(NEW_PHOTOS[1], tags))
    assert not (tags and p[..., 1:3].any()) and len(model.predict_proba(NEW_PHOTOS)) == 3


def test_the_score_of_masks_is_their_mean_iou(model, tmp_path):
    found = np.array(model.predict(NEW_PHOTOS))
    wanted = np.mean(
        [np.sum((found == k) & (k == NEW_MASKS)) / np.sum((found == k) | (k == NEW_MASKS)) for k in range(4)]
    )
    folders = write(tmp_path / "photos", NEW_PHOTOS), write(tmp_path / "masks", 3 - NEW_MASKS, CLASSES[::-1])
    assert model.score(NEW_PHOTOS, NEW_MASKS) == model.score(*folders) == pytest.approx(wanted)
    assert model.score(NEW_PHOTOS, 3 - NEW_MASKS, CLASSES[::-1]) == pytest.approx(wanted)


def test_the_score_takes_masks_in_any_form_and_remembers_their_numbering(model, tmp_path):
    other = clone(model).fit(PHOTOS[:3], 3 - MASKS[:3], mask_classes=CLASSES[::-1])
    other.save(tmp_path / "m.safetensors")
    loaded, mask = Segmenter.load(tmp_path / "m.safetensors"), 3 - NEW_MASKS[0]
    wanted, path = other.score(NEW_PHOTOS[0], mask), write(tmp_path / "masks", [mask]) / "0.png"
    for y in ({0: mask}, [Image.fromarray(mask)], [path], mask[None]):
        assert loaded.score(NEW_PHOTOS[:1], y) == wanted > 0.8
    with pytest.raises(InputError, match="class 0.*is a class of the model"):
        model.score(PHOTOS, FLAGS)


def test_the_score_of_tags_counts_photos(model):
    assert model.score(PHOTOS[3:6], TAGS[3:6]) == 1
    assert model.score(PHOTOS[3:6], [["blue"], ["blue"], ["red"]]) == (1 / 2 + 1) / 2


@pytest.mark.parametrize("y", [TAGS, FLAGS.astype(int), MASKS], ids=["tags", "flags", "masks"])
def test_a_grid_search_finds_the_setting_that_works(model, y):
    grid = {"options__model__learning_rate": [1e-9, 0.03]}
    search = GridSearchCV(clone(model), grid, cv=2, error_score="raise").fit(PHOTOS, y)
    assert search.best_params_ == {"options__model__learning_rate": 0.03} and search.best_score_ > 0.7
    assert np.mean(search.predict(NEW_PHOTOS) == NEW_MASKS) > 0.95


def test_nested_settings_leave_the_original_alone():
    options = {"model": {"noise": 0.1}}
    model = Segmenter(options=options).set_params(options__model__rare_boost=0.5, random_state=3)
    params = clone(model).get_params()
    assert [params[f"options__model__{name}"] for name in ("noise", "rare_boost", "n_updates")][:2] == [
        0.1,
        0.5,
    ]
    assert options == {"model": {"noise": 0.1}} and params["random_state"] == 3
    assert Segmenter().set_params(**params).get_params()["options__model__rare_boost"] == 0.5
    with pytest.raises(InputError, match="model.nose: no such setting"):
        model.set_params(options__model__nose=1)


def test_a_table_of_0_and_1_names_its_tags_by_its_columns(model):
    other = clone(model).fit(PHOTOS, pd.DataFrame(FLAGS, columns=CLASSES[1:]))
    assert other.classes_ == CLASSES and np.array_equal(other.predict(NEW_PHOTOS), model.predict(NEW_PHOTOS))


def test_the_tag_report_survives_loading(model, tmp_path):
    model.save(tmp_path / "m.safetensors")
    loaded = Segmenter.load(tmp_path / "m.safetensors")
    pd.testing.assert_frame_equal(loaded.tag_report_, model.tag_report_)
    assert len(model.tag_report_) == 18 * 3
    for own in (model, loaded):  # They are one model to a result folder.
        own.segment(write(tmp_path / str(id(own)), NEW_PHOTOS[:1]) / "0.png", tmp_path / "out")


def test_the_picture_has_the_photo_and_its_mask(model):
    picture = np.array(Image.open(io.BytesIO(model.show(NEW_PHOTOS[0])._repr_png_())))
    tinted = (NEW_PHOTOS[0] / 2 + palette(CLASSES)[model.predict(NEW_PHOTOS[0])] / 2).round()
    assert np.array_equal(picture[:84, :84], NEW_PHOTOS[0])
    np.testing.assert_allclose(picture[:84, 90:174], tinted, atol=1)


def test_an_unfamiliar_photo_is_doubted_most_and_not_painted_with_confidence(model, tmp_path, caplog):
    noise = np.random.default_rng(0).integers(256, size=(84, 84, 3), dtype=np.uint8)
    model.segment(write(tmp_path / "photos", [*NEW_PHOTOS, noise]), tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/photos.csv").fillna("")
    assert table.image[0] == "3.png" and table.doubt[0] > 0.9 and table.doubt[1:].between(0, 0.3).all()
    assert table.doubt.is_monotonic_decreasing and list(table.note) == ["unfamiliar", "", "", ""]
    assert "1 photos are unlike" in caplog.text and table.area_background[0] > 0.95
    assert model.predict_proba(noise).max() < 0.4 < 0.9 < model.predict_proba(NEW_PHOTOS[0]).max(2).mean()
    first = table.set_index("image").loc["0.png"]
    assert first.area_blue == pytest.approx(28**2 / 84**2, rel=0.1)
    assert (first.pieces_blue, first.pieces_red) == (1, 0)


@pytest.mark.parametrize("terminal", [False, True])
def test_only_a_terminal_gets_a_progress_bar(monkeypatch, terminal):
    monkeypatch.setattr("sys.stderr", stream := io.StringIO())
    stream.isatty = lambda: terminal
    assert (progress(items := [1, 2], "Work") is not items) == terminal
