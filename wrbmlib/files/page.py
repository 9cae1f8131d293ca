"""``index.html``: every photo under its mask's colours, with a legend."""

import os
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote

import cv2
import numpy as np
from PIL import Image

from wrbmlib.files.masks import palette

_SIDE = 480
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Masks</title>
<style>
body { font: 15px/1.6 system-ui, sans-serif; margin: 1.5em }
main { display: grid; grid-template-columns: repeat(auto-fill, minmax(320px, 1fr)); gap: 1.2em }
figure { margin: 0; overflow-wrap: anywhere }
img { width: 100%; aspect-ratio: 4/3; object-fit: contain; background: #eee }
span { display: inline-block; margin-right: .8em }
i { display: inline-block; width: .9em; height: .9em; margin-right: .3em; border: 1px solid #888 }
</style>
"""


def write_overlay(path: Path, photo: np.ndarray, mask: np.ndarray, classes: Sequence[str]) -> None:
    """Save a small copy of the photo, tinted by its mask."""
    scale = min(1, _SIDE / max(mask.shape))
    size = max(1, round(mask.shape[1] * scale)), max(1, round(mask.shape[0] * scale))
    tint = palette(classes)[np.asarray(Image.fromarray(mask).resize(size, Image.Resampling.NEAREST))]
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(
        cv2.addWeighted(cv2.resize(photo, size, interpolation=cv2.INTER_AREA), 0.5, tint, 0.5, 0)
    ).save(path)


def page(photos: Mapping[str, dict], classes: Sequence[str], protocol: str) -> bytes:
    """``photos`` maps each name to its ``files`` by folder, and the indices of its ``classes``."""
    keys = [
        f'<span><i style="background:#{colour.tobytes().hex()}"></i>{escape(name)}</span>'
        for name, colour in zip(classes, palette(classes), strict=False)
    ]
    figures = []
    for name, entry in sorted(photos.items()):
        mask, overlay = (quote(os.fsencode(entry["files"][folder])) for folder in ("masks", "overlays"))
        own = "".join(keys[k] for k in entry["classes"])
        figures.append(
            f'<figure><a href="{mask}"><img loading="lazy" src="{overlay}" alt="{escape(name)}"></a>'
            f"<figcaption><b>{escape(name)}</b><br>{own}</figcaption></figure>"
        )
    heading = f"<h1>Masks of {len(photos)} photos</h1><p>Protocol: {protocol}.</p><p>{''.join(keys)}</p>"
    return "\n".join([_HEAD, heading, "<main>", *figures, "</main></html>"]).encode(errors="replace")
