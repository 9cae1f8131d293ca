"""The masked RBM as a preset for photos of any size."""

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone

from wrbmlib import ForegroundSegmenter
from wrbmlib.cli import main
from wrbmlib.datasets.toys import public_toys, sample_photos
from wrbmlib.errors import InputError
from wrbmlib.masked.pictures import as_photos
from wrbmlib.masked.preset import PixelForeground


def pictures(n, binary=False):
    """Plain backgrounds, the same with a striped box in the middle, and the box's mask."""
    rng = np.random.default_rng(0)
    levels = rng.choice([0, 255], n) if binary else rng.integers(90, 170, n)
    backgrounds = [np.full((32, 48, 3), level, np.uint8) for level in levels]
    mask = np.pad(np.ones((16, 24), bool), ((8, 8), (12, 12)))
    stripes = np.broadcast_to((np.arange(32) // 4 % 2 * 255).astype(np.uint8)[:, None, None], (32, 48, 3))
    return backgrounds, [np.where(mask[..., None], stripes, photo) for photo in backgrounds], mask


def preset(**changes):
    quick = {"size": 8, "n_updates": 150, "model": {"guide_rounds": 4, "shape_updates": 100}}
    return PixelForeground(**quick | {"random_state": 0} | changes)


@pytest.mark.parametrize(
    ("changes", "binary", "n_masks"),
    [({}, False, 0), ({"colour": True, "occlusion": True}, False, 2), ({}, True, 2)],
)
def test_finds_the_object_at_the_photos_own_size(changes, binary, n_masks):
    backgrounds, photos, mask = pictures(40, binary)
    model = preset(**changes).fit_background(backgrounds).fit(photos, dict.fromkeys(range(n_masks), mask))
    assert model.model_.units == ("bernoulli" if binary else "beta")
    visible, completed = model.predict_proba(photos[-1])
    assert visible.dtype == np.float32 and (completed >= visible - 1e-6).all()
    assert ((visible > 0.5) == mask).mean() > 0.9
    loaded = clone(model).set_state(model.get_state())
    loaded.predict_proba(photos[0])
    assert np.array_equal(loaded.predict_proba(photos[-1])[0], visible)


def test_background_must_fit_the_settings():
    state = preset(n_updates=1).fit_background(pictures(2)[0]).get_background()
    with pytest.raises(InputError, match="size 8 in grey"):
        preset(colour=True).set_background(state)


def test_the_command_finds_toys_with_its_defaults(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toys = public_toys(500, family="crosses")
    photos = as_photos(toys.images)
    for name, own in {"with": photos[:400], "without": sample_photos("train")}.items():
        (tmp_path / name).mkdir()
        for k, photo in enumerate(own):
            Image.fromarray(photo).save(f"{name}/{k}.png")
    options = ["--backgrounds", "without", "--preset", "paper", "--out", "m.safetensors"]
    assert main(["train-foreground", "with", *options]) == 0
    model = ForegroundSegmenter.load("m.safetensors")
    assert model.preset_.size == 16  # Small photos are not enlarged.
    assert np.mean(np.array(model.predict(photos[400:])) == toys.visible[400:]) > 0.94


def test_a_background_without_pictures_still_serves():
    """Those of format 1 hold none."""
    backgrounds, photos, mask = pictures(40)
    state = preset().fit_background(backgrounds).get_background()
    del state["clutter"]
    visible, _ = preset().set_background(state).fit(photos).predict_proba(photos[0])
    assert ((visible > 0.5) == mask).mean() > 0.9
