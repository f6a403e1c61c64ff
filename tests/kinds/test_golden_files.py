"""Goldens by any name, by target, with stderr and with the exit status, and what `bless` makes of them."""

import pytest
from workspace import hosts

from lanes.config.options import Options
from lanes.config.project import load_project
from lanes.core.errors import UsageError
from lanes.core.observation import Ending, Output
from lanes.kinds.golden import ExitLine
from lanes.session.planning import plan_lane

SUITE = """
[compiler]
run = ["sh", "{source}"]

[suites.all]
kind = "golden"
files = "t/*"
"""
BY_ENDIAN = 'expected = ["{stem}.{var:endian}", "{stem}.out"]\n'


def write(project, keys, files):
    return project.write({"lanes.toml": SUITE + keys} | {f"t/{name}": text for name, text in files.items()})


def plan(project):
    return plan_lane(load_project(project.root), Options("plain"))


def bless(project, done, *more):
    blessed = project.crosslane("bless", "--run", done.out, *more)
    assert blessed.status == 0, blessed.said
    return blessed


def text(project, name):
    return (project.root / name).read_text()


def test_the_first_golden_that_exists_counts_and_bless_rewrites_that_one(project):
    files = {
        "variant.sh": "echo little",
        "variant.little": "little\n",
        "variant.out": "any\n",
        "general.sh": "echo any",
        "general.big": "big\n",
        "general.OUT": "any\n",
        "wrong.sh": "echo any",
        "wrong.little": "little\n",
        "wrong.out": "any\n",
        "wrong.big": "big\n",
        "new.sh": "echo new",
    }
    done = write(project, BY_ENDIAN, files).lane()
    assert done.verdicts == {"variant": "pass", "general": "pass", "wrong": "diverged", "new": "diverged"}
    assert "from t/wrong.little" in done.results["wrong"]["reason"]
    assert "there is no new.out" in done.results["new"]["reason"]
    assert "orphan" not in bless(project, done).said
    written = [text(project, f"t/{name}") for name in ("wrong.little", "wrong.big", "new.out")]
    assert written == ["any\n", "big\n", "new\n"]
    assert project.lane().status == 0


def test_each_target_has_its_own_variant_and_the_corpus_digest_covers_all(project):
    keys = 'expected = ["{path}.{target}", "{path}.{os}", "{path}.{arch}", "{path}.out"]'
    endings = ("aarch64-linux-musl", "windows", "aarch64", "out")
    before = plan(write(project, keys, {"a.sh": ""} | {f"a.sh.{one}": "" for one in endings}))
    ((case,), targets) = (job.case for job in before.selected), before.project.targets
    chosen = {
        triple: case.suite.for_target(case, targets[triple]).expected.path.removeprefix("t/a.sh.")
        for triple in (
            "aarch64-linux-musl",
            "aarch64-linux-gnu.2.36",
            "x86_64-windows-gnu",
            "x86_64-linux-musl",
        )
    }
    assert list(chosen.values()) == ["aarch64-linux-musl", "aarch64", "windows", "out"]
    assert plan(project.write({"t/a.sh.windows": "new"})).corpus_digest() != before.corpus_digest()


def test_bless_makes_the_folder_of_a_golden_and_keeps_one_that_changed_since_the_run(project):
    write(project, 'expected = "{folder}/../gold/{name}.txt"', {"a.sh": "echo a", "b.sh": "echo b"})
    done = project.lane()
    bless(project, done, "--filter", "a.sh")
    project.write({"gold/b.txt": "typed\n"})
    assert "has changed since the run" in bless(project, done, "--filter", "b.sh").said
    assert (text(project, "gold/a.txt"), text(project, "gold/b.txt")) == ("a\n", "typed\n")


def test_a_missing_golden_can_mean_no_output(project):
    done = write(
        project, 'missing = "empty"', {"quiet.sh": "", "loud.sh": "echo", "fails.sh": "exit 1"}
    ).lane()
    assert done.verdicts == {"quiet": "pass", "loud": "diverged", "fails": "diverged"}


