"""Photos as cameras and editors save them."""

import struct
import zlib

import numpy as np
import pytest
import torch
from PIL import Image

from wrbmlib import InputError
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
def test_exif_rotation_applies(tmp_path, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(PHOTO, turns)).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_photo(tmp_path / "a.png"), PHOTO)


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
