"""The 2011 paper's data, and checkpoints of its training."""

from itertools import permutations

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone

from wrbmlib.datasets.faces import Faces, centre, face_crops
from wrbmlib.datasets.toys import FAMILIES, public_toys
from wrbmlib.masked.pictures import as_photos, patches
from wrbmlib.masked.preset import PixelForeground
from wrbmlib.masked.training import Training
from wrbmlib.pipeline.checkpoints import fit_or_resume
from wrbmlib.scores import pixel_accuracy, shuffled_accuracy


def test_toys_are_as_the_paper_describes():
    toys = public_toys(1000)
    sizes = np.stack([toys.shapes.any(2).sum(1), toys.shapes.any(1).sum(1)], 1)
    assert len(np.unique(sizes[toys.classes == 0], axis=0)) == 9
    assert len(np.unique(sizes[toys.classes == 1], axis=0)) == 4
    assert np.array_equal(sizes.prod(1) > toys.shapes.sum((1, 2)), toys.classes)
    assert toys.shapes.mean() == pytest.approx(0.5, abs=0.05) and toys.classes.mean() == 0.5
    assert toys.images.min() >= 0 and toys.images.max() <= 1


@pytest.mark.parametrize("family", FAMILIES)
def test_textures_vary_in_frequency_and_direction(family):
    toys = public_toys(400, family=family)
    assert 0.25 < toys.shapes.mean() < 0.55
    texture = (toys.images - np.mean(toys.images, (1, 2), keepdims=True, where=toys.shapes)) * toys.shapes
    strongest = abs(np.fft.rfft2(texture)).reshape(400, -1).argmax(1)
    assert np.bincount(strongest).max() < 0.12 * 400


def test_occluders_hide_a_quarter():
    toys = public_toys(200, occluded=True)
    assert not (toys.visible & ~toys.shapes).any()
    assert toys.visible.sum((1, 2)) / toys.shapes.sum((1, 2)) == pytest.approx(0.75, abs=0.031)


@pytest.mark.parametrize("count", [1, 7])
def test_patches_come_from_pictures_of_any_size(count):
    pictures = [np.full(shape, 0.5, np.float32) for shape in [(3, 40), (50, 50), (1, 1)]]
    crops = patches(pictures, count, 8, np.random.default_rng(0), zoom=(1, 3))
    assert crops.shape == (count, 8, 8) and np.allclose(crops, 0.5)


def test_shuffled_accuracy_is_the_mean_over_wrong_pairs():
    truth, guesses = np.random.default_rng(0).random((2, 5, 3, 3)) > 0.4
    expected = np.mean([pixel_accuracy(truth[i], guesses[j]) for i, j in permutations(range(5), 2)])
    assert shuffled_accuracy(truth, guesses) == pytest.approx(expected)


def test_the_crop_is_the_same_part_at_any_resolution():
    for side in (125, 250):
        assert centre(np.pad(np.ones((side * 21 // 25,) * 2), side * 2 // 25)).mean() == 1


def test_without_part_labels_the_last_faces_are_held_out(tmp_path):
    Image.new("RGB", (25, 25), "grey").save(tmp_path / "face.png")
    lfw = Faces({f"face_{i}": tmp_path / "face.png" for i in range(240)}, {}, {}, "The host is down.")
    data = face_crops(lfw, 8, "test")
    assert (len(data.train), len(data.test), data.masks, data.why_no_masks) == (
        7 + 6,  # With the free portraits.
        233,
        None,
        lfw.why_no_masks,
    )


def test_interrupted_training_resumes_from_its_file(tmp_path, monkeypatch):
    monkeypatch.setenv("WRBM_CACHE", str(tmp_path))
    images = public_toys(30).images
    photos, small = as_photos(images), {"n_background": 4, "guide_rounds": 1, "guide_from": 0.7}
    whole = PixelForeground(16, n_components=4, n_updates=4, model=small, random_state=0)
    history, run_epoch, epochs = fit_or_resume(whole, images, photos, 0), Training.run_epoch, []

    monkeypatch.setenv("WRBM_CACHE", str(tmp_path / "another"))

    def fail_once(training, *data):
        epochs.append(training.epoch)
        if len(epochs) == 3:
            raise KeyboardInterrupt
        run_epoch(training, *data)

    monkeypatch.setattr(Training, "run_epoch", fail_once)
    with pytest.raises(KeyboardInterrupt):
        fit_or_resume(clone(whole), images, photos, 0)
    for resumed in (clone(whole), clone(whole)):  # The second finds it finished.
        assert np.array_equal(fit_or_resume(resumed, images, photos, 0), history)
        np.testing.assert_equal(resumed.get_state(), whole.get_state())
    assert epochs == [0, 1, 2, 2, 3]
