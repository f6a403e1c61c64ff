"""Recordings and reports from before the record of inputs. `write.sh` beside them says how they were made."""

import json
import shutil

import pytest
from release_fixtures import qualify, says_no
from workspace import CHECKOUT

SAMPLES = CHECKOUT / "tests/stored/without-inputs"
ALL_PASS = dict.fromkeys("abcd", "pass")


@pytest.fixture(params=["6928190", "19d68a7"])
def samples(request, project):
    shutil.copytree(SAMPLES / "project", project.root, dirs_exist_ok=True)
    shutil.copytree(SAMPLES / request.param / "recordings", project.root / "recordings")
    return SAMPLES / request.param


def given(samples, *names):
    return [word for name in names for word in ("--run", samples / f"{name}.json")]


def test_a_recording_serves_until_its_case_changes_and_record_upgrades_it(project, samples):
    assert project.lane("--recorded").verdicts == ALL_PASS
    project.write({"cases/a.sh": "echo a $WIDTH # edited\n"})
    assert project.lane("--recorded").verdicts == ALL_PASS | {"a": "oracle-failed"}
    [file] = (project.root / "recordings").rglob("b.sh.json")
    before = json.loads(file.read_bytes())

    assert project.crosslane("record").status == 0

    assert file.read_bytes().startswith(b'{\n "format": 2')
    assert json.loads(file.read_bytes())["oracle"] == before["oracle"]
    assert project.lane("--recorded").verdicts == ALL_PASS


@pytest.mark.parametrize("samples", ["19d68a7"], indirect=True)
@pytest.mark.parametrize(
    ("old", "new", "part"),
    [('"32"', '"64"', "`env`"), ('run = ["sh"', 'run = ["sh", "-e"', "the oracle's command")],
)
def test_a_recording_is_still_held_to_the_lanes_variables_and_the_oracle(project, samples, old, new, part):
    project.write({"lanes.toml": (project.root / "lanes.toml").read_text().replace(old, new)})
    assert part in project.lane("--recorded").results["a"]["reason"]


def test_shards_merge_unless_their_tools_differ_and_never_qualify(project, samples):
    out = project.new_out()
    whole = given(samples, "shard-1", "shard-2")
    assert project.crosslane("merge", *whole, "--out", out, out=out).verdicts == ALL_PASS

    project.crosslane("merge", *given(samples, "shard-1", "shard-2-newer")).refused("the compiler's files")
    new = project.lane("--shard", "2/2")
    project.crosslane("merge", *given(samples, "shard-1"), "--run", new.out).refused("version of Crosslane")
    says_no(qualify(project, *whole), "does not record what was tested")
