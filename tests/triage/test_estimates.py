"""The intervals of a comparison hold what they claim."""

import math
import random

import pytest

from lanes.triage.comparing.estimates import t_quantile
from lanes.triage.comparing.series import Series, Standard, mean_figure

STANDARD = Standard.for_figures(150, 0.1)


@pytest.mark.parametrize(
    ("risk", "degrees", "published"),
    [(0.05, 1, 12.706), (0.05, 2, 4.303), (0.01, 5, 4.032), (0.001, 10, 4.587), (0.05, 120, 1.980)],
)
def test_students_t_is_that_of_the_tables(risk, degrees, published):
    assert t_quantile(risk, degrees) == pytest.approx(published, abs=0.001)


def sampled(chance, ratio, noise=0.08, most=80):
    """As `measure` does it: until it wants no more. One run in twenty takes twice as long."""

    def run(seconds):
        return seconds * math.exp(chance.gauss(0, noise)) * (2 if chance.random() < 0.05 else 1)

    series = Series("run time", "seconds", (run(1), run(ratio)))
    while series.wants_more(STANDARD) and len(series.pairs) < most:
        series.pairs.append((run(1), run(ratio)))
    return series


def test_noise_raises_no_alarm_and_a_slowdown_does():
    chance = random.Random(1)
    assert {sampled(chance, 1).answer(STANDARD) for _ in range(100)} <= {"same", "too noisy to tell"}
    assert {sampled(chance, 1.3).answer(STANDARD) for _ in range(20)} == {"worse"}
    assert {sampled(chance, 0.7).answer(STANDARD) for _ in range(20)} == {"better"}
    assert sampled(chance, 1.12, noise=0.5).answer(STANDARD) == "too noisy to tell"


def test_an_interval_widens_with_the_number_of_cells():
    series = sampled(random.Random(2), 1.3)
    few, many = (series.figure(Standard.for_figures(count, 0.1)) for count in (1, 10_000))
    assert many.low < few.low < 1.3 < few.high < many.high


def test_a_mean_counts_identical_programs_and_leaves_out_short_ones():
    def cell(ratio, unmeasured=""):
        return Series("run time", "seconds", (1, ratio), [(1, ratio)] * 5, unmeasured=unmeasured)

    figure = mean_figure([cell(4), cell(3, "identical"), cell(9, "too short to time")], STANDARD)
    assert (figure.ratio, figure.answer) == (2, "worse")


def test_a_mean_can_be_sure_where_no_single_build_is():
    chance = random.Random(3)
    cells = [Series("compile time", "seconds", (1, 1.3 * math.exp(chance.gauss(0, 0.1)))) for _ in range(50)]
    assert {one.answer(STANDARD) for one in cells} == {"too noisy to tell"}
    assert mean_figure(cells, STANDARD).fails


def test_a_figure_from_an_emulator_fails_nothing():
    figure = Series("run time", "seconds", (1, 2), [(1, 2)] * 5, emulated=True).figure(STANDARD)
    assert (figure.answer, figure.fails) == ("worse", False)
