"""A pass needs all five facts. Each test here fails if its fact is taken out of `decide`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from lanes.core.inputs import CaseInputs, Inputs, ToolInputs
from lanes.judge.finding import Finding
from lanes.judge.proof import Facts, Run, decide

INPUTS = Inputs(compiler=ToolInputs(command="cc"), case=CaseInputs(files="a.c"))
SOUND_RUN = Run(compared=True)
PROVEN = Facts(INPUTS, runs=(SOUND_RUN,))
CRASH = Finding("crashed", "SIGSEGV")
WRONG = Finding("diverged", "stdout differs")


def test_all_five_facts_are_a_pass_and_no_facts_are_not():
    assert decide(None, PROVEN) is None
    assert decide(None, Facts(INPUTS, compiler_read_case=True)) is None
    assert decide(None, Facts()).verdict == "error"


@pytest.mark.parametrize(
    ("change", "verdict", "reason"),
    [
        pytest.param({"inputs": Inputs()}, "error", "what was tested", id="what was tested"),
        pytest.param({"runs": ()}, "error", "No program of this case ran", id="nothing ran"),
        pytest.param({"runs": (Run("elsewhere", compared=True),)}, "error", "elsewhere", id="off the target"),
        pytest.param({"runs": (Run("", CRASH, compared=True),)}, "crashed", "SIGSEGV", id="not to the end"),
        pytest.param({"runs": (Run(),)}, "error", "compared with nothing", id="not compared"),
        pytest.param({"interpreter_ignored_case": True}, "error", "does not exist", id="not read"),
        pytest.param({"rests_on_oracle_alone": True}, "error", "compares nothing", id="only the oracle"),
        pytest.param({"launcher_fault": "no stdin"}, "error", "no stdin", id="lost by the launcher"),
        pytest.param({"objections": (WRONG,)}, "diverged", "stdout differs", id="something against it"),
    ],
)
def test_without_one_fact_there_is_no_pass(change, verdict, reason):
    finding = decide(None, replace(PROVEN, **change))
    assert finding.verdict == verdict
    assert reason in finding.reason


RUNS = st.builds(
    Run, st.sampled_from(["", "", "elsewhere"]), st.sampled_from([None, None, CRASH]), st.booleans()
)


@given(st.lists(RUNS, min_size=1, max_size=3), st.sampled_from([None, WRONG]))
def test_a_cell_passes_only_if_every_run_is_sound_and_its_kind_found_nothing(runs, finding):
    passes = decide(finding, replace(PROVEN, runs=tuple(runs))) is None
    assert passes == (finding is None and set(runs) == {SOUND_RUN})


def test_a_failure_is_not_the_compilers_where_no_program_is_known_to_have_started():
    doubted = Run("the launcher is broken")
    assert decide(WRONG, replace(PROVEN, runs=(doubted,))).verdict == "error"
    assert decide(WRONG, replace(PROVEN, runs=(doubted, SOUND_RUN))) is WRONG
