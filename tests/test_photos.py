"""Photos and masks as cameras and editors save them."""

import json
import struct
import zlib

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from wrbmlib import InputError
from wrbmlib.files.masks import palette, read_foreground, read_mask, write_mask
from wrbmlib.files.names import Finder, find_pictures, mask_names, stem
from wrbmlib.files.photos import as_photo, read_photo, unreadable

PHOTO = np.kron(
    [[[200, 30, 30], [30, 200, 30], [0, 0, 0]], [[30, 30, 200], [255] * 3, [90] * 3]], np.ones((16, 16, 1))
)
PHOTO = PHOTO.astype(np.uint8)
GREY = PHOTO[..., 0]


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("rgb.PNG", Image.fromarray(PHOTO), PHOTO),
        ("alpha.png", Image.fromarray(PHOTO).convert("RGBA"), PHOTO),
        ("clear.png", Image.fromarray(np.dstack([PHOTO, 0 * GREY])), 255 + 0 * PHOTO),
        ("palette.png", Image.fromarray(PHOTO).quantize(), PHOTO),
        ("cmyk.tif", Image.fromarray(PHOTO).convert("CMYK"), PHOTO),
        ("cmyk.JPG", Image.fromarray(PHOTO).convert("CMYK"), PHOTO),
        ("grey.png", Image.fromarray(GREY), GREY[..., None]),
        ("grey-alpha.png", Image.fromarray(GREY).convert("LA"), GREY[..., None]),
        ("16-bit.png", Image.fromarray(GREY.astype(np.uint16) * 257), GREY[..., None]),
        ("16-bit.tif", Image.fromarray(GREY.astype(np.uint16) * 257), GREY[..., None]),
        ("float.tif", Image.fromarray(GREY / np.float32(255)), GREY[..., None]),
    ],
)
def test_every_mode_reads_as_the_picture_it_shows(tmp_path, name, image, expected):
    image.save(tmp_path / name, **{"quality": 100} if "JPG" in name else {})
    photo = read_photo(tmp_path / name)
    assert (photo.shape, photo.dtype) == (PHOTO.shape, np.uint8)
    assert np.abs(photo.astype(int) - expected).max() <= ("JPG" in name) * 2


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, 1), (8, 3)])
def test_exif_rotation_applies_to_photos_and_masks(tmp_path, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    for array, read in [(PHOTO, read_photo), (GREY, read_mask), (GREY > 0, read_foreground)]:
        Image.fromarray(np.rot90(array, turns)).save(tmp_path / "a.png", exif=exif)
        assert np.array_equal(read(tmp_path / "a.png"), array)


def test_arrays_and_tensors_are_photos_too():
    for source in (PHOTO / 255, torch.tensor(PHOTO), PHOTO.astype(np.uint16) * 257, Image.fromarray(PHOTO)):
        assert np.array_equal(as_photo(source), PHOTO)
    for bad in (PHOTO.astype(float), PHOTO.transpose(2, 0, 1), np.full((4, 4), np.nan)):
        with pytest.raises(InputError, match="A photo"):
            as_photo(bad)


@pytest.mark.parametrize("side", [11_500, 60_000])
def test_a_huge_photo_is_refused_by_its_header(tmp_path, side):
    Image.fromarray(GREY).save(path := tmp_path / "huge.png")
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(InputError, match="huge.png.*120 megapixels"):
        read_photo(path)


def test_all_unreadable_photos_are_found(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (99, 99, 3), np.uint8)).save(
        tmp_path / "good.jpg"
    )
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "good.jpg").read_bytes()[:3000])
    (tmp_path / "text.jpg").write_text("hello")
    problems = unreadable([tmp_path / f"{name}.jpg" for name in ("cut", "good", "text", "gone")])
    assert [name for name in ("cut", "good", "text", "gone") if f"{name}.jpg" in str(problems)] == [
        "cut",
        "text",
        "gone",
    ]


def test_stray_files_and_our_own_output_are_not_photos(tmp_path):
    stray = [
        ".DS_Store",
        "._a.jpg",
        "Thumbs.db",
        "__MACOSX/a.jpg",
        ".git/a.png",
        "out/wrbm.json",
        "out/masks/a.png",
    ]
    for name in ["a.JPG", "été/b.png", "masks/c.png", *stray]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    record = {"model": "", "protocol": "", "photos": {"a.jpg": {"hashes": {"masks/a.png": ""}}}}
    (tmp_path / "out/wrbm.json").write_text(json.dumps(record))
    (tmp_path / "été/loop").symlink_to(tmp_path)
    assert find_pictures(tmp_path) == ["a.JPG", "masks/c.png", "été/b.png"]
    assert find_pictures(tmp_path, without=[tmp_path / "masks"]) == ["a.JPG", "été/b.png"]


@given(st.sets(st.sampled_from(["a.jpg", "a.png", "a.jpg.png", "b.jpg", "d/a.jpg", "a.b.jpg", "c.JPG"])))
def test_each_photo_has_its_own_mask_name_which_leads_back_to_it(photos):
    photos = sorted(photos)
    assert [Finder(photos)(stem(name)) for name in mask_names(photos)] == photos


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
