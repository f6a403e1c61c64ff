"""Windows on Arm. None is at hand, so other hosts stand in, made to describe themselves as it does."""

import pytest
from msgspec.structs import replace
from release_fixtures import PLAIN, qualify, says_no
from workspace import sides

from lanes.core.targets import load_targets
from lanes.hosts.remote_system import RemoteSystem
from lanes.runner.connection import Connection

SKIP = '[[skip]]\ncase = "corpus/a.sh"\nemulated = true\nreason = "Wine lacks it"\n'
WRONG = {"a": sides("echo 1", "echo 2")}


@pytest.fixture
def emulate(project, monkeypatch):
    project.shell({"a": "true"}).lane()  # the runner is built before it calls itself emulated
    describe = Connection._machine

    def under(name):
        monkeypatch.setattr(Connection, "_machine", lambda *given: replace(describe(*given), emulation=name))

    return under


@pytest.mark.parametrize(("emulation", "verdict"), [("Wine 8.0", "skipped"), ("Windows on Arm", "diverged")])
def test_a_skip_for_wine_does_not_excuse_it(project, emulate, emulation, verdict):
    emulate(emulation)
    done = project.shell(WRONG).write({"expectations.toml": SKIP}).lane()
    assert done.verdicts == {"a": verdict}
    assert f"emulated: {emulation}" in done.said


def test_bless_leaves_wines_entry_alone(project, emulate):
    emulate("Windows on Arm")
    signature = project.shell(WRONG).lane().results["a"]["signature"]
    wines = f'format = 2\n{SKIP.replace("skip", "xfail")}signature = "{signature}"\n'
    done = project.write({"expectations.toml": wines}).lane()
    assert done.verdicts == {"a": "diverged"}
    assert project.crosslane("bless", "--run", done.out, "--reason", "on Arm too").status == 0
    assert (project.root / "expectations.toml").read_text().startswith(wines)
    assert project.lane().results["a"]["expected"] == "on Arm too"


def test_a_release_still_counts_it_as_emulated(project, emulate):
    emulate("Windows on Arm")
    project.shell({"a": "echo 1"}, f"[release]\nallow_emulated = false\n{PLAIN}")
    says_no(qualify(project), "emulated (Windows on Arm)")


def test_doctor_tries_both_of_its_targets(project, lab, monkeypatch):
    monkeypatch.setattr("lanes.hosts.ssh.system_of", lambda *_: RemoteSystem("windows", "aarch64"))
    monkeypatch.setattr(
        "lanes.commands.doctor.host.proofs", lambda _, target: [(target.triple, target.arch == "aarch64")]
    )
    done = project.crosslane("doctor", "--host", "windows-dev")
    assert (done.status, done.stdout) == (3, "ok    aarch64-windows-gnu\nFAIL  x86_64-windows-gnu\n")


def test_a_projects_own_definition_of_the_target_still_runs_unasked():
    triple, own = "aarch64-windows-gnu", {"os": "windows", "arch": "aarch64", "format": "coff"}
    assert load_targets(tables={triple: own})[triple].by_default
    assert not load_targets(tables={triple: {"timeout_factor": 2}})[triple].by_default
