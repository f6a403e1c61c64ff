"""`--show-output`."""

import pytest

CASES = {"loud": r"seq 2000; printf 'care\033[2J\n' >&2", "quiet": "true"}


@pytest.mark.smoke
def test_a_pass_shows_all_that_it_printed_and_only_when_asked(project):
    plain = project.shell(CASES).lane()
    shown = project.lane("--show-output")

    assert "| 1" not in plain.stdout.replace("| 100%", "")
    assert "evidence" not in plain.results["loud"]
    assert (shown.status, shown.stdout.count("\nPASS ")) == (0, 1)
    assert "".join(f"    | {number}\n" for number in range(1, 2001)) in shown.stdout
    assert "    the binary's stderr:\n    | care\\x1b[2J\n" in shown.stdout


def test_a_flood_is_cut_and_its_file_is_named(project):
    done = project.shell({"flood": "seq 300000"}).lane("--show-output")
    file = done.out / done.results["flood"]["evidence"]["binary"]["stdout"]["file"]
    assert f"| 300000\n    all of it: {file}\n" in done.stdout
    assert len(done.stdout) < 20_000


def test_shards_merge_whichever_of_them_had_it(project):
    project.shell(CASES)
    first, second = project.lane("--shard", "1/2", "--show-output"), project.lane("--shard", "2/2")
    assert project.crosslane("merge", "--run", first.out, "--run", second.out, "--out", "all").status == 0
