"""Scoring a folder of masks against true ones."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from wrbmlib.errors import InputError, refuse
from wrbmlib.files.masks import BACKGROUND, UNLABELLED, find_masks, read_classes, read_mask
from wrbmlib.files.names import find_pictures
from wrbmlib.files.record import read_record
from wrbmlib.scores import confusion, foreground_iou, per_class, summarise


class Evaluation(NamedTuple):
    """Scores in percent. ``foreground_iou``, a mean over photos, is only for foreground models."""

    scores: pd.DataFrame
    per_class: pd.DataFrame
    foreground_iou: float | None
    protocol: str
    scored: int
    without_truth: int
    only_predicted: list[str]

    def __str__(self) -> str:
        lines = [
            f"{self.scored} photos scored, {self.protocol}; {self.without_truth} more have no true mask."
        ]
        lines += [table.to_string(float_format="%.1f") for table in (self.scores, self.per_class)]
        if self.foreground_iou is not None:
            lines.append(f"foreground IoU, mean over photos: {self.foreground_iou:.1f}")
        if self.only_predicted:
            lines.append(f"Not among the true classes, so always wrong: {', '.join(self.only_predicted)}")
        return "\n\n".join(lines)


def _indices(path: Path, lookup: np.ndarray) -> np.ndarray:
    """A mask in the shared numbering of classes."""
    raw = read_mask(path)
    mask = lookup[raw]
    if mask.min() < 0:
        raise InputError(f"{path}: holds the index {raw[mask < 0][0]}, which its classes.txt does not name")
    return mask.astype(np.uint8)


def _lookup(own: list[str], shared: list[str], unlabelled: int) -> np.ndarray:
    lookup = np.full(256, -1, np.int16)
    lookup[: len(own)] = [shared.index(name) if name in shared else len(shared) for name in own]
    lookup[UNLABELLED] = unlabelled
    return lookup


def evaluate(folder: str | Path, true_masks: str | Path) -> Evaluation:
    """Compare what ``segment`` wrote with index PNGs of the same relative paths, matching classes by name."""
    folder, true_masks = Path(folder), Path(true_masks)
    guessed_classes, true_classes = read_classes(folder), read_classes(true_masks)
    classes = list(dict.fromkeys(true_classes))
    if not set(classes) & set(guessed_classes):
        raise InputError(f"The classes.txt of {folder} and of {true_masks} have no name in common.")
    record = read_record(folder)
    files = {name: entry["files"]["masks"] for name, entry in record.get("photos", {}).items()}
    files = files or {name: f"masks/{name}" for name in find_pictures(folder / "masks")}
    # The true masks may be laid out as ours are.
    nested = (true_masks / "masks").is_dir() and not any(name.startswith("masks/") for name in files)
    truths, problems = find_masks(true_masks / "masks" if nested else true_masks, list(files))
    # Every guess that is no true class shares one last index.
    to_guess, to_truth = (
        _lookup(guessed_classes, classes, len(classes)),
        _lookup(true_classes, classes, UNLABELLED),
    )
    is_foreground = guessed_classes == [BACKGROUND, "foreground"] and "foreground" in classes
    counts, overlaps = np.zeros((len(classes) + 1,) * 2, np.int64), []
    saw_unlabelled = False
    for name, path in tqdm(truths.items(), "Scoring", leave=False, delay=1):
        try:
            truth, guess = _indices(path, to_truth), _indices(folder / files[name], to_guess)
            if truth.shape != guess.shape:
                raise InputError(
                    f"{path}: its (height, width) is {truth.shape}, but {name} has {guess.shape}"
                )
        except InputError as error:
            problems.append(str(error))
            continue
        saw_unlabelled |= bool(truth.max() == UNLABELLED)
        counts += confusion([truth], [guess], len(counts))
        if is_foreground:
            index = classes.index("foreground")
            overlaps.append(foreground_iou(truth == index, (guess == index) & (truth != UNLABELLED)))
    refuse("True masks that cannot be scored", problems)
    if len(true_classes) > 1 and saw_unlabelled and not counts[1:].any():
        raise InputError(
            f"The masks in {true_masks} hold only 0 and 255, and 255 means unlabelled. "
            f"If it marks {true_classes[1]!r}, save those pixels as 1."
        )
    blind = np.zeros_like(counts)
    blind[:, counts.sum(1).argmax()] = counts.sum(1)
    return Evaluation(
        pd.DataFrame({"masks": summarise(counts), "largest class everywhere": summarise(blind)}).T,
        per_class(counts, [*classes, "other"]),
        float(np.mean(overlaps)) if overlaps else None,
        record.get("protocol", "protocol not recorded"),
        len(truths),
        len(files) - len(truths),
        [name for name in guessed_classes if name not in classes],
    )
