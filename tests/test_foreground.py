"""``wrbm train-foreground`` and ``ForegroundSegmenter``; the presets have their own tests."""

import shutil

import numpy as np
import pytest
from PIL import Image

from wrbmlib import ForegroundSegmenter, InputError
from wrbmlib.cli import main
from wrbmlib.files.masks import read_mask
from wrbmlib.masked.preset import PixelForeground
from wrbmlib.scores import foreground_iou


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Bright discs on dark noise, three of them with a mask, and the noise alone."""
    root, rng = tmp_path_factory.mktemp("discs"), np.random.default_rng(0)
    for name in ("photos", "backgrounds", "masks", "truth"):
        (root / name).mkdir()
    for i in range(24):
        inside = np.hypot(*np.mgrid[:48, :56] - rng.uniform(21, 29, (2, 1, 1))) < 14
        behind, empty = rng.integers(30, 90, (2, 48, 56, 3), np.uint8)
        Image.fromarray(np.where(inside[..., None], np.uint8([240, 200, 90]), behind)).save(
            root / f"photos/{i}.jpg"
        )
        Image.fromarray(empty).save(root / f"backgrounds/{i}.jpg")
        for name in ["truth", "masks"][: 1 + (i < 3)]:
            Image.fromarray(inside).save(root / name / f"{i}.png")
    return root


@pytest.mark.parametrize(("preset", "size"), [("paper", 12), ("default", 140)])
def test_train_save_the_background_and_segment(folder, backbone, tmp_path, preset, size):
    model, background, out = (str(tmp_path / name) for name in ("m.safetensors", "b.safetensors", "out"))
    photos = str(folder / "photos")
    inputs = [photos, "--backgrounds", str(folder / "backgrounds"), "--masks", str(folder / "masks")]
    options = ["--preset", preset, "--size", str(size), "--backbone", backbone, "--occlusion"]
    assert main(["train-foreground", *inputs, *options, "--out", model, "--save-background", background]) == 0
    assert main(["segment", model, photos, "--out", out, "--backgrounds", background]) == 0
    assert (tmp_path / "out/classes.txt").read_text().split() == ["background", "foreground"]
    truth, visible, completed = (
        np.stack([read_mask(where / f"{i}.png") > 0 for i in range(3, 24)])
        for where in (folder / "truth", tmp_path / "out/masks", tmp_path / "out/completed")
    )
    assert foreground_iou(truth, visible) > 70 and (completed >= visible).all()
    assert np.array_equal(
        ForegroundSegmenter.load(model).predict_proba(folder / "photos/3.jpg") > 0.5, visible[0]
    )
    assert main(["segment", model, photos, "--out", out, "--tags", "tags.csv"]) == 1
    with pytest.raises(InputError, match=f"for the {preset} preset"):
        ForegroundSegmenter("paper" if preset == "default" else "default").fit(photos, background)


def test_masks_of_another_size_or_with_no_photo_are_named_together(folder, tmp_path):
    Image.new("L", (5, 5)).save(tmp_path / "1.png")
    Image.new("L", (56, 48)).save(tmp_path / "orphan.png")
    with pytest.raises(InputError, match=r"(?s)orphan.png: no such photo.*1.png.*\(5, 5\).*\(48, 56\)"):
        ForegroundSegmenter("paper").fit(folder / "photos", folder / "backgrounds", tmp_path)


def test_masks_that_are_arrays_are_checked_too(backbone):
    photos, mask = np.zeros((2, 4, 6, 3), np.uint8), np.eye(4, 6, dtype=bool)
    for masks, cause in [
        ({0: mask.T}, "height"),
        ({-1: mask}, "no such photo"),
        ({0: mask | True}, "all object"),
    ]:
        with pytest.raises(InputError, match=cause):
            PixelForeground().fit(photos, masks)
        with pytest.raises(InputError, match=cause):
            ForegroundSegmenter(backbone=backbone).fit(photos, masks=masks)


def test_the_default_preset_needs_no_backgrounds(folder, backbone, tmp_path, capsys):
    model = str(tmp_path / "m.safetensors")
    command = ["train-foreground", str(folder / "photos"), "--out", model, "--backbone", backbone]
    assert main([*command, "--preset", "paper"]) == 1
    assert "give --backgrounds" in capsys.readouterr().err
    assert main([*command, "--save-background", str(tmp_path / "b.safetensors")]) == 1
    assert "needs --backgrounds" in capsys.readouterr().err
    assert main([*command, "--size", "140"]) == 0
    assert "Estimated quality" in capsys.readouterr().out
    loaded = ForegroundSegmenter.load(model)
    assert (
        foreground_iou(read_mask(folder / "truth/3.png") > 0, loaded.predict(folder / "photos/3.jpg") > 0)
        > 85
    )
    with pytest.raises(InputError, match="none to save"):
        loaded.save_background(tmp_path / "b.safetensors")


def test_photos_of_the_object_are_never_backgrounds(folder, tmp_path, monkeypatch):
    mixed = shutil.copytree(folder / "backgrounds", tmp_path / "all")
    photos = shutil.copytree(folder / "photos", mixed / "with-it")
    shutil.copy(photos / "5.jpg", mixed / "a copy.jpg")
    seen = []
    monkeypatch.setattr(PixelForeground, "fit_background", lambda self, given: seen.append(np.stack(given)))
    monkeypatch.setattr(PixelForeground, "fit", lambda self, *_: self)
    monkeypatch.setattr(PixelForeground, "get_state", lambda self: {})
    for given in (photos, sorted(photos.iterdir())):
        ForegroundSegmenter("paper").fit(given, mixed)
    assert [(len(given), given.max() < 150) for given in seen] == [(24, True)] * 2
    with pytest.raises(InputError, match="Every background"):
        ForegroundSegmenter("paper").fit(photos, photos)
