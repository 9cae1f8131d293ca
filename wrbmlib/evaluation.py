"""Scoring a folder of masks against true ones."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from wrbmlib.errors import InputError, refuse
from wrbmlib.files.classes import (
    BACKGROUND,
    UNLABELLED,
    black_then_white,
    no_class_list,
    read_classes,
    renumbering,
)
from wrbmlib.files.cvat import open_masks
from wrbmlib.files.masks import MaskFolder, read_mask, read_result
from wrbmlib.files.names import find_photos
from wrbmlib.files.record import READY, is_corrected, read_record
from wrbmlib.progress import progress
from wrbmlib.scores import confusion, foreground_iou, per_class, summarise

_ONE_OBJECT = [BACKGROUND, "foreground"]


class Evaluation(NamedTuple):
    """Scores in percent. ``foreground_iou``, a mean over photos, is only for foreground models."""

    scores: pd.DataFrame
    per_class: pd.DataFrame
    foreground_iou: float | None
    protocol: str
    scored: int
    without_truth: int
    only_predicted: list[str]
    edited: int = 0

    def __str__(self) -> str:
        lines = [
            f"{self.scored} photos scored, {self.protocol}; {self.without_truth} more have no true mask."
        ]
        if self.edited:
            lines.append(
                f"{self.edited} of those masks were edited, so the scores are not the model's alone."
            )
        lines += [table.to_string(float_format="%.1f") for table in (self.scores, self.per_class)]
        if self.foreground_iou is not None:
            lines.append(f"foreground IoU, mean over photos: {self.foreground_iou:.1f}")
        if self.only_predicted:
            lines.append(f"Not among the true classes, so always wrong: {', '.join(self.only_predicted)}")
        return "\n\n".join(lines)


def _predictions(folder: Path) -> tuple[dict[str, Path], str]:
    """Each photo's mask, and the protocol."""
    if read_record(folder / READY):
        raise InputError(f"A run is writing to {folder}, or was cut short; run segment again to finish it.")
    record = read_record(folder)
    files = {name: folder / entry["files"]["masks"] for name, entry in record.get("photos", {}).items()}
    files = files or {name: folder / "masks" / name for name in find_photos(folder / "masks")}
    return files, record.get("protocol", "protocol not recorded")


def _truth(truths: MaskFolder, guessed: list[str]) -> tuple[dict[int, str], Callable[[Path], np.ndarray]]:
    """The true classes by value, and their reader. A foreground model's object may have any name."""
    names = truths.classes.names if truths.classes else {}
    if guessed == _ONE_OBJECT and len(set(names.values())) <= 2:
        return dict(enumerate(_ONE_OBJECT)), truths.objects
    if not names:
        raise no_class_list("The true masks")
    if not (set(names.values()) & set(guessed)) - {BACKGROUND}:
        raise InputError(
            f"The predicted classes ({', '.join(guessed)}) and the true ones ({', '.join(names.values())}) "
            "have no name in common, beside any background."
        )
    if len(names) == 2 and truths.black_and_white:
        return black_then_white(names.values()), truths.objects
    return names, truths.values


def evaluate(folder: str | Path, true_masks: str | Path) -> Evaluation:
    """Compare what ``segment`` wrote with masks of the same relative paths, matching classes by name."""
    files, protocol = _predictions(Path(folder))
    if not (predicted := read_classes(Path(folder))):
        raise InputError(f"{folder} has no classes.txt; is it a folder that segment wrote?")
    guessed = list(predicted.names.values())
    truths = open_masks(Path(true_masks), list(files), BACKGROUND in guessed)
    entries = read_record(Path(folder)).get("photos")
    read_guess = partial(read_result, classes=guessed) if entries else read_mask
    true_names, read_truth = _truth(truths, guessed)
    classes, problems = list(dict.fromkeys(true_names.values())), truths.problems
    other = len(classes)  # One last index for every name that the true masks lack.
    to_guess = renumbering(predicted.names, classes, other, other)
    to_truth = renumbering(true_names, classes, other, UNLABELLED)
    counts, overlaps = np.zeros((len(classes) + 1,) * 2, np.int64), []
    saw_unlabelled = False
    for name, path in progress(truths.files.items(), "Scoring"):
        try:
            truth, guess = to_truth[read_truth(path)], to_guess[read_guess(files[name])]
            if truth.shape != guess.shape:
                raise InputError(
                    f"{path}: its (height, width) is {truth.shape}, but {name} has {guess.shape}"
                )
        except InputError as error:
            problems.append(str(error))
            continue
        saw_unlabelled |= bool(truth.max() == UNLABELLED)
        counts += confusion([truth], [guess], len(counts))
        if guessed == _ONE_OBJECT:
            index = classes.index("foreground")
            overlaps.append(foreground_iou(truth == index, (guess == index) & (truth != UNLABELLED)))
    refuse("True masks that cannot be scored", problems)
    if len(classes) > 1 and saw_unlabelled and not counts[1:].any():
        raise InputError(
            f"The masks in {true_masks} hold only 0 and 255, and 255 means unlabelled. If it marks "
            "one class, list only the background and that class."
        )
    if classes == _ONE_OBJECT and not counts[0].any():
        raise InputError(f"The masks in {true_masks} show no background; make it black (0).")
    blind = np.zeros_like(counts)
    blind[:, counts.sum(1).argmax()] = counts.sum(1)
    return Evaluation(
        pd.DataFrame({"masks": summarise(counts), "largest class everywhere": summarise(blind)}).T,
        per_class(counts, [*classes, "other"]),
        float(np.mean(overlaps)) if overlaps else None,
        protocol,
        len(truths.files),
        len(files) - len(truths.files),
        [name for name in guessed if name not in classes],
        sum(is_corrected(Path(folder), entries[name]) for name in truths.files) if entries else 0,
    )
