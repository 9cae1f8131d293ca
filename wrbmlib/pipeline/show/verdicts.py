"""The one rule by which every claim and target is judged."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

RULE = (
    "Each verdict comes from a *lead*: our score minus the one that it is set against. A lead is clear if it "
    "is larger than 0.1 and than its spread. The spread is the two standard deviations added or, for paired "
    "runs, that of their differences. Every score that both sides have is compared, and marked ▲ (clearly "
    "ahead), ▼ (clearly behind) or =. The verdict is **holds** with a ▲ and no ▼, **fails** with a ▼ and no "
    "▲, **mixed** with both, and **unclear** with neither."
)
_LEAST = 0.1
_VERDICTS = {(True, False): "holds", (False, True): "fails", (True, True): "mixed", (False, False): "unclear"}

Score = Mapping[str, float] | float
"""A ``mean`` with its ``sd``, or a number without a spread."""


class Lead(NamedTuple):
    """By how many points we are ahead."""

    mean: float
    spread: float

    @classmethod
    def of(cls, ours: Score, other: Score = 0.0) -> Lead:
        """``other`` is left out if ``ours`` is already the difference of paired runs."""
        (a, a_sd), (b, b_sd) = (
            (own, 0.0) if isinstance(own, int | float) else (own["mean"], own["sd"]) for own in (ours, other)
        )
        return cls(a - b, a_sd + b_sd)

    @property
    def mark(self) -> str:
        """▲, ▼ or =."""
        return "=" if abs(self.mean) <= max(self.spread, _LEAST) else "▲" if self.mean > 0 else "▼"


def judged(leads: Iterable[Lead]) -> dict[str, str]:
    """The leads as text, and their verdict."""
    marked = [(lead.mean, lead.mark) for lead in leads]
    marks = {mark for _, mark in marked}
    text = " / ".join(f"{mean:+.1f}\u00a0{mark}" for mean, mark in marked)
    return {"lead": text, "verdict": _VERDICTS["▲" in marks, "▼" in marks]}
