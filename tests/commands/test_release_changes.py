"""What `inv diff` and `--baseline` list."""

import pytest
from release_fixtures import PLAIN, qualify, record_of
from workspace import sides

from lanes.commands.release.changes import changes
from lanes.report.model import Report, Result

BAD = sides("echo 1", "echo 2")


def test_two_real_runs_are_compared_cell_by_cell(project):
    project.shell({"same": "echo", "breaks": "echo", "mends": BAD, "goes": "echo", "shifts": BAD}, PLAIN)
    before = project.lane()
    (project.root / "corpus/goes.sh").unlink()
    cases = {
        "breaks": BAD,
        "mends": "echo",
        "shifts": sides("echo 1", "echo 3"),
        "\x1b[2J": BAD,
        "new": "echo",
    }

    after = qualify(project.shell(cases, PLAIN), "--baseline", before.out)
    done = project.crosslane("diff", before.out, after.out)

    assert [(change["kind"], change["case"]) for change in record_of(after)["changes"]] == [
        ("regressed", "corpus/breaks.sh"),
        ("new failure", "corpus/\x1b[2J.sh"),
        ("disappeared", "corpus/goes.sh"),
        ("changed", "corpus/shifts.sh"),
        ("fixed", "corpus/mends.sh"),
        ("new", "corpus/new.sh"),
    ]
    assert done.status == 1
    assert done.stdout in after.stdout
    assert "pass -> diverged" in done.stdout
    assert "\x1b" not in done.said + after.said
    same = project.crosslane("diff", after.out, after.out)
    assert (same.status, same.stdout) == (0, "Changes: none.\n")
    project.crosslane("diff", before.out, "nowhere").refused("nowhere")
    qualify(project, "--baseline", after.out, out=after.out).refused("would be lost")


@pytest.mark.parametrize(
    ("before", "after", "kinds"),
    [
        ("pass", "xfail", ["regressed"]),
        ("pass", "splendid", ["regressed"]),
        ("pass", "skipped", ["disappeared"]),
        ("pass", "not-run", ["disappeared"]),
        ("diverged", "skipped", ["disappeared"]),
        ("xfail", "xpass", ["fixed"]),
        ("diverged", "xfail", []),
        ("error", "pass", ["new"]),
        ("skipped", "crashed", ["new failure"]),
        ("skipped", "skipped", []),
    ],
)
def test_an_expectation_hides_no_change(before, after, kinds):
    def report(verdict):
        actual = "diverged" if verdict == "xfail" else ""
        return Report(results=[Result("a", "suite", "plain", "target", "mode", verdict, actual=actual)])

    assert [change.kind for change in changes(report(before), report(after))] == kinds
