"""What one training leaves for the next, when only the strokes change between them."""

from collections.abc import Callable
from typing import Any

from wrbmlib.files.cache import fingerprint


class Memo:
    """The last result of each step. It serves one list of photos and one set of settings."""

    def __init__(self) -> None:
        self.results: dict[str, tuple[str, Any]] = {}

    def recall[T](self, step: str, compute: Callable[[], T], *inputs: Any) -> T:
        """The step's result, which is computed unless it last had the same inputs."""
        key = fingerprint(*inputs)
        if self.results.get(step, (None,))[0] != key:
            self.results[step] = key, compute()
        return self.results[step][1]

    def last(self, step: str) -> Any:
        """What a step last gave."""
        return self.results[step][1]
