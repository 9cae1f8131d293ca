"""The toy generator, the baselines, checkpoints, and the face experiment without Part Labels."""

from itertools import permutations

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone

from wrbmlib.datasets.faces import Faces
from wrbmlib.datasets.toys import patches
from wrbmlib.experiments.crf import CRF
from wrbmlib.experiments.masked_faces import (
    FaceExperiment,
    Matching,
    crop,
    mask_scores,
    matched,
    shuffled_accuracy,
)
from wrbmlib.experiments.masked_toys import public_toys
from wrbmlib.experiments.masked_training import Experiment, pixel_accuracy
from wrbmlib.models.masked import MaskedRBM, Training


def test_toys_are_as_the_paper_describes():
    toys = public_toys(1000)
    sizes = np.stack([toys.shapes.any(2).sum(1), toys.shapes.any(1).sum(1)], 1)
    assert len(np.unique(sizes[~toys.is_round], axis=0)) == 9
    assert len(np.unique(sizes[toys.is_round], axis=0)) == 4
    assert np.array_equal(sizes.prod(1) > toys.shapes.sum((1, 2)), toys.is_round)
    assert toys.shapes.mean() == pytest.approx(0.5, abs=0.03) and toys.is_round.mean() == 0.5
    assert toys.images.min() >= 0 and toys.images.max() <= 1


def test_occluders_hide_a_quarter():
    toys = public_toys(200, occluded=True)
    assert not (toys.visible & ~toys.shapes).any()
    assert toys.visible.sum((1, 2)) / toys.shapes.sum((1, 2)) == pytest.approx(0.75, abs=0.031)


@pytest.mark.parametrize("count", [1, 7])
def test_patches_come_from_pictures_of_any_size(count):
    pictures = [np.full(shape, 0.5, np.float32) for shape in [(3, 40), (50, 50), (1, 1)]]
    crops = patches(pictures, count, 8, np.random.default_rng(0), zoom=(1, 3))
    assert crops.shape == (count, 8, 8) and np.allclose(crops, 0.5)


def test_crf_smooths_noisy_masks():
    masks = public_toys(30).shapes
    images = np.random.default_rng(0).normal(0.4 + 0.2 * masks, 0.1).clip(0, 1)
    assert (
        pixel_accuracy(masks, CRF.fit(images, masks).predict(images))
        > pixel_accuracy(masks, images > 0.5) + 8
    )


def test_shuffled_accuracy_is_the_mean_over_wrong_pairs():
    truth, guesses = np.random.default_rng(0).random((2, 5, 3, 3)) > 0.4
    expected = np.mean([pixel_accuracy(truth[i], guesses[j]) for i, j in permutations(range(5), 2)])
    assert shuffled_accuracy(truth, guesses) == pytest.approx(expected)


def test_matching_pastes_the_same_faces_on_two_backgrounds():
    faces, backgrounds = np.random.default_rng(0).random((2, 40, 4, 4))
    masks = np.broadcast_to(np.arange(4) < 2, faces.shape)
    pairs = Matching(n_faces=20, draws=2).pairs(faces, masks, backgrounds)
    assert matched(lambda images: images[:, 0, :2], pairs) == 100
    assert matched(lambda images: images[:, 0, 2:], pairs) < 30


def test_crop_is_the_same_part_at_any_resolution():
    for side in (125, 250):
        picture = np.pad(np.ones((side * 21 // 25,) * 2), side * 2 // 25)
        assert np.allclose(crop(picture, 32), 1)


def test_faces_run_without_part_labels(tmp_path):
    Image.new("RGB", (25, 25), "grey").save(tmp_path / "face.png")
    lfw = Faces({f"face_{i}": tmp_path / "face.png" for i in range(240)}, {}, {}, "The host is down.")
    data = FaceExperiment(size=8).from_lfw(lfw, np.zeros((5, 8, 8)), np.zeros((5, 8, 8)))
    assert (len(data.train), len(data.test), data.why_no_masks) == (7, 233, "The host is down.")
    assert mask_scores(data, data.test > 0) == {"foreground area": 100} and data.fingerprint()


def test_interrupted_training_resumes_from_its_file(tmp_path, monkeypatch):
    monkeypatch.setenv("WRBM_CACHE", str(tmp_path))
    images, experiment = public_toys(30).images, Experiment(checkpoint_seconds=0)
    whole = MaskedRBM(n_components=4, n_background=4, n_iter=4, background_iter=1, random_state=0)
    history, run_epoch, epochs = experiment.train(whole, images, images), Training.run_epoch, []

    def fail_once(training, *data):
        epochs.append(training.epoch)
        if len(epochs) == 3:
            raise KeyboardInterrupt
        run_epoch(training, *data)

    monkeypatch.setattr(Training, "run_epoch", fail_once)
    with pytest.raises(KeyboardInterrupt):
        experiment.train(clone(whole), images, images)
    resumed = clone(whole)
    assert np.array_equal(experiment.train(resumed, images, images), history)
    assert np.array_equal(resumed.foreground_.weights.cpu(), whole.foreground_.weights.cpu())
    assert epochs == [0, 1, 2, 2, 3] and not list(tmp_path.rglob("*.safetensors"))
