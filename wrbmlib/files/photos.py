"""Photos as cameras and editors save them, read as upright 8-bit RGB arrays."""

import io
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError
from tqdm import tqdm

from wrbmlib.errors import InputError

MAX_PIXELS = 120_000_000
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """An undecoded picture. Whatever goes wrong while it is open becomes an error that names it."""
    too_large = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(too_large)
            yield image
    except Image.DecompressionBombError:
        raise InputError(f"{path}: {too_large}") from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: not a picture that can be read; save it as JPEG or PNG") from None
    except (OSError, ValueError, SyntaxError, ImageCms.PyCMSError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def upright(image: Image.Image) -> Image.Image:
    """The decoded picture, turned as its EXIF orientation says, with the same mode and palette."""
    # Pillow's exif_transpose also writes the EXIF block anew, which fails on any entry of the wrong type.
    image.load()
    try:
        entry = image.getexif().get(ExifTags.Base.Orientation, 1)
        turn = _TURNS[ord(entry) if isinstance(entry, bytes) else int(entry)]
    except (KeyError, ValueError, TypeError, SyntaxError, ArithmeticError, struct.error):
        return image
    turned = image.transpose(turn)
    turned.getexif()[ExifTags.Base.Orientation] = 1
    return turned


def read_photo(path: Path) -> np.ndarray:
    """The photo at a path, of shape (height, width, 3)."""
    with opened(path) as image:
        return _rgb(image)


def _rgb(image: Image.Image) -> np.ndarray:
    profile = image.info.get("icc_profile")
    image = upright(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255.
        grey = np.asarray(image)
        return as_photo(grey if image.mode == "F" else grey.clip(0, 65535).astype(np.uint16))
    if image.mode == "CMYK" and profile:
        image = ImageCms.profileToProfile(
            image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )  # type: ignore[assignment,arg-type]
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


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
    if array.dtype != np.uint8:
        top = 1 if array.dtype.kind in "fb" else 65535 if array.dtype == np.uint16 else 255
        if not 0 <= array.min() <= array.max() <= top + 1e-3:
            raise InputError(f"A photo of type {array.dtype} holds values from 0 to {top}.")
        array = (array * np.float32(255 / top) + 0.5).astype(np.uint8)
    return np.ascontiguousarray(array) if array.shape[2:] == (3,) else _rgb(Image.fromarray(array))


def unreadable(sources: Sequence[Any]) -> list[str]:
    """Decode every photo once; a line for each one that fails."""
    problems = []
    for index, source in enumerate(tqdm(sources, "Checking photos", leave=False, delay=1)):
        try:
            if isinstance(source, str | Path):
                with opened(Path(source)) as image:
                    image.draft(None, (64, 64))  # JPEGs decode at an eighth of their size.
                    _rgb(image)
            else:
                as_photo(source)
        except InputError as error:
            problems.append(str(error) if isinstance(source, str | Path) else f"photo {index}: {error}")
    return problems
