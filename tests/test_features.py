"""Superpixels, words, GrabCut, the backbone and upsampling, on pictures whose answer is known."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.color import rgb2lab
from skimage.measure import label

from wrbmlib import InputError
from wrbmlib.default.backbone import Backbone
from wrbmlib.default.groups import group_patches
from wrbmlib.default.layers import PixelLayers, cells_of
from wrbmlib.default.upsample import upsample_labels, upsample_probabilities
from wrbmlib.rbm.whitening import Whitening
from wrbmlib.wrbm.grabcut import grabcut
from wrbmlib.wrbm.superpixels import objectness, slic, to_lab
from wrbmlib.wrbm.words import BagOfWords, dense_sift


def disc(side=120):
    inside = np.hypot(*np.mgrid[:side, :side] - 0.48 * side) < 0.27 * side
    noise = np.random.default_rng(0).integers(0, 8, (side, side, 3))
    return (np.where(inside[..., None], (200, 40, 40), (40, 90, 200)) + noise).astype(np.uint8), inside


def test_lab_agrees_with_scikit_image():
    photo = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    np.testing.assert_allclose(to_lab(photo), rgb2lab(photo), atol=2)


def test_superpixels_follow_an_edge_and_the_enclosed_ones_are_objects():
    photo, inside = disc()
    regions = slic(to_lab(photo), 40, 15)
    share = np.bincount(regions.ravel(), inside.ravel()) / np.bincount(regions.ravel())
    assert np.mean((share > 0.5)[regions] == inside) > 0.985
    assert np.array_equal(objectness(to_lab(photo), regions) > 0.5, share > 0.5)


@given(st.integers(1, 50), st.integers(1, 50), st.integers(1, 60))
def test_superpixels_of_any_picture_are_connected_and_numbered_without_gaps(height, width, count):
    photo = np.random.default_rng(count).integers(0, 256, (height, width, 3), np.uint8)
    regions = slic(to_lab(photo), count, 15)
    assert label(regions, background=-1, connectivity=1).max() == regions.max() + 1 == len(np.unique(regions))


@pytest.mark.parametrize("direction", range(8))
def test_sift_of_a_ramp_points_up_the_ramp_at_every_scale(direction):
    y, x = np.mgrid[:64, :64].astype(np.float32)
    angle = direction * np.pi / 4
    for descriptors in dense_sift(10 * (x * float(np.cos(angle)) + y * float(np.sin(angle))), 2):
        middle = descriptors.reshape(16, 16, 16, 8)[8, 8]
        np.testing.assert_allclose(middle**2, np.tile(np.eye(8)[direction] / 16, (16, 1)), atol=0.004)


def test_every_grid_square_counts_once_in_each_vocabulary():
    photo, _ = disc(62)
    words = BagOfWords(sift_words=6, colour_words=2, sift_scales=2, superpixels=12).fit([photo])
    counts = words.describe(photo).counts
    assert [part.sum() for part in np.split(counts, [2, 8], axis=1)] == [16 * 16] * 3


def test_grabcut_finds_the_edge_and_survives_tiny_seeds():
    photo, inside = disc()
    rough, speck = np.zeros((2, 120, 120), bool)
    rough[20:100, 20:100] = speck[60, 60] = True
    assert np.mean(grabcut(photo, rough, speck) == inside) > 0.99
    assert grabcut(photo, rough, rough)[rough].all()
    assert np.array_equal(grabcut(photo, speck, speck), speck)


@pytest.mark.parametrize("side", [140, 1600])
def test_upsampling_follows_the_edge_at_full_resolution(side):
    photo, inside = disc(side)
    coarse = cv2.resize(inside.astype(np.float32), (10, 10), interpolation=cv2.INTER_AREA)
    plain = np.mean((cv2.resize(coarse, (side, side)) > 0.5) != inside)
    cells = cells_of(photo, coarse.shape)
    classes, planes = PixelLayers().infer(cells, np.dstack([1 - coarse, 0 * coarse, coarse]))
    mask = upsample_labels(photo, cells, classes, planes)
    assert np.mean(mask != 2 * inside) < plain / 4
    assert (
        np.mean((upsample_probabilities(photo, cells, classes, planes, 3)[..., 2] > 0.5) != inside)
        < plain / 4
    )


def test_a_single_odd_patch_gets_its_own_group():
    features = np.eye(8)[np.repeat([0, 1, 2], [60, 39, 1])] + 0.02 * np.random.default_rng(0).normal(
        size=(100, 8)
    )
    member, groups = group_patches(features.reshape(10, 10, 8), np.ones((10, 10)))
    member = member.ravel()
    assert member[99] not in member[:99] and not set(member[:60]) & set(member[60:])
    for group in np.unique(member):
        np.testing.assert_allclose(groups.features[group], features[member == group].mean(0), atol=1e-3)
        assert groups.area[group] == pytest.approx(np.mean(member == group))


def test_whitening_gives_unit_covariance_and_leading_keeps_distances():
    rows = np.random.default_rng(0).normal(size=(500, 3)) @ [[3, 1, 0], [0, 2, 1], [1, 0, 2]]
    whitening = Whitening.fit(rows, 3)
    np.testing.assert_allclose(np.cov(whitening(rows).T), np.eye(3), atol=0.02)
    moved = whitening.leading(3)(rows)
    assert np.linalg.norm(moved[0] - moved[1]) == pytest.approx(np.linalg.norm(rows[0] - rows[1]), rel=1e-4)


@given(st.integers(1, 3000), st.integers(1, 3000))
def test_any_shape_becomes_a_bounded_number_of_patches(backbone, height, width):
    small = Backbone(backbone).shrink(np.zeros((height, width, 3), np.uint8))
    assert small.shape[0] % 14 == small.shape[1] % 14 == 0
    assert 250 <= small.size / 3 / 14**2 <= 1400


def test_a_missing_backbone_names_the_paper_preset(tmp_path):
    with pytest.raises(InputError, match="--preset paper"):
        Backbone(str(tmp_path / "nothing")).folder()
