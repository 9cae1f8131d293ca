"""The report's rule, on cases worked out by hand."""

import pytest

from wrbmlib.pipeline.show.verdicts import Lead, judged

AHEAD, BEHIND = Lead.of({"mean": 45, "sd": 1}, 41), Lead.of(18.6, {"mean": 20, "sd": 0.5})
WITHIN = Lead.of({"mean": 45, "sd": 1}, {"mean": 43.5, "sd": 1})


@pytest.mark.parametrize(
    ("leads", "verdict"),
    [
        ([AHEAD, WITHIN], "holds"),
        ([WITHIN, BEHIND], "fails"),
        ([AHEAD, AHEAD, BEHIND], "mixed"),
        ([WITHIN, Lead.of(9.7, 9.75)], "unclear"),
    ],
)
def test_every_score_has_a_say_in_any_order(leads, verdict):
    assert judged(leads)["verdict"] == judged(leads[::-1])["verdict"] == verdict


def test_leads_are_shown_with_their_marks():
    assert judged([AHEAD, WITHIN, BEHIND])["lead"].replace("\u00a0", " ") == "+4.0 ▲ / +1.5 = / -1.4 ▼"
