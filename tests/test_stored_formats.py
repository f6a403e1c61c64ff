"""What the first release stored still works. `stored/project-1` was blessed and recorded by it."""

import json
import shutil
import subprocess
import sys

import pytest
from workspace import CHECKOUT

STORED = CHECKOUT / "tests/stored"


@pytest.fixture
def old(project):
    shutil.copytree(STORED / "project-1", project.root, dirs_exist_ok=True)
    return project


def test_old_recordings_stand_in_for_the_oracle(old):
    done = old.lane("--recorded", "--suite", "compared", "--filter", "pass")
    assert (done.status, done.verdicts["compared-pass"]) == (0, "pass")
    assert "x86_64" in done.results["compared-pass"]["recorded"]


def test_an_old_record_with_cached_builds_still_verifies(project):
    assert b'"build_cache":"hit"' in (STORED / "qualification-cached/report.json").read_bytes()
    assert project.crosslane("verify", STORED / "qualification-cached").status == 0


@pytest.mark.parametrize(
    ("candidate", "status"), [("cases/compared-crash.sh", 0), ("cases/compared-pass.sh", 1)]
)
@pytest.mark.parametrize(("version", "clue"), [(1, "at , tid=#"), (2, "at , tid=_"), (3, "at , tid=_")])
def test_an_old_reducer_script_still_tells_its_failure(old, candidate, status, version, clue):
    subject = {
        "project": str(old.root),
        "options": {"lane": "plain", "modes": ["default"]},
        "case": "cases/compared-crash.sh",
    }
    wanted = {
        "subject": subject,
        "manner": {"kind": ["crashed", "SIGABRT", clue]},
        "deadline": None,
        "format": version,
    }
    argv = [sys.executable, "-m", "lanes.triage.script", json.dumps(wanted), old.root / candidate]
    assert subprocess.run(argv, timeout=120, check=False).returncode == status
