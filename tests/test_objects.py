"""The default foreground preset: its parts against independent answers, and the whole on planted objects."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load, load_file, save, save_file
from sklearn.exceptions import NotFittedError

from wrbmlib.datasets.scenes import scenes
from wrbmlib.default.backbone import Backbone
from wrbmlib.default.groups import Groups
from wrbmlib.default.objects.model import PatchwiseRBM, Photo
from wrbmlib.default.objects.preset import FeatureForeground, coverage
from wrbmlib.default.objects.windows import OFFSETS, WINDOW, windows
from wrbmlib.errors import InputError
from wrbmlib.scores import foreground_iou

GRID = 14
LOOKS = 2 * np.random.default_rng(0).normal(size=(8, 24))  # Six kinds of scenery, the object, and a stand.
OBJECT, STAND = 6, 7


def planted(rng, shown=True, stand=False, hole=False, scenery=6):
    """Made-up features of two kinds of scenery, with a square object anywhere; and the whole square."""
    kinds = np.repeat(rng.choice(scenery, 2, replace=False), GRID * GRID // 2).reshape(GRID, GRID)
    square, (y, x) = np.zeros((GRID, GRID), bool), rng.integers(0, GRID - 8, 2)
    square[y : y + 7, x : x + 7] = shown
    behind = kinds[y, x]
    kinds[square] = OBJECT
    if stand:
        kinds[y + 7 : y + 9, x : x + 7] = STAND
    if hole:
        kinds[y + 2 : y + 5, x + 2 : x + 5] = behind
    patches = (LOOKS[kinds] + rng.normal(size=(GRID, GRID, 24))).astype(np.float16)
    members = np.eye(len(LOOKS))[kinds.ravel()].T
    sizes = members.sum(1)
    features = (members @ patches.reshape(GRID**2, -1) / sizes[:, None].clip(1)).astype(np.float16)
    return Photo(patches, kinds.ravel(), Groups(features, sizes / sizes.sum(), np.zeros(len(LOOKS)))), square


def fit_planted(n_masks=0, stand=False, **settings):
    rng = np.random.default_rng(1)
    model = PatchwiseRBM(n_updates=60, random_state=0, **settings)
    model.fit_background([planted(rng, shown=False)[0] for _ in range(20)])
    photos, squares = zip(*(planted(rng, stand=stand) for _ in range(20)), strict=True)
    return model.fit(photos, dict(enumerate(squares[:n_masks])))


@pytest.fixture(scope="module")
def model():
    return fit_planted()


def test_windows_repeat_the_edge():
    numbers = np.arange(15).reshape(3, 5)
    padded = np.pad(numbers, 8, "edge")
    wanted = np.stack([padded[8 + y : 11 + y, 8 + x : 13 + x].ravel() for y, x in OFFSETS], 1)
    assert (windows((3, 5), torch.device("cpu")).numpy() == wanted).all()


def test_energy_terms_span_the_difference_of_free_energies(model):
    layers, x = model.layers(), torch.randn(200, 24, generator=torch.Generator().manual_seed(0))
    front = layers.foreground.free_energy(torch.cat([layers.average_shape().expand(200, WINDOW), x], 1))
    gap, terms = (layers.background.free_energy(x) - front).numpy(), layers.energy_terms(x).double().numpy()
    assert np.abs(terms @ np.linalg.lstsq(terms, gap)[0] - gap).max() < 1e-3 * gap.std()


def test_finds_an_unaligned_object_without_masks_and_nothing_where_there_is_none(model):
    rng = np.random.default_rng(2)
    for photo, square in (planted(rng) for _ in range(5)):
        assert foreground_iou(square, model.infer(photo.patches)[0] > 0.5) > 95
        assert model.infer(planted(rng, shown=False)[0].patches)[0].max() < 0.5


def test_masks_teach_that_what_always_comes_with_the_object_is_not_part_of_it():
    photo, square = planted(np.random.default_rng(3), stand=True)
    without, given = (fit_planted(n, stand=True).infer(photo.patches)[0] > 0.5 for n in (0, 2))
    assert foreground_iou(square, without) < 85 < 95 < foreground_iou(square, given)


def test_the_occluding_layer_completes_a_hole_that_stays_out_of_the_visible_mask():
    photo, square = planted(np.random.default_rng(4), hole=True)
    hole = square & (photo.member.reshape(GRID, GRID) != OBJECT)
    visible, completed = fit_planted(occlusion=True).infer(photo.patches)
    assert visible[hole].max() < 0.5 < completed[hole].min()
    assert foreground_iou(square, completed > 0.5) > foreground_iou(square, visible > 0.5)


def test_a_new_background_leaves_the_foreground_rbm_and_still_finds_the_object():
    rng, model = np.random.default_rng(5), fit_planted()
    before = model.get_state()
    model.fit_background([planted(rng, shown=False, scenery=4)[0] for _ in range(10)])
    after, (photo, square) = model.get_state(), planted(rng, scenery=4)
    assert (after["foreground.weights"] == before["foreground.weights"]).all()
    assert (after["background.weights"] != before["background.weights"]).any()
    assert foreground_iou(square, model.infer(photo.patches)[0] > 0.5) > 95


@pytest.fixture(scope="module")
def things():
    return scenes(n_train=40, n_test=8, background=True, height=60)


@pytest.fixture(scope="module")
def preset(backbone):
    return FeatureForeground(
        Backbone(backbone, min_patches=80), PatchwiseRBM(n_updates=20), verbose=False, random_state=0
    )


@pytest.fixture(scope="module")
def houses(things):
    """Photos with a house, their masks, and photos without one."""
    label = things.classes.index("house")
    has, lacks = (things.train.take(np.flatnonzero(things.train.tags[:, label] == k)) for k in (1, 0))
    return has.photos, [mask == label for mask in has.masks], lacks.photos


@pytest.fixture(scope="module")
def fitted(preset, houses):
    photos, masks, backgrounds = houses
    return replace(preset).fit_background(backgrounds).fit(photos[1:], {2: masks[3], 0: masks[1]})


def test_the_preset_cuts_out_an_unseen_house_at_its_own_size(fitted, houses):
    visible, completed = fitted.predict_proba(houses[0][0])
    assert visible.dtype == np.float32 and (visible == completed).all()
    assert foreground_iou(houses[1][0], visible > 0.5) > 70


def test_saved_states_and_the_order_of_photos_change_no_answer(preset, fitted, houses):
    photos, masks, _ = houses
    wanted = fitted.predict_proba(photos[0])[0]
    loaded = replace(preset).set_state(load(save(fitted.get_state())))
    relearnt = replace(preset).set_background(load(save(fitted.get_background())))
    for other in (fitted, loaded, relearnt.fit(photos[1:], {2: masks[3], 0: masks[1]})):
        other.predict_proba(photos[1])
        assert (other.predict_proba(photos[0])[0] == wanted).all()


@pytest.mark.parametrize("masks", [None, {0: np.eye(3, 50, dtype=bool)}, {0: ~np.eye(3, 50, dtype=bool)}])
def test_one_blank_photo_of_each_kind_gives_probabilities(preset, masks):
    photo = np.zeros((3, 50, 3), np.uint8)
    tiny = replace(preset, occlusion=True).fit_background([photo]).fit([photo], masks)
    visible, completed = tiny.predict_proba(photo)
    assert visible.shape == (3, 50) and ((visible >= 0) & (visible <= completed) & (completed <= 1)).all()


def test_bad_input_is_named(preset, houses):
    with pytest.raises(NotFittedError, match="fit_background"):
        replace(preset).fit(houses[0])
    with pytest.raises(InputError, match="at least one photo"):
        replace(preset).fit_background([])


def test_another_backbone_is_refused(fitted, backbone, houses, tmp_path):
    weights = Path(shutil.copytree(backbone, tmp_path / "other")) / "model.safetensors"
    save_file({name: array + 1 for name, array in load_file(weights).items()}, weights)
    other = Backbone(str(weights.parent))
    with pytest.raises(InputError, match="not the one"):
        FeatureForeground(other).set_background(fitted.get_background())
    swapped = replace(fitted).set_state(fitted.get_state()).set_params(backbone=other)
    with pytest.raises(InputError, match="not the one"):
        swapped.predict_proba(houses[0][0])


def test_coverage_is_the_part_of_each_patch():
    assert coverage(np.array([[1, 0, 0, 0], [1, 1, 0, 0]]), (1, 2)).tolist() == [[0.75, 0]]
