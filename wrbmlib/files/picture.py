"""One picture of a photo and its mask, for a notebook to show."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from wrbmlib.files.masks import palette
from wrbmlib.files.outputs import Labelled, measure, overlay, shrunk

_SIDE, _LINE, _GAP = 448, 20, 6


def side_by_side(photo: np.ndarray, found: Labelled, classes: Sequence[str]) -> Image.Image:
    """The photo, the photo under its mask, and a legend with each class's share."""
    facts, font = measure(found.mask), ImageFont.load_default(14)
    photo, mask = shrunk(photo, _SIDE), shrunk(found.mask, _SIDE)
    lines = [
        f"{classes[k]}  {100 * area:.3g}%" for k, area in zip(facts["classes"], facts["areas"], strict=True)
    ]
    lines.append(f"doubt {found.doubt:.2f}")
    left = 2 * (mask.shape[1] + _GAP)
    size = left + _LINE + int(max(map(font.getlength, lines))) + _GAP, max(len(mask), _LINE * len(lines))
    picture = Image.new("RGB", size, "white")
    picture.paste(Image.fromarray(photo))
    picture.paste(overlay(photo, mask, classes), (left // 2, 0))
    pen = ImageDraw.Draw(picture)
    for row, line in enumerate(lines):
        pen.text((left + _LINE, row * _LINE), line, "black", font)
    for row, colour in enumerate(palette(classes)[facts["classes"]].tolist()):
        pen.rectangle((left, row * _LINE + 2, left + 13, row * _LINE + 15), tuple(colour))
    return picture
