"""Figures and text for the notebooks. Figures bypass pyplot, so one shows only as a cell's value."""

import base64
import io
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from IPython.display import Markdown
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from scipy.ndimage import distance_transform_edt

from wrbmlib.files.classes import BACKGROUND, UNLABELLED
from wrbmlib.files.masks import palette


def best_format(figure: Figure) -> str:
    """JPEG for a figure with large colour pictures, which as PNG would fill the repository."""
    shapes = (np.asarray(image.get_array()).shape for axis in figure.axes for image in axis.images)
    return "jpeg" if any(len(shape) == 3 and shape[0] > 64 for shape in shapes) else "png"


class _Shown(Figure):
    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        self.savefig(buffer := io.BytesIO(), format=(kind := best_format(self)), dpi=90)
        return {f"image/{kind}": base64.b64encode(buffer.getvalue()).decode()}


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (5, 3.4), **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, as from ``pyplot.subplots``; ``size`` is that of one panel, in inches."""
    figure = _Shown(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def gallery(
    rows: Mapping[str, Sequence[np.ndarray]], classes: Sequence[str] = (), width: float = 1.6
) -> Figure:
    """Labelled rows of pictures: RGB, grey from 0 to 1, or (uint8, given ``classes``) masks with a legend."""
    first = next(iter(rows.values()))
    aspect = float(np.median([picture.shape[0] / picture.shape[1] for picture in first]))
    figure, axes = panels(len(rows), len(first), (width, width * aspect + 0.12), squeeze=False)
    shown: set[int] = set()
    for line, (title, pictures) in zip(axes, rows.items(), strict=True):
        line[0].set_ylabel(title, fontsize=9)
        for axis, picture in zip(line, pictures, strict=True):
            if classes and picture.ndim == 2 and picture.dtype == np.uint8:
                shown.update(np.unique(picture).tolist())
                picture = palette(classes)[picture]
            axis.imshow(picture, cmap="gray", vmin=0, vmax=1)
            axis.set(xticks=[], yticks=[])
    if shown:
        keys = [
            Patch(color=palette(classes)[k] / 255, label=name) for k, name in enumerate(classes) if k in shown
        ]
        if UNLABELLED in shown:
            keys.append(Patch(facecolor="white", edgecolor="0.5", label="unlabelled"))
        figure.set_figheight(figure.get_figheight() + 0.3 * (1 + len(keys) // 8))
        figure.legend(handles=keys, loc="outside lower center", ncols=8, fontsize=8, frameon=False)
    return figure


class Masked(NamedTuple):
    """A picture, its mask, the mask's classes, and what to write above them."""

    photo: np.ndarray
    mask: np.ndarray
    classes: Sequence[str]
    title: str = ""


def _overlay(axis: Any, photo: np.ndarray, mask: np.ndarray, classes: Sequence[str]) -> None:
    is_background = (mask == 0)[..., None] & (classes[0] == BACKGROUND)
    axis.imshow(np.where(is_background, 0.6 * photo, 0.6 * photo + 0.4 * palette(classes)[mask]) / 255)
    style = {"color": "white", "path_effects": [withStroke(linewidth=2, foreground="black")]}
    for k in np.flatnonzero(counts := np.bincount(mask.ravel())).tolist():
        if classes[k] != BACKGROUND and counts[k] < mask.size:
            axis.contour(mask == k, [0.5], colors="white", linewidths=0.7)
        if classes[k] != BACKGROUND and counts[k] > 0.004 * mask.size:
            depth = distance_transform_edt(np.pad(mask == k, 1))
            y, x = np.unravel_index(depth.argmax(), depth.shape)
            side = ("left", "center", "center", "center", "right")[5 * x // depth.shape[1]]
            axis.text(x, y, classes[k], ha=side, va="center", fontsize=9, clip_on=True, **style)


def overlays(shown: Sequence[Masked], originals: bool = True) -> Figure:
    """A row of pictures under their masks, with the classes named in place. Any originals stand above."""
    aspects = np.array([own.mask.shape[1] / own.mask.shape[0] for own in shown])
    height, rows = min(2.6, 11 / aspects.sum()), 1 + originals
    size = height * aspects.mean(), height + (0.4 if shown[0].title else 0.05) / rows
    figure, axes = panels(rows, len(shown), size, width_ratios=aspects, squeeze=False)
    for column, aspect, (photo, mask, classes, title) in zip(axes.T, aspects, shown, strict=True):
        if originals:
            column[0].imshow(photo)
        _overlay(column[-1], photo, mask, classes)
        lines = (textwrap.fill(line, int(15 * height * aspect)) for line in title.splitlines())
        column[0].set_title("\n".join(lines), fontsize=9)
        for axis in column:
            axis.axis("off")
    return figure


def masked(photos: Sequence[np.ndarray], masks: Sequence[np.ndarray], classes: Sequence[str]) -> list[Masked]:
    """One model's pictures, for ``overlays``."""
    return [Masked(photo, mask, classes) for photo, mask in zip(photos, masks, strict=True)]


def on_red(shape: np.ndarray, appearance: np.ndarray) -> np.ndarray:
    """Grey or RGB images from 0 to 1, turning red where the shape is off, as in the 2011 paper's figures."""
    return shape[..., None] * appearance.reshape(*shape.shape, -1) + (1 - shape[..., None]) * (0.75, 0.1, 0.1)


def score_bars(scores: pd.DataFrame, protocol: str) -> Figure:
    """A panel for each score of a table with (score, mean or sd) columns. Blind baselines are grey."""
    names = scores.columns.unique(0)
    figure, axes = panels(1, len(names), (3.5, 0.9 + 0.3 * len(scores)), sharey=True)
    colours = [
        "0.65" if "no pixels" in name else "C1" if "control" in name else "C0" for name in scores.index
    ]
    for axis, name in zip(axes, names, strict=True):
        bars = axis.barh(scores.index, scores[name, "mean"], xerr=scores[name, "sd"], color=colours)
        axis.bar_label(bars, fmt="%.1f", padding=2, fontsize=8)
        axis.set(title=name, xlabel=f"%, {protocol}", xlim=(0, 1.2 * scores[name, "mean"].max() + 1))
    axes[0].invert_yaxis()
    return figure


def say(text: str) -> Markdown:
    """Markdown as a cell's value: the way to put computed numbers into a conclusion."""
    return Markdown(text)
