"""Progress bars, for people who are watching."""

import sys
from collections.abc import Iterable

from tqdm import tqdm


def progress[T](items: Iterable[T], title: str, total: int | None = None, wanted: bool = True) -> Iterable[T]:
    """The items, with a bar in a terminal or a notebook if they take more than a second."""
    watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in type(sys.stderr).__module__)
    return tqdm(items, title, total, leave=False, delay=1) if wanted and watched else items
