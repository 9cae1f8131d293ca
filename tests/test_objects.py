"""The default foreground preset: its parts against independent answers, and the whole on planted objects."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from wrbmlib import ForegroundSegmenter, InputError
from wrbmlib.datasets.scenes import scenes
from wrbmlib.default.completion import _OFFSETS, Completion, windows
from wrbmlib.default.examples import Example
from wrbmlib.scores import foreground_iou

GRID = 14
LOOKS = np.random.default_rng(0).normal(size=(7, 24))  # Six kinds of scenery, and the object.


def planted(rng, hole=False):
    """Made-up features of scenery with a square object anywhere; where it shows; and the whole square."""
    kinds = np.repeat(rng.choice(6, 2, replace=False), GRID * GRID // 2).reshape(GRID, GRID)
    square, (y, x) = np.zeros((GRID, GRID), bool), rng.integers(0, GRID - 8, 2)
    square[y : y + 7, x : x + 7] = True
    shown = square.copy()
    shown[y + 2 : y + 5, x + 2 : x + 5] = not hole
    features = LOOKS[np.where(shown, 6, kinds)] + 0.5 * rng.normal(size=(GRID, GRID, 24))
    return np.float32(features), np.float32(shown), square


def test_windows_repeat_the_edge():
    padded = np.pad(np.arange(15).reshape(3, 5), 8, "edge")
    wanted = np.stack([padded[8 + y : 11 + y, 8 + x : 13 + x].ravel() for y, x in _OFFSETS], 1)
    assert (windows((3, 5)) == wanted).all()


def test_the_occluding_layer_completes_a_hole_and_adds_little_else():
    rng, every = np.random.default_rng(1), np.arange(GRID**2)
    photos = [
        (Example(None, shown, None, (), every, np.concatenate(x), np.ones(GRID**2), None), shown.ravel())
        for x, shown, _ in (planted(rng) for _ in range(20))
    ]
    features, shown, square = planted(rng, hole=True)
    hidden = Completion().fit(photos, 0).hidden(features, shown)
    assert hidden[square & (shown == 0)].min() > 0.5 and not hidden[shown > 0].any()
    assert foreground_iou(square, shown + hidden > 0.5) > foreground_iou(square, shown > 0.5)


def new(backbone, **settings):
    return ForegroundSegmenter(backbone=backbone, size=140, **settings)


@pytest.fixture(scope="module")
def houses():
    """Photos with a house, their masks, and photos without one."""
    things = scenes(n_train=40, n_test=8, background=True, height=60)
    label = things.classes.index("house")
    has, lacks = (things.train.take(np.flatnonzero(things.train.tags[:, label] == k)) for k in (1, 0))
    return list(has.photos), [mask == label for mask in has.masks], list(lacks.photos)


@pytest.fixture(scope="module")
def fitted(backbone, houses):
    photos, masks, backgrounds = houses
    return new(backbone).fit(photos[1:], backgrounds, {2: masks[3], 0: masks[1]})


def test_it_cuts_out_an_unseen_house_at_its_own_size_and_nothing_where_there_is_none(fitted, houses):
    visible, completed = fitted.preset_.predict_proba(houses[0][0])
    assert visible.dtype == np.float32 and (visible == completed).all()
    assert foreground_iou(houses[1][0], visible > 0.5) > 70
    assert np.mean(fitted.predict(houses[2][:6])) < 0.03  # A house covers a tenth of its photo.


def test_saved_files_and_the_order_of_photos_change_no_answer(backbone, fitted, houses, tmp_path):
    photos, masks, _ = houses
    wanted = fitted.predict_proba(photos[0])
    fitted.save(model := tmp_path / "m.safetensors")
    fitted.save_background(background := tmp_path / "b.safetensors")
    relearnt = new(backbone).fit(photos[1:], background, {2: masks[3], 0: masks[1]})
    for other in (fitted, ForegroundSegmenter.load(model), relearnt):
        assert (other.predict_proba(photos[1::-1])[1] == wanted).all()


def on_noise(count, *parts):
    """Dark noise with a 28 x 28 square of each colour, one below the other; and which part each pixel is."""
    rng = np.random.default_rng(len(parts))
    photos, truth = rng.integers(30, 60, (count, 96, 96, 3), np.uint8), np.zeros((count, 96, 96), np.uint8)
    for photo, own, (y, x) in zip(photos, truth, rng.integers(18, 36, (count, 2)), strict=True):
        for k, colour in enumerate(parts):
            place = np.s_[y + 28 * k : y + 28 * k + 28, x : x + 28]
            photo[place], own[place] = colour, k + 1
    return list(photos), truth


def test_masks_teach_that_what_always_comes_with_the_object_is_not_part_of_it(backbone):
    (photos, truth), empty = on_noise(13, (240, 200, 90), (60, 90, 230)), on_noise(12)[0]
    without, given = (
        new(backbone).fit(photos[:12], empty, list(truth[:count] == 1)).predict(photos[12])
        for count in (0, 2)
    )
    assert foreground_iou(truth[12] > 0, without > 0) > 85 and foreground_iou(truth[12] == 1, given > 0) > 85


def test_a_new_background_is_learnt_and_saved_with_the_model(backbone, tmp_path):
    (photos, truth), colour = on_noise(12, (240, 200, 90)), (240, 120, 40)
    (photo,), (parts,) = on_noise(1, (240, 200, 90), colour)
    model = new(backbone).fit(photos, on_noise(12)[0])
    before = model.predict_proba(photo)
    model.set_background(on_noise(12, colour)[0]).save(tmp_path / "m.safetensors")
    after = model.predict_proba(photo)
    assert before[parts == 2].mean() > 0.5 > after[parts == 2].mean()
    assert foreground_iou(truth[0] > 0, model.predict(photos[0]) > 0) > 85
    assert np.array_equal(ForegroundSegmenter.load(tmp_path / "m.safetensors").predict_proba(photo), after)


EYE = np.eye(3, 50, dtype=bool)


@pytest.mark.parametrize("backgrounds", [None, [np.ones((3, 50, 3), np.uint8)]], ids=["alone", "backgrounds"])
@pytest.mark.parametrize("masks", [None, {0: EYE}, {0: ~EYE}])
def test_two_blank_photos_give_probabilities(backbone, backgrounds, masks):
    photo = np.zeros((3, 50, 3), np.uint8)
    model = new(backbone, occlusion=True).fit([photo] * 2, backgrounds, masks)
    visible, completed = model.preset_.predict_proba(photo)
    assert visible.shape == (3, 50) and ((visible >= 0) & (visible <= completed) & (completed <= 1)).all()


def test_bad_input_is_named(backbone, houses):
    with pytest.raises(InputError, match="at least 2 photos"):
        new(backbone).fit(houses[0][:1])
    with pytest.raises(InputError, match="no photos"):
        new(backbone).fit(houses[0], [])


def test_another_backbone_is_refused(fitted, backbone, houses, tmp_path):
    weights = Path(shutil.copytree(backbone, tmp_path / "other")) / "model.safetensors"
    save_file({name: array + 1 for name, array in load_file(weights).items()}, weights)
    fitted.save(model := tmp_path / "m.safetensors")
    fitted.save_background(background := tmp_path / "b.safetensors")
    with pytest.raises(InputError, match="not the one"):
        new(weights.parent).fit(houses[0], background)
    with pytest.raises(InputError, match="not the one"):
        ForegroundSegmenter.load(model, weights.parent).predict(houses[0][0])
