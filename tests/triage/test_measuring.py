"""Instruction counts settle what time leaves open. The sides are made up, as few test machines can count."""

from itertools import cycle
from types import SimpleNamespace

import pytest

from lanes.core.observation import Usage
from lanes.triage.comparing.measuring import MeasuredCell
from lanes.triage.comparing.series import Standard


def side(seconds, instructions):
    usages = cycle(Usage(one, instructions, 1 << 20) for one in seconds)
    target = SimpleNamespace(target=SimpleNamespace(os="linux"), record=SimpleNamespace(host=None))
    return SimpleNamespace(
        context=SimpleNamespace(open_target=target),
        runs=["a run"],
        size=0,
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
