"""Photos as cameras and editors save them, read as upright 8-bit RGB arrays."""

import io
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from tqdm import tqdm

from wrbmlib.errors import InputError
from wrbmlib.files.names import find_pictures

MAX_PIXELS = 120_000_000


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


def read_photo(path: Path) -> np.ndarray:
    """The photo at a path, of shape (height, width, 3)."""
    with opened(path) as image:
        return _rgb(image)


def _rgb(image: Image.Image) -> np.ndarray:
    profile = image.info.get("icc_profile")
    image = ImageOps.exif_transpose(image)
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


class Lazy(Sequence[Any]):
    """``read(source)`` for each source, computed when asked for and never kept."""

    def __init__(self, read: Callable[[Any], Any], sources: Sequence[Any]) -> None:
        self.read, self.sources = read, sources

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Lazy(self.read, self.sources[index])
        return self.read(self.sources[index])

    def __iter__(self) -> Iterator[Any]:
        return map(self.read, self.sources)


def is_one_photo(photos: Any) -> bool:
    """Whether this is a single photo, and not a folder or a sequence of them."""
    if isinstance(photos, str | Path):
        return Path(photos).is_file()
    shape = tuple(getattr(photos, "shape", ()))
    return isinstance(photos, Image.Image) or len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))


def gather(photos: Any, without: Sequence[Any] = ()) -> tuple[list[str], Sequence[Any]]:
    """Names and sources of a folder, one photo, or a sequence of anything that ``as_photo`` takes.

    Files are named by their path from the folder that holds them all, and arrays by their position.
    Subfolders that are in ``without`` are passed over.
    """
    if is_one_photo(photos):
        photos = [photos]
    elif getattr(photos, "ndim", 0) == 3 and len(photos) in (1, 3, 4):
        raise InputError(
            f"An array of shape {tuple(photos.shape)} is ambiguous. Put a photo's channels last, "
            "or pass grey photos as a list."
        )
    if isinstance(photos, str | Path):
        names = find_pictures(Path(photos), [Path(path) for path in without if isinstance(path, str | Path)])
        return names, [Path(photos, name) for name in names]
    sources = photos if isinstance(photos, Sequence) else list(photos)
    if not sources:
        raise InputError("There are no photos.")
    if not all(isinstance(source, str | Path) for source in sources):
        return [str(index) for index in range(len(sources))], sources
    paths = [Path(os.path.abspath(source)) for source in sources]  # noqa: PTH100
    top = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(top).as_posix() for path in paths], paths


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
