"""Model files of every released format still open, and label a photo as they did.

``released/format-1`` holds one tiny model of each kind and preset, each with its mask of ``photo.png``.
Never regenerate these files: add a folder for a new format, and migrate the old ones.
"""

from pathlib import Path

import numpy as np
import pytest

from wrbmlib import ForegroundSegmenter, Segmenter
from wrbmlib.cli import main
from wrbmlib.files import modelfile
from wrbmlib.files.masks import read_mask
from wrbmlib.files.photos import read_photo
from wrbmlib.rbm.arrays import unnest

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("name", ["tag-paper", "tag-default", "foreground-paper", "foreground-default"])
def test_format_1(name, tmp_path):
    model = RELEASED / "format-1" / f"{name}.safetensors"
    arguments = [model, RELEASED / "photo.png", "--out", tmp_path, "--backbone", RELEASED / "backbone"]
    assert main(["segment", *map(str, arguments)]) == 0
    expected = read_mask(model.with_suffix(".png"))
    assert 0.05 < np.mean(expected > 0) < 0.95
    assert np.mean(read_mask(tmp_path / "masks/photo.png") == expected) > 0.96


@pytest.mark.parametrize(("name", "kind"), [("tag", Segmenter), ("foreground", ForegroundSegmenter)])
def test_a_migrated_model_is_saved_in_the_current_format(name, kind, tmp_path):
    model = kind.load(RELEASED / f"format-1/{name}-default.safetensors", RELEASED / "backbone")
    model.save(path := tmp_path / "m.safetensors")
    assert modelfile.read_model(path, name)[0]["version"] == modelfile.VERSION
    assert np.array_equal(
        kind.load(path).predict(RELEASED / "photo.png"), model.predict(RELEASED / "photo.png")
    )


@pytest.fixture
def background(tmp_path, monkeypatch):
    """The released foreground model's background, as ``--save-background`` wrote it in format 1."""
    state = modelfile.read_model(RELEASED / "format-1/foreground-default.safetensors", "foreground")[1]
    arrays = unnest(state, "background") | {"backbone": state["backbone"]}
    with monkeypatch.context() as patch:
        patch.setattr(modelfile, "VERSION", 1)
        modelfile.write_model(tmp_path / "b.safetensors", {"kind": "background", "preset": "default"}, arrays)
    return tmp_path / "b.safetensors"


def test_a_background_of_format_1_serves_a_model_of_format_1(background, tmp_path):
    model = RELEASED / "format-1/foreground-default.safetensors"
    arguments = [model, RELEASED / "photo.png", "--out", tmp_path / "out", "--backgrounds", background]
    assert main(["segment", *map(str, arguments), "--backbone", str(RELEASED / "backbone")]) == 0
    assert np.mean(read_mask(tmp_path / "out/masks/photo.png") == read_mask(model.with_suffix(".png"))) > 0.96


def test_a_background_of_format_1_serves_a_new_model(background):
    photo = read_photo(RELEASED / "photo.png")
    expected = read_mask(RELEASED / "format-1/foreground-default.png")
    photos = [photo[::-1], photo[:, ::-1], photo[::-1, ::-1], photo[1:, 1:]]
    model = ForegroundSegmenter(backbone=RELEASED / "backbone").fit(photos, background)
    assert np.mean(model.predict(photo) == expected) > 0.9
    assert np.mean(model.set_background(background).predict(photo) == expected) > 0.9
