"""What comes of samples. The sides are made up, as clocks are noisy and few test machines can count."""

from itertools import cycle
from types import SimpleNamespace

import pytest
from reporting import report_of

from lanes.core.observation import Usage
from lanes.report.comparison import BaseComparison, CellFigures, Figure
from lanes.report.comparison_text import comparison_headline, describe_figure
from lanes.triage.comparing.measuring import MeasuredCell, measure
from lanes.triage.comparing.series import Series, Standard
from lanes.triage.slowdown import describe_step, earlier_loss


def side(seconds, instructions):
    usages = cycle(Usage(one, instructions, 1 << 20) for one in seconds)
    target = SimpleNamespace(target=SimpleNamespace(os="linux"), record=SimpleNamespace(host=None))
    return SimpleNamespace(
        context=SimpleNamespace(open_target=target),
        runs=["a run"],
        size=0,
        run_wall_seconds=1,
        usage=next(usages),
        next_usage=lambda: next(usages),
        runs_the_same_as=lambda _: False,
    )


@pytest.mark.parametrize(
    ("seconds", "instructions", "expected"),
    [
        ((0.5, 2), 1200, ("instructions", "worse")),
        ((0.5, 2), 1000, ("instructions", "same")),
        ((0.5, 2), 0, ("seconds", "too noisy to tell")),
        ((2,), 1000, ("seconds", "worse")),
    ],
)
def test_counts_are_used_only_where_time_is_too_noisy(monkeypatch, seconds, instructions, expected):
    monkeypatch.setattr("lanes.triage.comparing.tested.Tested.run_again", lambda one: one.next_usage())
    cell = MeasuredCell(None, side((1,), 1000), side(seconds, instructions), owns_build=False)
    for _ in range(6):
        cell.experiments[0].take_pair()
    figure = cell.figures(Standard.for_figures(3, 0.1))[0]
    assert (figure.unit, figure.answer) == expected


@pytest.mark.parametrize(
    ("seconds", "pairs", "answer"),
    [((700, 720), 5, "worse"), ((1.5,), 0, "too noisy to tell"), ((3, 1), 1, "too noisy to tell")],
)
def test_only_what_is_far_worse_is_timed_past_the_budget(monkeypatch, seconds, pairs, answer):
    monkeypatch.setattr("lanes.triage.comparing.tested.Tested.run_again", lambda one: one.next_usage())
    cell = MeasuredCell(None, side((1,), 0), side(seconds, 0), owns_build=False)
    standard = Standard.for_figures(3, 0.1)
    measure([cell], standard, -1, 0, lambda *_: None)
    assert (len(cell.series[0].pairs), cell.figures(standard)[0].answer) == (pairs, answer)


def test_the_answer_counts_what_is_undecided():
    figures = (Figure("run time", "too noisy to tell", "seconds"), Figure("size", "same", "bytes"))
    comparison = BaseComparison("main", 0.1, cells=(CellFigures("t", "s", "a.c", "m", figures),))
    headline = comparison_headline(report_of(), comparison)
    assert (headline.answer, headline.reasons) == ("Nothing is surely worse, with 1 figure undecided", ())


def test_peaks_that_are_close_get_no_interval_that_says_otherwise():
    pairs = [(1e6, new) for new in (0.7e6, 0.8e6, 1.2e6, 1.5e6, 1.6e6)]
    series = Series("peak memory", "bytes", pairs[0], pairs, slack=1 << 20)
    figure = series.figure(Standard.for_figures(1, 0.1))
    assert describe_figure(figure) == "peak memory +20.0% (under 1 MiB apart): same"
    assert (figure.low, figure.high) == (None, None)


def test_a_good_revision_that_lost_time_is_not_called_the_same():
    slower = Figure("run time", "same", "seconds", 1, 2.5, 2.5, 2.4, 2.6)
    steady = Figure("run time", "same", "seconds", 1, 1, 1, 0.9, 1.1)
    assert describe_step(slower, 2).endswith("under the threshold of +200.0%")
    said = earlier_loss({"one": steady, "two": slower}, 0.1)
    assert "Earlier commits lost time too: run time +150.0% (+140.0% to +160.0%) at two" in said
    assert not earlier_loss({"one": steady}, 0.1)
