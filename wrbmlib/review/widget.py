"""The brush. The browser sends each stroke and each click here, and gets pictures back."""

from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from anywidget import AnyWidget
from PIL import Image
from traitlets import Bytes, Dict

from wrbmlib.errors import DivergenceError, InputError
from wrbmlib.files.classes import UNLABELLED
from wrbmlib.files.masks import mask_image, palette
from wrbmlib.files.outputs import encoded, shrunk
from wrbmlib.review.loop import Review
from wrbmlib.review.strokes import Stroke

_SIDE = 2560  # Of the pictures that are shown. Strokes are saved at the photo's own size.


class Brush(AnyWidget):
    """Shows a ``Review``, which is its attribute ``review``."""

    _esm = Path(__file__).with_name("brush.js").read_text("utf-8")
    _css = Path(__file__).with_name("brush.css").read_text("utf-8")

    view = Dict().tag(sync=True)
    photo = Bytes().tag(sync=True)
    mask = Bytes().tag(sync=True)
    strokes = Bytes().tag(sync=True)

    def __init__(self, review: Review) -> None:
        super().__init__()
        self.review = review
        if review.offer() is None:
            raise InputError("Every photo has a mask already.")
        self._show({"do": "next"}, "")
        self.on_msg(lambda _, message, __: self.handle(message))

    def handle(self, message: dict[str, Any]) -> None:
        """Do what a message from the browser asks. It always gets an answer, so that it stops waiting."""
        status = "That failed; the notebook's log says why."
        try:
            status = self._do(message)
        except (InputError, DivergenceError, OSError) as error:
            status = str(error)
        finally:
            self._show(message, status)

    def _do(self, message: dict[str, Any]) -> str:
        review, start, action = self.review, perf_counter(), message["do"]
        if action in ("draw", "undo"):
            if message["name"] != review.name:
                return "That was meant for another photo, and was not saved."
            review.undo() if action == "undo" else review.draw(Stroke(**message["stroke"]))
            return f"Saved in {review.folder.folder}."
        if trained := action == "train" or review.changed:
            review.train()
        if action == "open":
            review.open(message["typed"])
        elif action == "next" and review.offer() is None:
            return "Every photo has been offered."
        return f"Trained in {perf_counter() - start:.1f} s." * trained

    def _layer(self, mask: np.ndarray) -> bytes:
        return encoded(mask_image(shrunk(mask, _SIDE), self.review.classes), transparency=UNLABELLED)

    def _show(self, message: dict[str, Any], status: str) -> None:
        review, colours = self.review, palette(self.review.classes)
        with self.hold_sync():
            if message["do"] not in ("draw", "undo"):
                self.photo = encoded(Image.fromarray(shrunk(review.photo, _SIDE)), "JPEG", quality=95)
                self.mask = self._layer(review.mask())
                status = review.problem or status
            self.strokes = self._layer(review.strokes)
            self.view = {
                "name": review.name,
                "size": review.photo.shape[1::-1],
                "classes": [
                    [name, f"#{colours[k].tobytes().hex()}"] for k, name in enumerate(review.classes)
                ],
                "undoable": bool(review.drawn),
                "status": status,
                "answers": message.get("id", ""),
            }
