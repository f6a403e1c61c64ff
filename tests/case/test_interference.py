"""A step that the host interfered with runs again alone. With no such evidence, a failure stands."""

import os
import signal
import sys
from pathlib import Path

import pytest
from lab_fixtures import eventually
from workspace import C, need

ASSERTION = 'kind = "assertion"\ntimeout = 2'


def once(marker, first, later="true"):
    return f"if [ -e {marker} ]; then {later}; else touch {marker}; {first}; fi\n"


def test_an_occasional_deadlock_or_crash_never_passes_on_a_retry(project, tmp_path):
    cases = {"hangs": once(tmp_path / "a", "sleep 60"), "killed": once(tmp_path / "b", "kill -KILL $$")}
    done = project.shell(cases, ASSERTION).lane()
    assert done.verdicts == {"hangs": "timeout", "killed": "crashed"}
    assert not any("retried" in result for result in done.results.values())


def test_a_case_that_was_starved_of_cpu_runs_again_alone(project, tmp_path):
    need(sys.platform == "linux", "Linux")
    core = min(os.sched_getaffinity(0))
    spin = f"exec taskset -c {core} sh -c 'while :; do :; done'"
    cases = {name: once(tmp_path / name, spin, "sleep 0.5") for name in "ab"}
    cases["wrong"] = once(tmp_path / "wrong", f"echo wrong; {spin}", "sleep 0.5")
    done = project.shell(cases, ASSERTION).lane("--jobs", "3")
    assert done.verdicts == {"a": "pass", "b": "pass", "wrong": "timeout"}
    assert all("starved of CPU" in result["retried"] for result in done.results.values())
    assert "starved of CPU" in (done.out / "summary.md").read_text()


@pytest.mark.parametrize("more", ["", "\nexclusive = true"])
def test_a_case_on_a_host_that_stood_still_runs_again(project, tmp_path, more):
    need(sys.platform == "linux", "Linux")
    case = once(tmp_path / "a", f"sleep 0.2; echo $PPID >{tmp_path}/keeper; sleep 60", "sleep 0.5")
    project.shell({"a": case}, ASSERTION + more)
    out = project.new_out()
    process = project.start("lane", "plain", "--out", out)
    eventually(lambda: (tmp_path / "keeper").exists() and (tmp_path / "keeper").read_text())
    status = Path(f"/proc/{(tmp_path / 'keeper').read_text().strip()}/stat").read_text()
    runner = int(status.rpartition(")")[2].split()[1])
    assert Path(f"/proc/{runner}/comm").read_text() == "runner\n"
    os.kill(runner, signal.SIGSTOP)
    try:
        with pytest.raises(AssertionError):
            eventually(lambda: process.poll() is not None, 2)
    finally:
        os.kill(runner, signal.SIGCONT)
    result = project.finish(process, out).results["a"]
    assert (result["verdict"], "paused" in result["retried"]) == ("pass", True)


@pytest.mark.parametrize("death", ["kill -TERM $$", "sh -c 'kill -KILL $$'; exit $?"])
def test_a_compiler_that_was_killed_runs_again_and_that_run_counts(project, tmp_path, death):
    project.shell({"a": "true"})
    sound = (project.root / "compile.sh").read_text()
    done = project.write({"compile.sh": once(tmp_path / "a", death) + sound}).lane()
    assert (done.verdicts, "killed from outside" in done.results["a"]["retried"]) == ({"a": "pass"}, True)
    assert project.write({"compile.sh": death}).lane().verdicts == {"a": "build-failed"}


HUNGRY = """#include <stdlib.h>
#include <string.h>
#include <unistd.h>
char *volatile kept;
int main(void) { memset(kept = malloc(%d << 20), 1, %d << 20); sleep(3); return 0; }"""


def test_cases_that_only_fit_in_turn_pass_and_one_that_never_fits_is_out_of_memory(project, lab):
    cases = {name: HUNGRY % (size, size) for name, size in (("a", 120), ("b", 120), ("huge", 400))}
    words = ("linux", "--target", "x86_64-linux-gnu.2.36", "--jobs", "2")
    done = project.c(cases, 'kind = "assertion"', C).lane(*words, env={"LANES_DOCKER_MEMORY_MB": "200"})
    assert done.verdicts == {"a": "pass", "b": "pass", "huge": "crashed"}
    assert "ran out of memory" in done.results["huge"]["reason"]
    assert any("while other cases ran" in done.results[name].get("retried", "") for name in "ab")
