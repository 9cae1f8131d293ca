"""What every format shares: the limit of size, and the way from stored values to 8-bit sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

from wrbmlib.errors import InputError

MAX_PIXELS = 120_000_000
TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"


def check_size(width: int, height: int) -> None:
    """Refuse a picture past the limit."""
    if width * height > MAX_PIXELS:
        raise InputError(TOO_LARGE)


def eight_bits(values: np.ndarray, white: int | None = None) -> np.ndarray:
    """Values of any type as 0 to 255. Unless ``white`` is known, their range is told from the values."""
    if values.dtype == np.uint8 and white in (None, 255):
        return values
    low, high = (0, white) if white else _range(values)
    levels = values.astype(np.result_type(values, np.float32))
    levels.clip(low, high, out=levels)
    levels -= low
    if low == 0 and 255 < high < 65535:  # A camera's 10 to 14 bits lose their lowest ones.
        levels *= 256 / (high + 1)
    else:
        levels *= 255 / (high - low)
        levels += 0.5
    return np.nan_to_num(levels, copy=False).astype(np.uint8)


def _range(values: np.ndarray) -> tuple[float, float]:
    """The values of black and white: a standard range if one fits, so that photos stay comparable."""
    whole = values.dtype.kind in "iu"
    known = values if whole else values[np.abs(values) < np.float32(1e30)]  # Maps mark gaps with 3e38.
    if values.dtype == np.uint16 and known.max(initial=0) == 65535 and known.min() < 65535:
        known = known[known < 65535]  # A dead pixel, or a map's mark for no data.
    low, high = (float(known.min()), float(known.max())) if known.size else (0, 0)
    if not whole and low >= -0.1 and high <= 1.1 and (high >= 0.01 or low == high):
        return 0, 1
    least, most = (np.iinfo(values.dtype).min, np.iinfo(values.dtype).max) if whole else (-np.inf, np.inf)
    if low >= 0 and (0 if whole else 64) <= high <= 65535:
        white = next(2**bits - 1 for bits in (8, 10, 12, 14, 16) if high < 2**bits)
        if whole and 255 < white < 65535 and not (values % np.uint16(257)).any():
            white = 65535  # Editors widen 8 bits to 16 by multiplying by 257, so this photo is just dark.
        return 0, min(white, most)
    if high - low > (most - least) / 4:
        return least if low < 0 else 0, most
    return low, high if high > low else low + 1


def transparency(band: np.ndarray) -> np.ndarray | None:
    """An 8-bit band if it outlines a cut-out, and None if it is a measurement, such as infrared.

    Writers call any fourth band alpha, so only the values tell: most of what a cut-out shows is opaque.
    """
    return band if 2 * np.count_nonzero(band == 255) > np.count_nonzero(band) else None


def flatten(image: Image.Image, profile: object, alpha: np.ndarray | None = None) -> Image.Image:
    """An 8-bit picture of any mode in sRGB, on white where it or ``alpha`` is transparent."""
    mode = image.mode if image.mode in ("CMYK", "LAB") else "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = np.asarray(image.getchannel("A"))
    if image.mode != mode:
        image = image.convert(mode)
    if isinstance(profile, bytes) and (transform := _to_srgb(profile, mode)):
        image = transform.apply(image)
    if alpha is not None:
        image = image.convert("RGB")
        image.putalpha(Image.fromarray(alpha))
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile changes nothing, or is damaged or for another mode, which viewers also ignore."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    # Names do not tell which profiles are sRGB: there are many, and "sRGB linear" is not one.
    probe = Image.frombytes(mode, (1024, 1), np.random.default_rng(0).bytes(4096))
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > 2 else None
