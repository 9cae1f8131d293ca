"""Photos as cameras and editors save them."""

import struct
import zlib
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from wrbmlib import InputError
from wrbmlib.files.photos import as_photo, opened, read_photo, unreadable, upright

PHOTO = np.kron(
    [[[200, 30, 30], [30, 200, 30], [0, 0, 0]], [[30, 30, 200], [255] * 3, [90] * 3]], np.ones((16, 16, 1))
)
PHOTO = PHOTO.astype(np.uint8)
GREY = PHOTO[..., 0]
DEEP, DEEP_GREY = PHOTO.astype(np.uint16), GREY.astype(np.uint16)
PLANES = np.moveaxis(PHOTO, 2, 0)
INFRARED = GREY[::-1] // 2 + 20
CUT = np.where(GREY == 200, 0, np.where(GREY == 90, 102, 255)).astype(np.uint8)
HEIC = Path(__file__).parent / "heic"
# What is stored for each orientation, by the EXIF standard's account of row 0 and column 0.
STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: a.swapaxes(0, 1)[::-1],
    7: lambda a: a.swapaxes(0, 1)[::-1, ::-1],
    8: lambda a: a.swapaxes(0, 1)[:, ::-1],
}


def shows(path, expected, within=0):
    photo, expected = read_photo(path), np.atleast_3d(expected)
    assert (photo.shape, photo.dtype) == ((*expected.shape[:2], 3), np.uint8)
    assert np.abs(photo.astype(int) - expected).max() <= within
    assert not unreadable([path])


def refused(path, words):
    with pytest.raises(InputError, match=f"{path.name}: .*{words}") as caught:
        read_photo(path)
    assert unreadable([path]) == [str(caught.value)]


def on_white(colour):
    return np.round(255 - (255.0 - np.atleast_3d(colour)) * CUT[..., None] / 255)


def encoded(light):
    """Linear light from 0 to 1 as sRGB levels, by the standard's formula."""
    light = light.clip(0, 1)
    return np.round(255 * np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055))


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


@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_is_applied_once(tmp_path, orientation):
    exif, stored = Image.Exif(), STORED[orientation]
    exif[0x0112] = orientation
    for name in ("a.png", "a.webp", "a.tif"):
        Image.fromarray(stored(PHOTO)).save(tmp_path / name, exif=exif, lossless=True)
        shows(tmp_path / name, PHOTO)
    Image.fromarray(stored(DEEP_GREY * 16)).save(tmp_path / "deep.png", exif=exif)
    shows(tmp_path / "deep.png", GREY)
    Image.fromarray(stored(PHOTO)).quantize().save(tmp_path / "palette.png", exif=exif)
    with opened(tmp_path / "palette.png") as image:
        assert upright(image).mode == "P"
        assert np.array_equal(as_photo(upright(image)), PHOTO)


def exif_block(*entries):
    body = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + body + bytes(4)


TURN = (0x0112, 3, 1, b"\6")


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
@pytest.mark.parametrize(
    ("exif", "orientation"),
    [
        (exif_block(TURN, (0x011A, 2, 3, b"72")), 6),  # The resolution as text
        (exif_block((0x010F, 11, 1, b"\0\0\x80?"), TURN), 6),  # The maker as a float
        (exif_block(TURN, (0x8769, 4, 1, b"\xff\xff")), 6),  # A pointer past the end
        (exif_block((0x0112, 2, 2, b"6")), 6),
        (exif_block((0x0112, 1, 1, b"\6")), 6),
        (exif_block((0x0112, 4, 1, b"\6")), 6),
        (exif_block((0x0112, 3, 1, b"\0")), 1),
        (exif_block(TURN)[:12], 1),
        (exif_block(TURN)[:20], 1),
        (b"Exif\0\0not a block at all", 1),
    ],
)
def test_odd_exif_does_not_stop_a_photo(tmp_path, name, exif, orientation):
    Image.fromarray(STORED[orientation](GREY)).save(tmp_path / name, exif=exif, quality=100, lossless=True)
    shows(tmp_path / name, GREY, 1)


@pytest.mark.parametrize("name", ["turned", "10-bit", "burst"])
def test_heic_is_its_primary_picture_upright(name):
    shows(HEIC / f"{name}.heic", PHOTO, 3)


