"""Result folders of format 1, whose record has no hash of the class list or the page."""

import os
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wrbmlib.files.masks import palette

_FILES = ("classes.txt", "index.html")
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


def unedited(folder: Path, record: dict[str, Any]) -> tuple[str, ...]:
    """Those two files, if the list still gives the page as it was written then."""
    if not record or not all((folder / file).is_file() for file in _FILES):
        return ()
    names, html = ((folder / file).read_text("utf-8", "replace") for file in _FILES)
    classes, photos, lines = names.splitlines(), record["photos"], []
    keys = [
        f'<span><i style="background:#{colour.tobytes().hex()}"></i>{escape(name)}</span>'
        for name, colour in zip(classes, palette(classes or [""]), strict=False)
    ]
    for name, entry in sorted(photos.items()):
        mask, overlay = (quote(os.fsencode(entry["files"][kind])) for kind in ("masks", "overlays"))
        own = "".join(key for k, key in enumerate(keys) if k in entry["classes"])
        lines.append(
            f'<figure><a href="{mask}"><img loading="lazy" src="{overlay}" alt="{escape(name)}"></a>'
            f"<figcaption><b>{escape(name)}</b><br>{own}</figcaption></figure>"
        )
    top = (
        f"<h1>Masks of {len(photos)} photos</h1><p>Protocol: {record['protocol']}.</p><p>{''.join(keys)}</p>"
    )
    page = "\n".join([_HEAD, top, "<main>", *lines, "</main></html>"])
    return _FILES if page.encode(errors="replace").decode() == html else ()
