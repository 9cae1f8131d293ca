"""CVAT's own format, "CVAT for images 1.1", in both directions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, tostring

import cv2
import numpy as np

from wrbmlib.errors import InputError
from wrbmlib.files.classes import BACKGROUND, UNLABELLED, Classes
from wrbmlib.files.masks import MaskFolder, palette
from wrbmlib.files.names import plain, stem
from wrbmlib.files.pieces import pieces_of, run_lengths
from wrbmlib.files.pixels import check_size
from wrbmlib.files.tables import read_text

ANNOTATIONS = "annotations.xml"
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_BOX = ("left", "top", "width", "height")
_SHIFT = 4  # Bits of a pixel to which a polygon's corners are kept.


def cvat_text(masks: Iterable[tuple[str, np.ndarray]], classes: Sequence[str]) -> Iterator[str]:
    """The file in parts, with a mask shape for each piece."""
    labels = SubElement(SubElement(meta := Element("meta"), "task"), "labels")
    for name, colour in zip(classes, palette(classes), strict=False):
        if name != BACKGROUND:
            label = SubElement(labels, "label")
            for key, text in {"name": name, "color": f"#{colour.tobytes().hex()}", "attributes": ""}.items():
                SubElement(label, key).text = text
    yield f'<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n{_text(meta)}'
    for number, (name, mask) in enumerate(masks):
        image = Element("image", id=str(number), name=name, width=str(mask.shape[1]), height=str(len(mask)))
        for label_index, left, top, pixels in pieces_of(mask, classes):
            box = dict(zip(_BOX, map(str, (left, top, *pixels.shape[::-1])), strict=True))
            rle = ", ".join(map(str, run_lengths(pixels, 0, pixels.shape[1], pixels.size)))
            SubElement(image, "mask", box, label=classes[label_index], occluded="0", z_order="0", rle=rle)
        yield _text(image)
    yield "</annotations>\n"


def _text(element: Element) -> str:
    return _NOT_XML.sub("\ufffd", tostring(element, "unicode")) + "\n"


class CvatFile(MaskFolder):
    """The masks in such a file. With ``background``, what no shape covers is that; else it is unlabelled."""

    def __init__(self, path: Path, photos: Sequence[str], background: bool) -> None:
        try:
            root = fromstring(read_text(path))
        except ParseError as error:
            raise InputError(f"{path} is not whole XML ({error}); export it again.") from None
        images = root.findall("image")
        self.images = {Path(f"{path}: {image.get('name')}"): image for image in images}
        if not images or len(self.images) < len(images):
            raise InputError(f"{path} must list each photo once; export one task as 'CVAT for images 1.1'.")
        shapes = (shape for image in images for shape in image if shape.tag != "tag")
        names = sorted({plain(shape.get("label", "")) for shape in shapes} - {BACKGROUND})
        if len(names) >= UNLABELLED:
            raise InputError(f"{path} has more than {UNLABELLED - 1} labels.")
        self.numbers = {name: number for number, name in enumerate([BACKGROUND, *names])}
        self.classes = Classes(dict(enumerate(self.numbers)), {})
        self.uncovered, self.ambiguous = 0 if background else UNLABELLED, set()
        known, names = set(photos), [image.get("name", "") for image in images]  # Our export has JPEG copies.
        stems = (name if name in known else stem(name) for name in names)
        self._match(dict(zip(self.images, stems, strict=True)), photos)

    def values(self, path: Path) -> np.ndarray:
        image = self.images[path]
        try:
            check_size(width := int(image.attrib["width"]), height := int(image.attrib["height"]))
            mask = np.full((height, width), self.uncovered, np.uint8)
            for shape in sorted(image, key=lambda shape: int(shape.get("z_order", 0))):
                if shape.tag != "tag":
                    _draw(mask, shape, self.numbers[plain(shape.attrib["label"])])
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except KeyError, ValueError, IndexError, OverflowError, cv2.error:
            raise InputError(f"{path}: its size or a shape is damaged; export it again") from None
        return mask


def _draw(mask: np.ndarray, shape: Element, value: int) -> None:
    if shape.tag == "mask":
        left, top, width, height = (int(shape.attrib[key]) for key in _BOX)
        runs = np.array(shape.attrib["rle"].split(","), int)
        if min(left, top) < 0 or not runs.sum() == width * height <= 4 * mask.size:
            raise ValueError
        box = mask[top : top + height, left : left + width]
        pixels = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
        box[pixels[: len(box), : box.shape[1]]] = value
    elif shape.tag == "polygon":
        corners = np.array([point.split(",") for point in shape.attrib["points"].split(";")], float) - 0.5
        cv2.fillPoly(mask, [(corners * 2**_SHIFT).round().astype(np.int32)], (value,), shift=_SHIFT)
    else:
        raise InputError(f"has a shape of the kind '{shape.tag}'; draw masks or polygons")


def open_masks(folder: Path, photos: Sequence[str], background: bool, edited: bool = False) -> MaskFolder:
    """The masks in a folder, as pictures or as CVAT's file. See ``CvatFile`` and ``MaskFolder``."""
    path = folder if folder.suffix == ".xml" else folder / ANNOTATIONS
    return CvatFile(path, photos, background) if path.is_file() else MaskFolder(folder, photos, edited)