def test_a_missing_golden_can_mean_the_oracle_whose_word_bless_does_not_override(project):
    keys = 'missing = "oracle"\nexit_line = "exit {status}"\n'
    keys += 'oracle = { run = ["sh", "{source}"], env = { SIDE = "oracle" } }'
    files = {"same.sh": "echo a", "other.sh": "echo $SIDE", "both-fail.sh": "exit 1"}
    files |= {"golden.sh": "echo $SIDE", "golden-expected.txt": "\nexit 0\n"}
    done = write(project, keys, files).lane()
    assert done.verdicts == {
        "same": "pass",
        "other": "diverged",
        "both-fail": "oracle-failed",
        "golden": "pass",
    }
    bless(project, done, "--reason", "known")
    assert not (project.root / "t/other-expected.txt").exists()


def test_both_streams_and_the_exit_status_are_compared_and_blessed(project):
    program = "echo 1; echo 2 >&2; printf 3; exit 4"
    goldens = {
        "right": "1\n2\n3exit 4\n",
        "unended": "1\n2\n3exit 4",
        "order": "1\n3\n2exit 4\n",
        "status": "1\n2\n3exit 0\n",
        "absent": "1\n2\n3",
    }
    files = {f"{name}.sh": program for name in goldens} | {
        f"{name}.out": one for name, one in goldens.items()
    }
    files |= {"killed.sh": "kill -SEGV $$", "killed.out": "exit 0\n"}
    done = write(project, BY_ENDIAN + 'merge_stderr = true\nexit_line = "exit {status}"', files).lane()
    failed = {"order": "diverged", "status": "diverged", "absent": "diverged", "killed": "crashed"}
    assert done.verdicts == {"right": "pass", "unended": "pass", **failed}
    assert "the binary ended with exit 4" in done.results["status"]["reason"]
    assert "does not end with an exit status" in done.results["absent"]["reason"]
    bless(project, done, "--reason", "it crashes")
    assert {text(project, f"t/{name}.out") for name in ("order", "status", "absent")} == {goldens["right"]}
    assert text(project, "t/killed.out") == "exit 0\n"


@pytest.mark.parametrize(("output", "whole"), [(b"", b"7\n"), (b"1", b"1\n7\n"), (b"1\n", b"1\n7\n")])
def test_an_exit_status_on_a_line_of_its_own(project, output, whole):
    (job,) = plan(write(project, r'exit_line = "\n{status}"', {"a.sh": ""})).selected
    assert job.case.suite.golden_content(Output(output), Ending("exit", 7)).read() == whole
    assert ExitLine("\n{status}", "").split(whole) == (whole[:-2], b"7\n")


def test_an_audit_line_is_found_in_merged_output(project):
    lane = 'merge_stderr = true\n[lanes.sanitized]\naudit = "^LEAK"\nchatter = "^note"'
    files = {"leaks.sh": "echo LEAK >&2", "leaks-expected.txt": "LEAK\n"}
    files |= {"clean.sh": "echo a; echo note >&2", "clean-expected.txt": "a\n"}
    assert write(project, lane, files).lane("sanitized").verdicts == {"leaks": "sanitizer", "clean": "pass"}


@hosts("docker")
def test_bless_rewrites_the_variant_of_the_target_that_ran(project, on):
    """The lane's other targets read another file, so they need not have run."""
    ours = on[-1]
    write(
        project,
        'expected = ["{stem}.{target}", "{stem}.out"]',
        {"a.sh": "echo a", f"a.{ours}": "", "a.out": ""},
    )
    bless(project, project.lane(*on))
    assert (text(project, f"t/a.{ours}"), text(project, "t/a.out")) == ("a\n", "")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("expected = []", "is empty"),
        ('expected = "all.txt"', "the same file for every case"),
        ('expected = "{stem}.{var:endain}"', "unknown placeholder {var:endain}"),
        ('expected = "{stem}.sh"', "its own golden file"),
        ('missing = "skip"', "missing"),
        ('exit_line = "{status}"', "exit_line"),
        ('exit_line = "exit"', "exit_line"),
    ],
)
def test_mistakes_are_named(project, keys, said):
    with pytest.raises(UsageError) as caught:
        plan(write(project, keys, {"a.sh": ""}))
    assert said in caught.value.problem
