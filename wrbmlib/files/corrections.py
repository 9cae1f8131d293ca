"""Masks that someone has edited in a result folder. A later run keeps them in place of its own."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wrbmlib.errors import InputError, refuse
from wrbmlib.files.classes import UNLABELLED, read_classes, renumbering
from wrbmlib.files.masks import occurring, read_result
from wrbmlib.files.record import ARRAY, file_hash, is_corrected


class Correction(NamedTuple):
    """An edited mask: its path and hash, the classes that it was drawn with, and those of the new run."""

    path: Path
    digest: str
    old: list[str]
    new: list[str]

    def accepted(self, folder: Path) -> dict[str, str]:
        """The hashes of the edited files that the run may replace, since it carries their meaning over."""
        files = {self.path.relative_to(folder).as_posix(): self.digest}
        listed = folder / "classes.txt"
        return files | ({listed.name: file_hash(listed)} if set(self.old) <= set(self.new) else {})

    def read(self) -> np.ndarray:
        """The mask, in the new run's numbering."""
        mask = read_result(self.path, self.old)
        names = [self.old[k] for k in occurring(mask) - {UNLABELLED}]
        if lacking := sorted(set(names) - set(self.new)):
            raise InputError(f"{self.path}: has the class {lacking[0]!r}, which this model lacks")
        return renumbering(dict(enumerate(self.old)), self.new, UNLABELLED, UNLABELLED)[mask]


def find_corrections(
    folder: Path, old: Mapping[str, Any], new: Mapping[str, Any], classes: Sequence[str]
) -> dict[str, Correction]:
    """By name, for the photos that both records have. One that cannot be kept stops the run."""
    found, problems, listed = {}, [], read_classes(folder)
    for name in sorted(old.keys() & new.keys()):
        if not is_corrected(folder, old[name]):
            continue
        path, content = folder / old[name]["files"]["masks"], old[name]["photo"][-1]
        try:
            if new[name] is not old[name] and (content == ARRAY or content != new[name]["photo"][-1]):
                raise InputError(f"{path}: its photo has changed, or was not given as a file")
            if not listed:
                raise InputError(f"{path}: the classes.txt that names its classes is gone")
            found[name] = Correction(path, file_hash(path), list(listed.names.values()), list(classes))
            found[name].read()
        except InputError as error:
            problems.append(str(error))
    refuse(f"{folder} holds edited masks that cannot be kept; move them, or choose another folder", problems)
    return found