def test_heic_colours_given_as_codes():
    light = np.where(PHOTO < 11, PHOTO / 255 / 12.92, ((PHOTO / 255 + 0.055) / 1.055) ** 2.4)
    p3_to_srgb = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])
    shows(HEIC / "p3.heic", encoded(light @ p3_to_srgb.T), 4)
    refused(HEIC / "hdr.heic", "HDR.*JPEG")


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_profiles_are_converted_to_srgb(tmp_path, suffix):
    path, dull = tmp_path / f"a{suffix}", PHOTO // 3 + 80
    adobe_to_srgb = np.array([[1.3984, -0.3984, 0], [0, 1, 0], [0, -0.0429, 1.0429]])
    adobe = imagecodecs.cms_profile("adobergb"), encoded((dull / 255) ** 2.2 @ adobe_to_srgb.T)
    linear = imagecodecs.cms_profile("gray", gamma=1.0), encoded(GREY / 255)
    for image, (profile, expected) in [
        (Image.fromarray(dull), adobe),
        (Image.fromarray(dull).quantize(), adobe),
        (Image.fromarray(np.dstack([dull, CUT])), (adobe[0], on_white(adobe[1]))),
        (Image.fromarray(GREY), linear),
        (Image.fromarray(DEEP_GREY * 257), linear),
        (Image.fromarray(np.dstack([GREY, CUT])), (linear[0], on_white(linear[1]))),
    ]:
        image.save(path, icc_profile=profile)
        shows(path, expected, 2)


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_cmyk_follows_its_profile(tmp_path, name):
    # A press on which any mix without black prints as L* = 50.2, which is level 119 of sRGB.
    identity, ramp = (np.eye(3) * 65536).astype(">i4").tobytes(), bytes(range(256))
    corners = bytes([128, 128, 128, 0, 128, 128]) * 8
    table = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + identity + ramp * 4 + corners + ramp * 3
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(table), 0x02100000, b"prtrCMYKLab ", b"acsp")
    profile = header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table
    Image.new("CMYK", (48, 32), (200, 90, 150, 0)).save(tmp_path / name, icc_profile=profile)
    shows(tmp_path / name, 0 * GREY + 119, 1)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_srgb_damaged_and_mismatched_profiles_change_nothing(tmp_path, mode):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    other = (
        imagecodecs.cms_profile("gray", gamma=1.0) if mode == "RGB" else imagecodecs.cms_profile("adobergb")
    )
    image = Image.fromarray(PHOTO).convert(mode)
    image.save(tmp_path / "clean.jpg")
    for profile in (srgb, srgb[:200], b"nonsense", other):
        image.save(tmp_path / "a.jpg", icc_profile=profile)
        shows(tmp_path / "a.jpg", read_photo(tmp_path / "clean.jpg"))


