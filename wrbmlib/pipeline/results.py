"""What a notebook leaves behind: metrics, headline scores, plots, figures and masks."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from wrbmlib.errors import InputError
from wrbmlib.files.atomic import replacing
from wrbmlib.files.classes import write_classes
from wrbmlib.files.masks import read_mask, write_mask
from wrbmlib.pipeline.places import Places
from wrbmlib.pipeline.show.plots import best_format

_COLUMNS = {"class accuracy": "class acc", "pixel accuracy": "pixel acc", "mean IoU": "mean IoU"}


def _write_json(path: Path, content: Mapping[str, Any], decimals: int) -> None:
    text = json.dumps(content, default=lambda value: value.tolist())
    rounded = json.loads(text, parse_float=lambda digits: round(float(digits), decimals))
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(rounded, indent=1) + "\n", encoding="utf-8")


def _write_figure(figure: Figure, folder: Path, name: str) -> Path:
    with replacing(path := folder / f"{name}.{best_format(figure)}") as scratch:
        figure.savefig(scratch, dpi=100)
    return path


class Results(Places):
    """One stage's results, and those of the others."""

    def save_metrics(self, metrics: Mapping[str, Any]) -> None:
        """Write ``metrics/<stage>.json``, with every number that the report may need."""
        _write_json(self.reports / "metrics" / f"{self.name}.json", metrics, 4)

    def load_metrics(self, name: str) -> dict[str, Any]:
        """What the stage with that name saved."""
        if not (path := self.reports / "metrics" / f"{name}.json").exists():
            raise InputError(f"{path} is missing. Run notebooks/*_{name.partition('-')[0]}.ipynb first.")
        return json.loads(path.read_text(encoding="utf-8"))

    def save_headline(self, name: str, scores: Mapping[str, Mapping[str, float]]) -> None:
        """Write ``scores/<name>.json``, a line of ``dvc metrics show``, from up to three scores' mean and sd.

        All lines share their columns, which keeps that table narrow. Only the last score's sd is shown.
        """
        line = {_COLUMNS[score]: own["mean"] for score, own in scores.items()}
        line |= {key: value for own in scores.values() for key, value in own.items() if key == "sd"}
        _write_json(self.reports / "scores" / f"{name}.json", line, 2)

    def save_bars(self, percents: pd.Series) -> None:
        """Write ``plots/<stage>.csv``, which ``dvc plots diff`` draws beside another run's."""
        with replacing(self.reports / "plots" / f"{self.name}.csv") as scratch:
            percents.round(2).to_csv(scratch, header=["percent"], index_label="of", lineterminator="\n")

    def save_figure(self, figure: Figure, name: str) -> Figure:
        """Write a figure into ``figures/<stage>/``, and return it for the notebook to show."""
        _write_figure(figure, self.figures, name)
        return figure

    def save_private(self, figure: Figure, name: str) -> str:
        """Write a figure of photos that may not be published where git ignores it, and return its path."""
        path = _write_figure(figure, self.reports / "private" / self.name, name)
        return path.relative_to(self.root).as_posix()

    def save_masks(self, masks: Sequence[np.ndarray], classes: Sequence[str]) -> None:
        """Keep the masks of some free pictures, for the report to show."""
        for number, mask in enumerate(masks):
            write_mask(self.figures / "masks" / f"{number}.png", mask, classes)
        write_classes(self.figures / "masks", classes)

    def load_masks(self, name: str) -> tuple[list[np.ndarray], list[str]]:
        """The masks and classes that the stage with that name kept."""
        folder = self.reports / "figures" / name / "masks"
        masks = [read_mask(path) for path in sorted(folder.glob("*.png"))]
        return masks, (folder / "classes.txt").read_text(encoding="utf-8").splitlines()
