"""`--watch` reruns what a saved file affects, and nothing else."""

import fcntl
import json
import queue
import signal
import threading
from pathlib import Path

import pytest
from workspace import COMPILE_SH, SHELL, sides

MORE = 'uses = ["lib/**"]\n[suites.other]\nfiles = "other/*.sh"\n'


class Watching:
    def __init__(self, project, *words, env=None):
        self.project, self._lines = project, queue.Queue()
        self.process = project.start("lane", "plain", "--watch", *words, env=env)
        for stream in (self.process.stdout, self.process.stderr):
            threading.Thread(target=lambda s=stream: list(map(self._lines.put, s)), daemon=True).start()

    def until(self, text):
        said = ""
        while text not in said:
            said += self._lines.get(timeout=120)
        return said

    def ran(self, files=None):
        """Saves the files. The verdicts are those of the next run, so one too many would show here."""
        self.project.write(files or {})
        self.until("Watching for changes")
        (path,) = self.project.root.glob("reports/*/report.json")
        return {Path(one["case"]).stem: one["verdict"] for one in json.loads(path.read_bytes())["results"]}


@pytest.fixture
def watch(project):
    started = []

    def start(*words, env=None):
        started.append(Watching(project, *words, env=env))
        return started[-1]

    yield start
    for watching in started:
        with watching.process as process:
            process.send_signal(signal.SIGINT)
            try:
                assert process.wait(60) == 130
            finally:
                process.kill()


def test_each_kind_of_file_reruns_just_its_cases(project, watch):
    toml = SHELL.replace("[oracle]", 'inputs = ["../dist/**"]\n[oracle]') + MORE
    project.shell({"a": "echo", "b": "echo"}, toml=toml)
    project.write(
        {"other/c.sh": ': "c.inc"', "other/c.inc": "", "lib/x": "", "../dist/one": "", "../tail": ""}
    )
    watching = watch()

    assert watching.ran() == {"a": "pass", "b": "pass", "c": "pass"}
    project.write({"notes.txt": "unrelated", "corpus/b.sh": "echo"})
    assert watching.ran({"corpus/a.sh": "echo 1"}) == {"a": "pass"}
    assert watching.ran({"corpus/deeper/new.sh": "echo"}) == {"new": "pass"}
    assert watching.ran({"lib/y": ""}).keys() == {"a", "b", "new"}
    assert watching.ran({"other/c.inc": "changed"}).keys() == {"c"}
    assert watching.ran({"compile.sh": f"{COMPILE_SH}cat ../tail >>$2"}) == {}
    assert watching.ran({"../tail": "\n# in every program"}).keys() == {"a", "b", "c", "new"}
    assert watching.ran({"../dist/two": ""}) == {}
    skip = '[[skip]]\ncase = "corpus/a.sh"\nreason = "later"'
    assert watching.ran({"expectations.toml": skip}) == {"a": "skipped"}
    project.write({"lanes.toml": "[compiler"})
    watching.until("not valid TOML")
    assert watching.ran({"lanes.toml": f"{toml}timeout = 5"}) == {"a": "skipped", "c": "pass"}


def test_a_failure_stays_with_its_evidence_until_its_case_passes_or_goes(project, watch):
    bad = sides("seq 1000", "seq 2000")
    project.shell({"a": "echo", "bad": bad, "gone": bad})
    watching = watch()
    assert watching.ran() == {"a": "pass", "bad": "diverged", "gone": "diverged"}

    project.write({"corpus/a.sh": "echo 1"})
    assert "FAILED: " in watching.until("Watching for changes")
    (project.root / "corpus/gone.sh").unlink()
    assert watching.ran({"corpus/a.sh": "echo 2"}) == {"a": "pass", "bad": "diverged"}
    (path,) = project.root.glob("reports/*/report.json")
    stdout = json.loads(path.read_bytes())["results"][1]["evidence"]["binary"]["stdout"]
    assert (path.parent / stdout["file"]).read_text().endswith("\n2000\n")

    assert watching.ran({"corpus/bad.sh": "echo"}) == {"bad": "pass"}
    assert watching.ran({"corpus/a.sh": "echo 3"}) == {"a": "pass"}


def test_it_never_waits_for_the_lock(project, watch, tmp_path):
    project.shell({"a": "echo"})
    with open(tmp_path / "crosslane-plain.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)

        assert watch(env={"LANES_NO_LOCK": "0", "LANES_LOCK_DIR": str(tmp_path)}).ran() == {"a": "pass"}


def test_what_fail_fast_left_out_runs_with_the_next_change(project, watch):
    project.shell({"a": sides("echo 1", "echo 2"), "b": "echo"})
    watching = watch("--fail-fast", "--jobs", "1")

    assert watching.ran() == {"a": "diverged", "b": "not-run"}
    assert watching.ran({"corpus/a.sh": "echo"}) == {"a": "pass", "b": "pass"}


def test_a_mistake_in_the_flags_ends_it(project):
    project.shell({"a": "echo"}).crosslane("lane", "plain", "--watch", "--mode", "x").refused("Unknown mode")
