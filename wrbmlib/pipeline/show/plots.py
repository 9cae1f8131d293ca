"""Figures and text for the notebooks. Figures bypass pyplot, so one shows only as a cell's value."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import Markdown
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.ndimage import distance_transform_edt

from wrbmlib.files.classes import BACKGROUND, UNLABELLED
from wrbmlib.files.masks import palette


class _Shown(Figure):
    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", dpi=80)
        return buffer.getvalue()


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


def overlays(photos: Sequence[np.ndarray], masks: Sequence[np.ndarray], classes: Sequence[str]) -> Figure:
    """Photos in a row under their masks' colours, with each class that covers 2% or more named in place."""
    aspects = [mask.shape[1] / mask.shape[0] for mask in masks]
    figure, axes = panels(1, len(photos), (2.2 * float(np.mean(aspects)), 2.2), width_ratios=aspects)
    for axis, photo, mask in zip(axes, photos, masks, strict=True):
        axis.imshow(photo // 2 + palette(classes)[mask] // 2)
        axis.axis("off")
        for k in np.flatnonzero(np.bincount(mask.ravel()) > 0.02 * mask.size).tolist():
            depth = distance_transform_edt(np.pad(mask == k, 1))
            y, x = np.unravel_index(depth.argmax(), depth.shape)
            axis.text(x, y, classes[k].replace(BACKGROUND, ""), color="white", weight="bold", ha="center")
    return figure


def on_red(shape: np.ndarray, appearance: np.ndarray) -> np.ndarray:
    """Grey images in colour, turning red where the shape is off, as in the paper's figures."""
    return shape[..., None] * appearance[..., None] + (1 - shape[..., None]) * (0.75, 0.1, 0.1)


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
