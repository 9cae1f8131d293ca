"""Masks as drawing tools save them."""

import numpy as np
import pytest
from PIL import Image

from wrbmlib import InputError
from wrbmlib.files.masks import palette, read_foreground, read_mask, write_mask

PHOTO = np.kron(
    [[[200, 30, 30], [30, 200, 30], [0, 0, 0]], [[30, 30, 200], [255] * 3, [90] * 3]], np.ones((16, 16, 1))
)
PHOTO = PHOTO.astype(np.uint8)
GREY = PHOTO[..., 0]


def test_palette_masks_keep_their_indices_and_have_distinct_colours(tmp_path):
    mask = np.arange(256, dtype=np.uint8).reshape(16, 16)
    write_mask(tmp_path / "m.png", mask, ["background"])
    assert Image.open(tmp_path / "m.png").mode == "P"
    assert np.array_equal(read_mask(tmp_path / "m.png"), mask)
    assert len(np.unique(palette(["background"]), axis=0)) == 256
    Image.fromarray(PHOTO).save(tmp_path / "m.png")
    with pytest.raises(InputError, match="colours, not class indices"):
        read_mask(tmp_path / "m.png")


def test_foreground_masks_however_they_were_drawn(tmp_path):
    inside = GREY == 200
    white = 255 * inside.astype(np.uint8)
    images = {
        "bits.png": Image.fromarray(inside),
        "ones.png": Image.fromarray(inside.astype(np.uint8)),
        "deep.png": Image.fromarray(256 * inside.astype(np.uint16)),
        "opaque.png": Image.fromarray(white).convert("RGBA"),
        "palette.png": Image.fromarray(white).convert("RGB").quantize(),
        "black-on-clear.png": Image.fromarray(np.dstack([0 * PHOTO, white])),
        "cut-out.png": Image.fromarray(
            np.dstack([np.arange(PHOTO.size, dtype=np.uint8).reshape(PHOTO.shape) // 99, white])
        ),
        "lossy.webp": Image.fromarray(white),
        "lossy.jpg": Image.fromarray(white),
    }
    for name, image in images.items():
        image.save(tmp_path / name)
        assert np.array_equal(read_foreground(tmp_path / name), inside), name
