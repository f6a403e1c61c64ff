"""Stored signatures: 6928190 blessed `stored/project-1`, and 19d68a7 `stored/expectations-1`."""

import json
import shutil
import tomllib
from pathlib import Path

from workspace import CHECKOUT


def copy_of(sample, project):
    shutil.copytree(CHECKOUT / "tests/stored" / sample, project.root, dirs_exist_ok=True)
    return project.root / "expectations.toml"


def failing(done):
    return {name for name, verdict in done.verdicts.items() if verdict not in ("pass", "xfail")}


def test_only_the_widened_signatures_change_and_one_bless_updates_them(project):
    file = copy_of("expectations-1", project)
    before = tomllib.loads(file.read_text())["xfail"]
    assert project.lane("sanitized").verdicts == {"leak": "xfail"}

    done = project.lane()
    assert failing(done) == {name for name in done.verdicts if name.startswith("widened-")}
    assert (done.status, done.stdout.count("expectations.toml has format 1")) == (1, 1)

    said = project.crosslane("bless", "--run", done.out, "--reason", "For new failures.").stdout
    assert (said.count("upgraded  "), said.count("expected: Known.")) == (5, 5)
    assert "| noise" in said
    assert "in another way" not in said
    assert "set `format = 2`" in said  # as the sanitized lane has not been blessed
    after = tomllib.loads(file.read_text())["xfail"]
    for old, new in zip(before, after, strict=True):
        changes = {"signature": new["signature"], "format": 2} if "widened-" in old["case"] else {}
        assert new == old | changes
    assert project.lane().status == 0

    project.write({"quiet/widened-noise.sh": "echo heap corrupted"})
    second_bug = project.lane("--suite", "quiet")
    assert (second_bug.status, "outdated" in second_bug.stdout) == (1, False)
    project.crosslane("bless", "--run", second_bug.out).refused("widened-noise", "--reason")


def test_version_1_signatures_fail_until_a_bless_and_then_hide_no_second_bug(project):
    file = copy_of("project-1", project)
    done = project.lane()
    assert (done.status, len(failing(done))) == (1, 6)  # the other two covered everything
    assert "outdated signature" in done.results["asserted-fails"]["reason"]

    assert project.crosslane("bless", "--run", done.out).stdout.count("upgraded  ") == 6
    entries = tomllib.loads(file.read_text())
    assert (entries["format"], [one["reason"] for one in entries["xfail"]]) == (2, ["Known."] * 8)

    project.write({"cases/asserted-fails.sh": 'echo "4 is not 5" >&2; exit 1'})
    again = project.lane()
    assert failing(again) == {"asserted-fails"}
    assert "outdated" not in again.stdout
    project.crosslane("bless", "--run", again.out).refused("asserted-fails", "--reason")
    assert tomllib.loads(file.read_text()) == entries


def test_a_broad_entry_is_upgraded_in_place_and_keeps_what_other_cells_may_need(project):
    entry = '[[xfail]]\ncase = "corpus/*"\nsignature = "diverged:000000000000"\nreason = "Known."\n'
    project.shell({"a": "echo a $SIDE", "b": "echo b $SIDE"}).write({"expectations.toml": entry})
    done = project.lane()
    project.crosslane("bless", "--run", done.out)
    [upgraded] = tomllib.loads((project.root / "expectations.toml").read_text())["xfail"]
    new = [done.results[name]["signature"] for name in "ab"]
    assert upgraded == {"case": "corpus/*", "signature": ["diverged:000000000000", *new], "reason": "Known."}


def test_the_file_takes_the_new_format_once_each_entry_has_been_blessed(project):
    entry = '[[xfail]]\ncase = "corpus/{}.sh"\nsignature = "diverged:000000000000"\nreason = "Known."\n'
    project.shell({"a": "echo a $SIDE", "b": "echo b $SIDE"})
    project.write({"expectations.toml": entry.format("a") + entry.format("b")})
    formats = []
    for name in "ab":
        project.crosslane("bless", "--run", project.lane("--filter", f"/{name}").out)
        stored = tomllib.loads((project.root / "expectations.toml").read_text())
        formats.append([table.get("format") for table in (stored, *stored["xfail"])])
    assert formats == [[None, 2, None], [2, None, None]]
    assert project.lane().verdicts == {"a": "xfail", "b": "xfail"}


def test_a_run_of_an_earlier_release_upgrades_nothing(project):
    entry = '[[xfail]]\ncase = "corpus/a.sh"\nsignature = "diverged:000000000000"\nreason = "Known."\n'
    done = project.shell({"a": "echo $SIDE"}).write({"expectations.toml": entry}).lane()
    path = Path(done.out, "report.json")
    report = json.loads(path.read_text())
    del report["runs"][0]["expectations_format"]
    path.write_text(json.dumps(report))
    project.crosslane("bless", "--run", done.out).refused("--reason")
