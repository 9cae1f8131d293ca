"""Which tags of the training photos look wrong or missing."""

import json
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from wrbmlib.rbm.arrays import State


class TagReport(NamedTuple):
    """For each photo (rows) and tag, whether it was given, and the log odds that it is true."""

    photos: list[str]
    given: np.ndarray
    log_odds: np.ndarray

    def ranked(self, tags: list[str]) -> pd.DataFrame:
        """Every pair of a photo and a tag, the most suspect first."""
        doubt = np.where(self.given, -self.log_odds, self.log_odds).astype(np.float64)
        photo, tag = np.unravel_index(np.argsort(-doubt, axis=None, kind="stable"), doubt.shape)
        return pd.DataFrame(
            {
                "image": np.array(self.photos, object)[photo],
                "tag": np.array(tags, object)[tag],
                "problem": np.array(["missing", "wrong"], object)[self.given[photo, tag].astype(int)],
                "probability": expit(doubt[photo, tag]),
            }
        )

    def state(self) -> State:
        """As named arrays."""
        return self._asdict() | {"photos": np.frombuffer(json.dumps(self.photos).encode(), np.uint8)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The inverse of ``state``. A model of format 1 has none, and gets an empty report."""
        if not state:
            return cls([], np.zeros((0, 0), bool), np.zeros((0, 0)))
        return cls(json.loads(state["photos"].tobytes()), state["given"], state["log_odds"])
