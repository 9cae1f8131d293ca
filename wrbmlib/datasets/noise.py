"""Wrong and missing training tags, made on purpose."""

from typing import Literal, NamedTuple

import numpy as np


class Noise(NamedTuple):
    """``percent`` of the photos get ``extra`` false tags each, or that percent of all tags is dropped."""

    kind: Literal["clean", "false", "plausible", "dropped"]
    percent: int = 0
    extra: int = 0
    repeat: int = 0

    def apply(self, tags: np.ndarray, background: bool = False) -> np.ndarray:
        """Noisy tags. A plausible false tag is drawn by how often it occurs with the photo's own."""
        rng, noisy = np.random.default_rng([self.repeat, self.percent, self.extra]), tags.copy()
        if self.kind == "dropped":
            noisy[:, int(background) :] &= rng.random(tags.shape)[:, int(background) :] >= self.percent / 100
            return noisy
        together = tags.T.astype(float) @ tags / tags.sum(0)[:, None].clip(1)
        for row in rng.choice(len(tags), round(len(tags) * self.percent / 100), replace=False):
            weight = (tags[row] @ together + 1e-9 if self.kind == "plausible" else 1.0) * ~tags[row]
            if size := min(self.extra, int(np.count_nonzero(weight))):
                noisy[row, rng.choice(len(weight), size, replace=False, p=weight / weight.sum())] = True
        return noisy
