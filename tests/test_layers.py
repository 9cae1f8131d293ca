"""From patches to pixels and back, whole and in tiles, on pictures whose answer is known."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import label

from wrbmlib.default.examples import Rows, patch_shares
from wrbmlib.default.preset import DefaultPreset
from wrbmlib.default.tiles import blended, in_windows
from wrbmlib.default.upsample import upsample_labels
from wrbmlib.scores import foreground_iou

SIDE, GRID = 224, 16
Y, X = np.mgrid[:SIDE, :SIDE]


def paint(photo, patches):
    return upsample_labels(photo, *DefaultPreset().layered(photo, patches))


def picture(inside, noise=4):
    colours = np.where(inside[..., None], (190, 70, 60), (90, 130, 150))
    return np.uint8((colours + np.random.default_rng(0).normal(0, noise, colours.shape)).clip(0, 255))


def both(p):
    return np.float32(np.dstack([1 - p, p]))


def coarse(inside):
    return cv2.resize(np.float32(inside), (GRID, GRID), interpolation=cv2.INTER_AREA)


def test_a_prior_that_spills_by_half_a_patch_snaps_to_the_colour_edge():
    inside = np.hypot(Y - 105, X - 118) < 60
    mask = paint(picture(inside), both(coarse(np.hypot(Y - 105, X - 118) < 67)))
    assert foreground_iou(inside, mask > 0) > 97 and label(mask).max() == 1


@pytest.mark.parametrize(
    "inside",
    [(abs(Y - 0.6 * X - 40) < 2) & (abs(X - 112) < 90), np.hypot(Y - 105, X - 119) < 4.5],
    ids=["thin line", "speck"],
)
def test_a_thing_narrower_than_a_patch_survives_at_its_own_size(inside):
    mask = paint(picture(inside), both(np.where(coarse(inside) > 0.1, 0.9, 0.02)))
    assert foreground_iou(inside, mask > 0) > 60 and label(mask).max() == 1


@pytest.mark.parametrize("grain", [1, 4])
def test_gravel_gives_no_spray(grain):
    rng = np.random.default_rng(0)
    photo = rng.integers(0, 256, (SIDE // grain,) * 2 + (3,), np.uint8).repeat(grain, 0).repeat(grain, 1)
    mask = paint(photo, both(0.2 + 0.6 * coarse(X < 112) + rng.uniform(-0.15, 0.15, (GRID, GRID))))
    assert (mask == (X < 112))[abs(X - 112) > SIDE / GRID].all()
    assert label(mask, background=-1).max() <= 4, "the edge frays into more than twice the true pieces"


@given(st.integers(1, 90), st.integers(1, 90), st.integers(1, 5), st.integers(1, 5))
def test_any_picture_gets_a_mask_of_its_size_with_no_impossible_class(height, width, rows, columns):
    rng = np.random.default_rng(height)
    patches = np.float32(np.insert(rng.dirichlet([1, 1], (rows, columns)), 1, 0, 2))
    mask = paint(rng.integers(0, 256, (height, width, 3), np.uint8), patches)
    assert mask.shape == (height, width) and set(mask.flat) <= {0, 2}


@given(*[st.integers(1, 12)] * 4)
def test_patch_shares_equal_a_count_of_pixels(height, width, rows, columns):
    mask = np.random.default_rng(height).choice(np.uint8([0, 2, 255]), (height, width))
    fine = mask.repeat(rows, 0).repeat(columns, 1).reshape(rows, height, columns, width, 1)
    expected = (fine == np.arange(4)).mean((1, 3)).reshape(-1, 4)
    np.testing.assert_allclose(patch_shares(mask, (rows, columns), 4), expected, atol=1e-3)


def test_thinned_rows_keep_each_class_weight_and_all_of_a_rare_class():
    shares = np.eye(2, dtype=np.float32)[np.repeat([0, 1], [20_000, 10])]
    rows = Rows(shares, shares, np.ones(len(shares)), np.zeros(len(shares), int)).thinned(3000)
    assert len(rows.weight) < 3200 and rows.shares[:, 1].sum() == 10
    np.testing.assert_allclose(rows.weight @ rows.shares, [20_000, 10], rtol=0.06)


def ramps(height, width):
    """Three probabilities that change linearly across a picture of any size."""
    y, x = np.meshgrid((np.arange(height) + 0.5) / height, (np.arange(width) + 0.5) / width, indexing="ij")
    return np.float32(np.dstack([y / 2, x / 2, 1 - y / 2 - x / 2]))


@given(st.integers(1, 400), st.integers(1, 400), st.integers(50, 120), st.integers(50, 120))
def test_blended_tiles_give_a_known_function_within_half_a_patch(height, width, tall, wide):
    def predict(tile):
        assert tile.shape[:2] == (min(tall, height), min(wide, width))
        return cv2.resize(tile, [max(1, side // 7) for side in tile.shape[1::-1]])

    grid = blended(ramps(height, width), np.array([tall, wide]), predict)
    steps = 0.5 / np.array(grid.shape[:2])
    assert (abs(grid - ramps(*grid.shape[:2]))[..., :2] < steps / 2).all()


def test_tiles_that_disagree_fade_into_each_other():
    def predict(tile):
        return both(np.full((20, 20), tile[0, 0, 1] > 0.1))

    grid = blended(ramps(100, 170), np.array([100, 100]), predict)[..., 1]
    assert (grid[:, 0] == 0).all() and (grid[:, -1] == 1).all() and abs(np.diff(grid)).max() < 0.35


@pytest.mark.parametrize("n_classes", [1, 2, 5, 255])
def test_tiles_blend_any_number_of_classes(n_classes):
    p = np.float32(np.random.default_rng(0).dirichlet(np.ones(n_classes)))
    grid = blended(ramps(50, 73), np.array([30, 30]), lambda _: np.tile(p, (4, 4, 1)))
    np.testing.assert_allclose(grid, np.broadcast_to(p, grid.shape), atol=1e-5)


@given(st.integers(1, 500), st.integers(1, 500), st.integers(1, 150), st.integers(1, 150))
def test_windows_cover_every_pixel_and_show_it_its_own_patch(height, width, rows, columns):
    photo = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    assert np.array_equal(
        in_windows(photo, ramps(rows, columns), lambda part, _: part[..., 1]), photo[..., 1]
    )
    patches = np.random.default_rng(1).random((rows, columns, 1))
    whole = in_windows(np.zeros((3 * rows, 2 * columns, 3)), patches, lambda _, own: enlarged(own))
    assert np.array_equal(whole, enlarged(patches))


def enlarged(patches):
    return patches[..., 0].repeat(3, 0).repeat(2, 1)


def test_painting_in_windows_leaves_no_seam():
    y, x = np.mgrid[:84, :770]
    inside = y > 42 + 20 * np.sin(x / 30)
    patches = both(cv2.resize(np.float32(inside), (110, 12), interpolation=cv2.INTER_AREA))
    photo = picture(inside)
    assert (in_windows(photo, patches, paint) != paint(photo, patches)).sum(0).max() <= 1