RGB = {"photometric": "rgb"}
BANDS = {"photometric": "minisblack", "planarconfig": "contig"}
TIFFS = {
    "packed 12-bit": (DEEP_GREY * 16, {"bitspersample": 12}, GREY),
    "dark packed 12-bit": (DEEP_GREY // 8 * 16, {"bitspersample": 12}, GREY // 8),
    "4-bit": (GREY // 17, {"bitspersample": 4}, GREY // 17 * 17),
    "planar": (PLANES * np.uint16(257), RGB | {"planarconfig": "separate"}, PHOTO),
    "big, tiled": (
        DEEP * 16,
        {"bigtiff": True, "byteorder": ">", "tile": (16, 16), "compression": "lzw"},
        PHOTO,
    ),
    "inverted": (255 - GREY, {"photometric": "miniswhite"}, GREY),
    "inverted 16-bit": (65535 - DEEP_GREY * 257, {"photometric": "miniswhite"}, GREY),
    "inverted bilevel": (GREY < 99, {"photometric": "miniswhite"}, (GREY > 99) * 255),
    "dark 16-bit": (DEEP // 8 * 257, {}, PHOTO // 8),
    "signed 8-bit": ((GREY - np.int16(128)).astype(np.int8), {}, GREY),
    "signed 16-bit": ((GREY // 2 * np.int32(257) - 32768).astype(np.int16), {}, GREY // 2),
    "signed, none negative": (GREY * np.int16(128), {}, GREY),
    "signed, narrow": (GREY * np.int16(12) - 1024, {}, GREY),
    "32-bit": (GREY // 2 * np.uint32(16843009), {}, GREY // 2),
    "12 bits in 32": (GREY * np.int32(16), {}, GREY),
    "half floats": ((PHOTO / 255).astype(np.float16), RGB, PHOTO),
    "floats to 255": (PHOTO // 2 * 1.0, RGB, PHOTO // 2),
    "floats that overshoot": (np.where(GREY == 255, 1.05, GREY / 255), {}, GREY),
    "floats about zero": (GREY / 40 - 3, {}, GREY),
    "tiny floats": (GREY * 1e-7, {}, GREY),
    "NaN": (np.where(GREY == 0, np.nan, np.where(GREY == 255, np.inf, GREY / 255)), {}, GREY),
    "no data": (np.where(GREY == 0, -9999, GREY / 255), {"extratags": [(42113, "s", 0, "-9999")]}, GREY),
    "gaps": (np.where(GREY == 0, -3.4e38, GREY / 255).astype(np.float32), {}, GREY),
    "only a reduced page": (GREY, {"subfiletype": 1}, GREY),
    "palette": (255 - GREY, {"colormap": np.tile(np.arange(256, dtype="u2")[::-1] * 257, (3, 1))}, GREY),
    "pale CMYK": (np.dstack([DEEP // 8 * 256, 0 * GREY]), {"photometric": "separated"}, 255 - PHOTO // 8),
    "infrared called alpha": (np.dstack([PHOTO, INFRARED]), RGB, PHOTO),
    "unnamed fourth band": (np.dstack([PHOTO, CUT]), RGB | {"extrasamples": [0]}, PHOTO),
    "colour and two bands": (np.dstack([PHOTO, CUT, CUT]), BANDS | RGB | {"extrasamples": [0, 0]}, PHOTO),
    "alpha": (np.dstack([DEEP * 16, CUT * np.uint16(257)]), RGB, on_white(PHOTO)),
    "premultiplied": (
        np.dstack([PHOTO * (CUT / 255)[..., None], CUT]).astype(np.uint8),
        RGB | {"extrasamples": [1]},
        on_white(PHOTO),
    ),
    "two bands": (np.dstack([GREY, INFRARED]), BANDS, GREY),
    "three bands": (PHOTO, BANDS, PHOTO),
    "four bands": (np.dstack([PHOTO, INFRARED]), BANDS, PHOTO),
    "ImageJ channels": (PLANES, {"imagej": True, "metadata": {"axes": "CYX"}}, PHOTO),
    "OME channels": (PLANES[:2], {"ome": True, "metadata": {"axes": "CYX"}}, PHOTO * [1, 1, 0]),
    "axes of length 1": (GREY[None, ..., None], {}, GREY),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_scientific_tiff(tmp_path, kind):
    stored, options, expected = TIFFS[kind]
    tifffile.imwrite(tmp_path / "a.tif", stored, **options)
    shows(tmp_path / "a.tif", expected)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [(mode, "tiff_lzw") for mode in ("1", "P", "PA", "LA", "CMYK", "YCbCr", "LAB")]
    + [(mode, "jpeg") for mode in ("L", "RGB", "YCbCr", "CMYK")]
    + [("1", "group4"), ("RGB", "packbits")],
)
def test_tiff_as_libtiff_writes_it(tmp_path, mode, compression):
    image = Image.fromarray(PHOTO).convert(mode)
    image.save(tmp_path / "misnamed.jpg", "TIFF", compression=compression)
    shows(tmp_path / "misnamed.jpg", np.asarray(image.convert("RGB")), 4 * (compression == "jpeg"))


@pytest.mark.parametrize("options", [{}, {"ome": True}])
def test_pyramids_and_thumbnails_are_not_pages(tmp_path, options):
    with tifffile.TiffWriter(tmp_path / "a.tif", **options) as file:
        file.write(PHOTO, subifds=1)
        file.write(PHOTO[::2, ::2], subfiletype=1)
        file.write(PHOTO[::5, ::5], subfiletype=1)
    shows(tmp_path / "a.tif", PHOTO)


def test_planar_jpeg_tiff(tmp_path):
    planes = np.moveaxis(np.asarray(Image.fromarray(PHOTO).convert("YCbCr")), 2, 0)
    options = {"photometric": "ycbcr", "planarconfig": "separate", "subsampling": (1, 1)}
    tifffile.imwrite(tmp_path / "a.tif", planes, compression="jpeg", **options)
    shows(tmp_path / "a.tif", PHOTO, 4)


def test_avif_with_the_brand_that_heic_shares(tmp_path):
    Image.fromarray(GREY).save(path := tmp_path / "a.avif", quality=100)
    path.write_bytes(path.read_bytes().replace(b"ftypavif", b"ftypmif1"))
    shows(path, GREY, 1)


def test_each_file_of_an_ome_set_is_a_photo(tmp_path):
    planes = [f'<TiffData FirstZ="{z}"><UUID FileName="{z}.tif">id{z}</UUID></TiffData>' for z in (0, 1)]
    sizes = 'SizeX="48" SizeY="32" SizeZ="2" SizeC="1" SizeT="1" DimensionOrder="XYZCT" Type="uint8"'
    for z in (0, 1):
        text = f'<OME UUID="id{z}"><Image><Pixels {sizes}>{"".join(planes)}</Pixels></Image></OME>'
        tifffile.imwrite(tmp_path / f"{z}.tif", PLANES[z], description=text, metadata=None)
    assert tifffile.imread(tmp_path / "1.tif").shape == (2, 32, 48)
    shows(tmp_path / "1.tif", PLANES[1])


def test_stacks_and_animations_are_refused(tmp_path):
    path = tmp_path / "a.tif"
    for stored, options, words in [
        (PLANES, {"photometric": "minisblack"}, "3 pages.*save each"),
        (PLANES, {"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}}, "3 pages"),
        (np.stack([PLANES] * 2), {"imagej": True, "metadata": {"axes": "TCYX"}}, "2 pages"),
        (np.stack([GREY] * 4), {"imagej": True, "metadata": {"axes": "CYX"}}, r"bands \(4\).*RGB"),
        (np.stack([PHOTO] * 2), {"ome": True, "metadata": {"axes": "CYXS"}}, r"bands \(6\).*RGB"),
        (GREY * 1j, {}, "not grey or colour"),
        (np.dstack([GREY] * 5), BANDS, r"bands \(5\).*RGB"),
    ]:
        tifffile.imwrite(path, stored, **options)
        refused(path, words)
    photo = Image.fromarray(PHOTO)
    photo.save(path, save_all=True, append_images=[photo.crop((0, 0, 9, 20))])
    refused(path, "2 pages")
    for name in ("a.gif", "a.png", "a.webp"):
        photo.save(tmp_path / name, save_all=True, append_images=[photo.rotate(180)])
        refused(tmp_path / name, "animation; save each")


def test_a_phone_jpeg_with_a_second_picture_is_one_photo(tmp_path):
    photo = Image.fromarray(GREY)
    photo.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[photo.rotate(180)], quality=100)
    shows(tmp_path / "a.jpg", GREY, 1)


@given(st.sampled_from([8, 10, 12, 14, 16]), st.sampled_from([(), (3,)]), st.integers(0, 999))
def test_a_photo_reads_alike_at_every_depth(tmp_path_factory, bits, bands, seed):
    random = np.random.default_rng(seed)
    photo = random.integers(0, 256, (*random.integers(1, 9, 2), *bands), np.uint8)
    photo.flat[0] = random.integers(65, 256)
    stored = np.round(photo / 255 * (2**bits - 1)).astype(np.uint16)
    assert (as_photo(stored) == np.atleast_3d(photo)).all()
    for name in ("deep.png", "deep.tif"):
        cv2.imwrite(path := tmp_path_factory.getbasetemp() / name, stored[..., ::-1] if bands else stored)
        shows(path, photo)


def test_a_fourth_band_is_transparency_in_a_deep_png_and_in_an_array_of_a_cut_out(tmp_path):
    cv2.imwrite(tmp_path / "a.png", np.dstack([DEEP[..., ::-1] * 16, CUT * np.uint16(257)]))
    shows(tmp_path / "a.png", on_white(PHOTO))
    assert np.array_equal(as_photo(np.dstack([PHOTO, CUT]) / 255), on_white(PHOTO))
    assert np.array_equal(as_photo(np.dstack([PHOTO, INFRARED])), PHOTO)


def test_a_huge_tiff_is_refused_by_its_header(tmp_path):
    tifffile.imwrite(path := tmp_path / "huge.tif", GREY, metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages[0].tags[tag].overwrite(60_000)
    refused(path, "120 megapixels")


@pytest.mark.parametrize("kept", [0.01, 0.3, 0.9])
def test_files_that_are_cut_short_are_refused(tmp_path, kept):
    noise = np.random.default_rng(0).integers(0, 65536, (40, 40, 3), np.uint16)
    cv2.imwrite(tmp_path / "a.png", noise)
    tifffile.imwrite(tmp_path / "raw.tif", noise)
    tifffile.imwrite(tmp_path / "lzw.tif", noise, compression="lzw", rowsperstrip=8)
    tifffile.imwrite(tmp_path / "tiled.tif", noise, tile=(16, 16))
    tifffile.imwrite(tmp_path / "jpeg.tif", noise.astype(np.uint8), compression="jpeg")
    for source in [*tmp_path.iterdir(), HEIC / "turned.heic"]:
        data = source.read_bytes()
        (path := tmp_path / source.name).write_bytes(data[: int(kept * len(data))])
        refused(path, "PNG")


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


def test_a_dead_pixel_does_not_darken_12_bit_data():
    deep, expected = GREY.astype(np.uint16) * 16, GREY.copy()
    deep[0, 0], expected[0, 0] = 65535, 255
    assert np.array_equal(as_photo(deep)[..., 0], expected)
