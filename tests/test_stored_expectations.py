"""Stored signatures: 6928190 blessed `stored/project-1`, and 19d68a7 `stored/expectations-1`."""

import shutil
import tomllib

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
    assert "set `format = 2`" in said  # as the sanitized lane has not been blessed
    after = tomllib.loads(file.read_text())["xfail"]
    assert [one | {"signature": ""} for one in after] == [one | {"signature": ""} for one in before]
    assert project.lane().status == 0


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
