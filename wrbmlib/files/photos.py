"""Photos as cameras and editors save them, read as upright 8-bit sRGB arrays."""

import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import pi_heif
from PIL import AvifImagePlugin, ExifTags, Image, UnidentifiedImageError  # noqa: F401

from wrbmlib.errors import InputError
from wrbmlib.files import tiff
from wrbmlib.files.pixels import TOO_LARGE, check_size, eight_bits, flatten, transparency
from wrbmlib.progress import progress

pi_heif.register_heif_opener()  # After AvifImagePlugin, as both claim files of the brand mif1.
# Pillow warns of odd metadata, and of sizes within our limit. A filter for each call is not thread-safe.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Jpeg|Png|Tiff)ImagePlugin")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# HEIF may give its colours as codes of ITU-T H.273 in place of a profile.
_PRIMARIES = {  # x, y and Y of red, green and blue
    9: (0.708, 0.292, 1, 0.170, 0.797, 1, 0.131, 0.046, 1),  # BT.2020
    12: (0.680, 0.320, 1, 0.265, 0.690, 1, 0.150, 0.060, 1),  # Display P3
}
_HDR_CURVES = (16, 18)  # PQ and HLG


@contextmanager
def _named(path: Path, explained: type[Exception] = InputError) -> Iterator[None]:
    """Turn any failure into an error that names the file. ``explained`` errors carry their own advice."""
    try:
        yield
    except Image.DecompressionBombError:
        raise InputError(f"{path}: {TOO_LARGE}") from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: not a picture that can be read; save it as JPEG or PNG") from None
    except explained as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # Decoders fail on damaged files with errors of every type.
        damaged = f"cannot be decoded ({str(error).strip()}); copy it again, or export it as JPEG or PNG"
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or damaged}") from None


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """An undecoded picture. Whatever goes wrong while it is open becomes an error that names it."""
    with _named(path, ValueError), Image.open(path) as image:
        check_size(*image.size)
        yield image


def upright(image: Image.Image) -> Image.Image:
    """The decoded picture, turned as its EXIF orientation says, with the same mode and palette."""
    # Pillow's exif_transpose also writes the EXIF block anew, which fails on any entry of the wrong type.
    image.load()
    try:
        entry = image.getexif().get(ExifTags.Base.Orientation, 1)
        turn = _TURNS[ord(entry) if isinstance(entry, bytes) else int(entry)]
    except KeyError, ValueError, TypeError, SyntaxError, ArithmeticError, struct.error:
        return image
    turned = image.transpose(turn)
    turned.getexif()[ExifTags.Base.Orientation] = 1
    return turned


def read_photo(path: Path) -> np.ndarray:
    """The photo at a path, of shape (height, width, 3)."""
    return _read(path, draft=False)


def _read(path: Path, draft: bool) -> np.ndarray:
    with _named(path), path.open("rb") as file:
        if file.read(4) in tiff.SIGNATURES:
            return _rgb(tiff.read_tiff(path))
        image = Image.open(file)
        check_size(*image.size)
        # Phones put previews, depth maps and bursts beside the photo, which is the frame that opens.
        if image.format not in ("MPO", "HEIF") and getattr(image, "is_animated", False):
            raise InputError("is an animation; save each frame that you need as a file of its own")
        if draft:
            image.draft(None, (64, 64))  # JPEGs decode at an eighth of their size.
        if image.format == "PNG" and image.tile[0][3] in ("RGB;16B", "RGBA;16B", "LA;16B", "I;16B"):
            return _rgb(_deep_png(path, image))
        return _rgb(image)


def _deep_png(path: Path, header: Image.Image) -> Image.Image:
    """A 16-bit PNG in 8 bits. Pillow keeps only the high byte of colours, which leaves 12-bit data black."""
    bands = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
    count = 1 if bands.shape[2] < 3 else 3
    bands = np.dstack([eight_bits(bands[..., :count]), eight_bits(bands[..., count:], 65535)])
    image = Image.fromarray(bands[..., 0] if bands.shape[2] == 1 else bands)
    header.load()  # EXIF may follow the pixels.
    image.info = {key: value for key, value in header.info.items() if key != "transparency"}
    return image


def _rgb(image: Image.Image) -> np.ndarray:
    profile = _profile(image)
    image = upright(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255.
        image = Image.fromarray(eight_bits(np.asarray(image)))
    return np.asarray(flatten(image, profile))


def _profile(image: Image.Image) -> bytes | None:
    codes = image.info.get("nclx_profile", {})
    if codes.get("transfer_characteristics") in _HDR_CURVES:
        raise InputError("is an HDR photo (PQ or HLG); export it as JPEG")
    primaries = _PRIMARIES.get(codes.get("color_primaries"))
    return image.info.get("icc_profile") or (_rgb_profile(primaries) if primaries else None)


@cache
def _rgb_profile(primaries: tuple[float, ...]) -> bytes:
    """A profile with these primaries, and the white and the curve of sRGB."""
    level = np.linspace(0, 1, 256, dtype=np.float32)
    curve = np.where(level < 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)
    return imagecodecs.cms_profile(
        "rgb", whitepoint=(0.3127, 0.329, 1), primaries=primaries, transferfunction=curve
    )


def as_photo(source: Any) -> np.ndarray:
    """A path, Pillow image, array or tensor as a photo. Floats run from 0 to 1; channels come last."""
    if isinstance(source, str | Path):
        return read_photo(Path(source))
    if isinstance(source, Image.Image):
        return _rgb(source)
    array = np.asarray(source.detach().cpu() if hasattr(source, "detach") else source)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or array.ndim < 2 or array.shape[2:] not in [(), (3,), (4,)]:
        raise InputError(f"A photo has shape (height, width) or (height, width, 3 or 4), not {array.shape}.")
    top = 1 if array.dtype.kind in "fb" else 255
    if array.dtype.kind == "u" and array.itemsize <= 2:
        white = None
    elif 0 <= array.min() <= array.max() <= top + 1e-3:
        white = top
    else:
        raise InputError(f"A photo of type {array.dtype} holds values from 0 to {top}.")
    if array.ndim == 2:
        return _rgb(Image.fromarray(eight_bits(array, white)))
    colour = np.ascontiguousarray(eight_bits(array[..., :3], white))
    if array.shape[2] == 3:
        return colour
    return np.asarray(flatten(Image.fromarray(colour), None, transparency(eight_bits(array[..., 3], white))))


def unreadable(sources: Sequence[Any]) -> list[str]:
    """Decode every photo once; a line for each one that fails."""
    problems = []
    for index, source in enumerate(progress(sources, "Checking photos")):
        try:
            if isinstance(source, str | Path):
                _read(Path(source), draft=True)
            else:
                as_photo(source)
        except InputError as error:
            problems.append(str(error) if isinstance(source, str | Path) else f"photo {index}: {error}")
    return problems
