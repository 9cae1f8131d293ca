"""TIFF photos. tifffile decodes them; this module says what their pages and bands mean."""

import math
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage, TiffPageSeries

from wrbmlib.errors import InputError
from wrbmlib.files.pixels import check_size, eight_bits, flatten, transparency

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# Pillow's mode for the leading bands, by the file's kind of colour and its number of bands.
_MODES: dict[int, dict[int, str]] = {
    PHOTOMETRIC.MINISBLACK: {1: "L", 2: "L", 3: "RGB", 4: "RGB"},
    PHOTOMETRIC.MINISWHITE: {1: "L", 2: "L"},
    PHOTOMETRIC.PALETTE: {1: "P", 2: "P"},
    PHOTOMETRIC.RGB: dict.fromkeys(range(3, 17), "RGB"),
    PHOTOMETRIC.YCBCR: {3: "YCbCr", 4: "YCbCr"},
    PHOTOMETRIC.SEPARATED: {4: "CMYK", 5: "CMYK"},
    PHOTOMETRIC.CIELAB: {3: "LAB", 4: "LAB"},
}
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)


def read_tiff(path: Path) -> Image.Image:
    """The file's one picture in sRGB, with its orientation as EXIF."""
    with TiffFile(path) as file:
        if len(file.pages) == 1:
            file.is_ome = False  # Its description may list other files, each of which is a photo itself.
        series = _only_picture(file)
        page, mode = series.keyframe, _mode(series)
        check_size(page.imagewidth, page.imagelength)
        if _is_cut_short(series, file.filehandle.size):
            raise EOFError("the file is cut short")
        bands = np.moveaxis(series.asarray(), [series.axes.index(axis) for axis in "YX"], [0, 1])
        image = _picture(bands.reshape(*bands.shape[:2], -1), mode, page)
        image.getexif()[ExifTags.Base.Orientation] = page.tags.valueof("Orientation", 1)
        return image


def _is_cut_short(series: TiffPageSeries, size: int) -> bool:
    """tifffile fills in missing strips and tiles. Only in one raw block does it notice their loss."""
    return series.dataoffset is None and any(
        offset + count > size
        for page in series
        if page is not None
        for offset, count in zip(page.dataoffsets, page.databytecounts, strict=False)
    )


def _only_picture(file: TiffFile) -> TiffPageSeries:
    """The picture at full size. Thumbnails, masks and the levels of a pyramid are not further pages."""
    pictures = [
        series for series in file.series if not (series.keyframe.is_reduced or series.keyframe.is_mask)
    ]
    if not (pictures := pictures or list(file.series)):
        raise EOFError("it holds no picture")
    pages = sum(
        math.prod(size for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YXSC")
        for series in pictures
    )
    if pages > 1:
        raise InputError(
            f"holds {pages} pages (shape {pictures[0].shape}); "
            "save each page or band that you need as a file of its own"
        )
    return pictures[0]


def _mode(series: TiffPageSeries) -> str:
    page = series.keyframe
    count = series.size // (page.imagewidth * page.imagelength)
    mode = _MODES.get(page.photometric, {}).get(count)
    if count > page.samplesperpixel:  # A microscope's channels, a page each. None of them is an extra.
        mode = "RGB" if count <= 3 else None
    if not mode or series.dtype.kind == "c":
        raise InputError(
            f"its bands ({count}) are not grey or colour; export those that you need as an RGB PNG"
        )
    if mode == "YCbCr" and page.compression in _JPEG and page.planarconfig == PLANARCONFIG.CONTIG:
        return "RGB"  # The JPEG decoder has converted it.
    return mode


def _picture(bands: np.ndarray, mode: str, page: TiffPage) -> Image.Image:
    """Bands of shape (height, width, count) in sRGB."""
    count = Image.getmodebands(mode)
    bits = int(np.max(page.bitspersample))
    # Grey and RGB words of 16 bits or more often hold fewer bits than they declare.
    declared = bands.dtype.kind == "u" and (bits < 16 or mode not in ("L", "RGB"))
    white = 2**bits - 1 if declared else None
    if page.nodata < 0:
        bands = np.where(bands == page.nodata, np.float32("nan"), bands)
    if mode == "P" and page.colormap is not None:
        colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        mode, colour = "RGB", colours.astype(np.uint8)[bands[..., 0]]
    else:
        colour = eight_bits(bands[..., :count], white)
    if bands.shape[2] < count:  # Two channels are red and green.
        colour = np.pad(colour, [(0, 0), (0, 0), (0, 1)])
    extra = dict(enumerate(page.extrasamples, bands.shape[2] - len(page.extrasamples))).get(count)
    alpha = None
    if extra == EXTRASAMPLE.UNASSALPHA:
        alpha = transparency(eight_bits(bands[..., count], white))
    elif extra == EXTRASAMPLE.ASSOCALPHA:  # The colours are stored multiplied by it.
        alpha = eight_bits(bands[..., count], white)
        colour = eight_bits(colour / np.maximum(alpha[..., None], 1, dtype=np.float32), 1)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        colour = 255 - colour
    image = Image.frombytes(mode, (bands.shape[1], bands.shape[0]), colour.tobytes())
    return flatten(image, page.iccprofile, alpha)
