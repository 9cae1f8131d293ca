"""``index.html`` and ``photos.csv``, the overviews of a result folder. The most doubted photo comes first."""

import json
import os
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

from wrbmlib.files.classes import BACKGROUND
from wrbmlib.files.masks import palette
from wrbmlib.files.tables import csv_bytes

Entries = Mapping[str, Mapping[str, Any]]
"""Each photo's entry in the folder's record."""

_FIRST = 120  # Photos that show before the page's script has run.


def _by_doubt(photos: Entries) -> list[tuple[str, Mapping[str, Any]]]:
    return sorted(photos.items(), key=lambda item: (-item[1].get("doubt", -1), item[0]))


def _note(entry: Mapping[str, Any]) -> str:
    return "corrected" if "corrected" in entry else "unfamiliar" if entry.get("unfamiliar") else ""


def table(photos: Entries, classes: Sequence[str]) -> bytes:
    """``photos.csv``."""
    rows = []
    for name, entry in _by_doubt(photos):
        areas, pieces = (dict(zip(entry["classes"], entry[key], strict=True)) for key in ("areas", "pieces"))
        numbers = (own.get(k, 0) for own in (areas, pieces) for k in range(len(classes)))
        rows.append([name, entry.get("doubt"), *numbers, _note(entry)])
    titles = (f"{measure}_{name}" for measure in ("area", "pieces") for name in classes)
    return csv_bytes([["image", "doubt", *titles, "note"], *rows])


def page(photos: Entries, classes: Sequence[str], protocol: str) -> bytes:
    """``index.html``. It needs no server, and nothing from outside the folder."""
    keys = [
        f'<i style="background:#{colour.tobytes().hex()}"></i>{escape(name)}'
        for name, colour in zip(classes, palette(classes), strict=False)
    ]
    figures = []
    for place, (name, entry) in enumerate(_by_doubt(photos)):
        files = {kind: quote(os.fsencode(file)) for kind, file in entry["files"].items()}
        layers = files.get("previews", files["overlays"]), files.get("mask previews", files["masks"])
        pictures = "".join(f'<img loading="lazy" alt="" src="{file}">' for file in layers)
        areas = json.dumps(dict(zip(entry["classes"], (round(a, 6) for a in entry["areas"]), strict=True)))
        found = "".join(
            f"<span>{keys[k]} {100 * area:.3g}%{f' in {count} pieces' * (count > 1)}</span>"
            for k, area, count in zip(entry["classes"], entry["areas"], entry["pieces"], strict=True)
            if classes[k] != BACKGROUND
        )
        doubt = f"doubt {entry['doubt']:.2f}" if "doubt" in entry else ""
        figures.append(
            f"<figure data-areas='{areas}'{' hidden' * (place >= _FIRST)}>"
            f'<a href="{files["masks"]}" aria-label="{escape(name)}">{pictures}</a><figcaption>'
            f"<b>{escape(name)}</b> {doubt} <em>{_note(entry)}</em><br>{found}</figcaption></figure>"
        )
    text = Template(Path(__file__).with_suffix(".html").read_text("utf-8")).substitute(
        count=len(photos),
        protocol=protocol,
        legend="".join(f"<span>{key}</span>" for key in keys),
        options="".join(f'<option value="{k}">{escape(name)}' for k, name in enumerate(classes)),
        background=0 if classes[0] == BACKGROUND else -1,
        figures="\n".join(figures),
    )
    return text.encode(errors="replace")
