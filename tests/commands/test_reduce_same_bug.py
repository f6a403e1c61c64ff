"""A reduced case has the binary's error message, and would pass with a correct compiler."""

import subprocess

import pytest
from workspace import COMPILE_SH, SHELL, sides

from lanes.case.outcome import Outcome
from lanes.core.observation import Ending, Observation, Output
from lanes.judge.trials import Trial
from lanes.triage.error_message import error_message

NO_ORACLE = SHELL.replace('[oracle]\nrun = ["sh", "{source}"]\nenv = { SIDE = "oracle" }\n', "")
VALID = '[reduce]\nvalid = ["sh", "-n", "{source}"]\n'
INLINE = 'kind = "inline"\nexpect = "# expect: (.*)"\nexpect_exit = "# status: (.*)"\n'
WRONG_SUM = COMPILE_SH.replace("cat", "sed 's/+ 2/- 2/; s/^echo boom/kill -SEGV $$/'")
COMMENTED = "x=2\necho one # expect: one\necho $((x + 2)) # expect: 4\necho 3\n# expect: 3\n"


def reduce(project, *words):
    output = project.root.parent / "small.sh"
    run = project.lane()
    done = project.crosslane("reduce", "--run", run.out, "--case", "corpus/a.sh", "--output", output, *words)
    assert done.status == 0, done.said
    return output.read_text()


def test_the_reduction_and_its_script_keep_the_error_message(project, tmp_path):
    dies = sides("echo fine", 'echo "it is ${why:-unset}" >&2; exit 1')
    project.shell({"a": f"echo first\nwhy=broken\n{dies}"}, VALID)

    small = reduce(project, "--script", tmp_path / "check.sh")

    assert ("broken" in small, "first" in small) == (True, False), small
    (tmp_path / "other.sh").write_text(dies)
    statuses = [
        subprocess.call([tmp_path / "check.sh", tmp_path / name]) for name in ("small.sh", "other.sh")
    ]
    assert statuses == [0, 1]


@pytest.mark.parametrize(
    ("stdout", "stderr", "status", "message"),
    [
        ("", 'Traceback:\n  File "a.py", line 3\n    raise KeyError(k)\nKeyError: 12\n', 1, "KeyError: _"),
        (
            "",
            "/a.js:3\nthrow new Error(m)\n^\n\nError: odd\n    at f (/a.js)\nNode.js v24\n",
            1,
            "Error: odd",
        ),
        (
            "",
            "thread 'main' panicked at src/a.rs:2:5:\nodd\nnote: more\n",
            101,
            "thread 'main' panicked at _ odd",
        ),
        ("", "error: the oracle says this too\ngave up\n", 1, "gave up"),
        ("ok\nassertion failed: odd\n", "", 1, "assertion failed: odd"),
        ("error\n", "progress\n", 0, ""),
    ],
)
def test_which_line_is_the_message(stdout, stderr, status, message):
    oracle = Observation(Output(), Output(b"error: the oracle says this too\n"), Ending("exit", 0))
    binary = Observation(Output(stdout.encode()), Output(stderr.encode()), Ending("exit", status))
    assert error_message(Outcome(None, trial=Trial("", oracle, binary))) == message


@pytest.mark.parametrize(
    ("toml", "suite", "source", "gone"),
    [
        (SHELL, INLINE, COMMENTED, "one"),
        (NO_ORACLE, INLINE + VALID, COMMENTED, "one"),
        (NO_ORACLE, INLINE, "echo one # expect: one\necho boom # expect: boom\n", "one"),
        (SHELL, INLINE, "echo one # expect: one\necho $((2 + 2)) # expect: 4\nexit 3 # status: 3\n", "one"),
        (SHELL, 'kind = "golden"\n', ": idle\necho $((2 + 2))\necho 3\n", "idle"),
        (NO_ORACLE, 'kind = "message"\n' + VALID, ": idle\necho $((2 + 2))\necho 3\n", "idle"),
        (SHELL, 'kind = "assertion"\n', ": idle\nx=2\ntest $((x + 2)) = 4\n", "idle"),
    ],
    ids=["inline", "inline alone", "inline crash", "inline status", "golden", "message alone", "assertion"],
)
def test_the_result_fails_and_passes_with_a_correct_compiler(project, toml, suite, source, gone):
    project.shell({"a": source}, suite, toml)
    project.write({"compile.sh": WRONG_SUM, "corpus/a.out": "4\n3\n", "corpus/a-expected.txt": "4\n3\n"})

    small = reduce(project)

    assert gone not in small
    assert project.write({"corpus/a.sh": small}).lane().status == 1, small
    assert project.write({"compile.sh": COMPILE_SH}).lane().status == 0, small
