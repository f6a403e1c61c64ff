"""What a run promises about its cases' surroundings, its report and its exit status."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest
from workspace import SHELL, hosts, sides

from lanes import Session
from lanes.build.machine import BuildMachine
from lanes.session import workers

POSIX_HOSTS = ("local", "docker", "board")


@pytest.mark.smoke
def test_every_mode_of_every_case_is_a_cell(project):
    toml = SHELL.replace('"{output}"]', '"{output}", "{flags}"]\nmodes = { fast = ["1", "2"], slow = [] }')
    project.shell({"a": "echo same", "b": sides("echo 0", "echo $FLAGS")}, toml=toml)
    project.write({"compile.sh": """{ printf '#!/bin/sh\\nFLAGS=%s\\n' $(($# - 2)); cat "$1"; } >"$2"\n"""})

    done = project.lane()

    cells = [(result["case"], result["mode"], result["verdict"]) for result in done.report["results"]]
    assert cells == [
        ("corpus/a.sh", "fast", "pass"),
        ("corpus/a.sh", "slow", "pass"),
        ("corpus/b.sh", "fast", "diverged"),
        ("corpus/b.sh", "slow", "pass"),
    ]
    assert (done.status, done.report["schema"]) == (1, 1)
    assert project.lane("--mode", "slow").status == 0


@hosts(*POSIX_HOSTS)
def test_both_sides_have_the_same_surroundings_without_the_users_variables(project, on):
    show = 'pwd; ls -R . "$TMPDIR"; env | grep -v -e ^SIDE= -e ^_= | sort; echo "$@"; cat'
    project.shell(
        {
            "same": f'# @args: ["x"]\n# @stdin: "in"\n{show}; touch left "$TMPDIR/left"',
            "secret": sides("echo", 'echo "$SECRET"'),
            "declared": "# @env: C=case\n" + sides("echo suite lane case", 'echo "$A $B $C"'),
        },
        f'env = {{ A = "suite", C = "suite" }}\n[lanes.{on[0]}]\nenv = {{ A = "lane", B = "lane" }}\n',
    )

    done = project.lane(*on, env={"SECRET": "hunter2"})

    assert set(done.verdicts.values()) == {"pass"}, done.said
    assert "hunter2" not in str(done.report)


@hosts("local", "docker")
def test_the_source_has_the_same_path_for_the_build_and_the_oracle(project, on):
    project.shell({"where": 'echo "${SOURCE:-$0}"; . "$(dirname "${SOURCE:-$0}")/../../beside/lib.sh"'})
    project.write(
        {
            "lanes.toml": SHELL + 'uses = ["../beside/*.sh"]',
            "compile.sh": """{ printf '#!/bin/sh\\nSOURCE="%s"\\n' "$1"; cat "$1"; } >"$2"\n""",
            "../beside/lib.sh": "cat ../beside/lib.sh",
        }
    )
    assert project.lane(*on).verdicts == {"where": "pass"}


@hosts(*POSIX_HOSTS)
def test_a_case_that_wrecks_its_folder_does_not_affect_the_next(project, on):
    read = 'test "$(cat data/in.txt)" = clean && test ! -e junk'
    wreck = f"{read} || exit 9; echo dirty >data/in.txt; mkdir -p junk/a; chmod 0 junk; rm -r corpus"
    project.shell({"a": wreck, "b": f'{read} && rm -rf "$PWD"', "c": read}, 'uses = "data/*"\n')
    project.write({"data/in.txt": "clean"})

    assert project.lane(*on, "--jobs", "1").verdicts == {"a": "pass", "b": "pass", "c": "pass"}
    assert (project.root / "data/in.txt").read_text() == "clean"


@hosts(*POSIX_HOSTS)
def test_an_oracle_that_is_a_file_of_the_project_is_shipped(project, on):
    project.shell(
        {"a": "echo $SIDE | wc -l"}, toml=SHELL.replace('run = ["sh",', 'run = ["./bin/reference",')
    )
    project.write({"bin/reference": '#!/bin/sh\n. "$1"\n'})
    (project.root / "bin/reference").chmod(0o755)
    assert project.lane(*on).verdicts == {"a": "pass"}


def test_a_reference_build_can_be_run_by_a_command(project):
    oracle = 'build = ["cp", "{source}", "{output}"]\nrun = ["sh", "{output}"]'
    project.shell({"a": "echo 1", "b": "echo $SIDE"}, toml=SHELL.replace('run = ["sh", "{source}"]', oracle))
    assert project.lane().verdicts == {"a": "pass", "b": "diverged"}


@pytest.mark.smoke
def test_how_a_build_can_go_wrong(project):
    toml = SHELL.replace("[oracle]", "refusal = 'error SC\\d{4}'\ntimeout = 2\n[oracle]")
    project.shell(
        {
            "refused": "echo 'x.ts: error SC1234: no generators' >&2; exit 1",
            "broke": "echo 'internal error' >&2; exit 1",
            "killed": "echo 'error SC1234' >&2; kill -9 $$",
            "silent": "exit 0",
            "stuck": "sleep 100",
            "garbage": 'test -z "$2" || echo garbage >"$2"',
        },
        toml=toml,
    ).write({"compile.sh": '. "$1"'})

    done = project.lane()

    failed = dict.fromkeys(("broke", "killed", "silent", "stuck"), "build-failed")
    assert done.verdicts == failed | {"refused": "refused", "garbage": "crashed"}
    assert done.results["refused"]["reason"] == "error SC1234: no generators"
    assert "internal error" in done.stdout


def test_a_header_edit_that_keeps_size_and_time_is_built(project):
    project.c({"a": '#include "a.h"\nint main(void) { return STATUS; }'}).write(
        {"corpus/a.h": "#define STATUS 0"}
    )
    assert project.lane().status == 0
    header = project.root / "corpus/a.h"
    before = header.stat()
    header.write_text("#define STATUS 1")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.lane().verdicts == {"a": "oracle-failed"}


@pytest.mark.parametrize(
    ("setting", "on_success", "on_failure"),
    [
        ("", "diverged", "pass"),
        ('stderr = "always"', "diverged", "diverged"),
        ('stderr = "never"', "pass", "pass"),
    ],
)
def test_when_stderr_is_compared(project, setting, on_success, on_failure):
    project.shell({"succeeds": "echo $SIDE >&2", "fails": "# @exit: 3\necho $SIDE >&2; exit 3"}, setting)
    assert project.lane().verdicts == {"succeeds": on_success, "fails": on_failure}


@pytest.mark.smoke
def test_a_suite_can_allow_any_exit_code_but_not_a_crash(project):
    cases = {
        "same": "exit 7",
        "differs": sides("exit 7", "exit 8"),
        "crash": "kill -SEGV $$",
        "own": "# @exit: 0\nexit 7",
    }
    verdicts = project.shell(cases, 'exit = "any"').lane().verdicts
    assert verdicts == {
        "same": "pass",
        "differs": "diverged",
        "crash": "oracle-failed",
        "own": "oracle-failed",
    }


def test_a_projects_own_directives_add_arguments_and_restrict_modes(project):
    toml = SHELL.replace('"{output}"]', '"{output}", "{flags}"]\nmodes = { a = [], b = [] }')
    more = '[directives.strict]\noracle = ["-u"]\n[directives.say]\ncompiler = ["{value}"]\nmodes = ["b"]\n'
    project.shell(
        {"strict": "# @strict\necho $UNSET", "say": "# @say: hi\n" + sides("echo hi", "echo $SAY")},
        more,
        toml,
    )
    project.write({"compile.sh": """{ printf '#!/bin/sh\\nSAY=%s\\n' "$3"; cat "$1"; } >"$2"\n"""})

    cells = [(one["case"], one["mode"], one["verdict"]) for one in project.lane().report["results"]]

    strict = [("corpus/strict.sh", mode, "oracle-failed") for mode in "ab"]
    assert cells == [("corpus/say.sh", "b", "pass"), *strict]


def test_a_flag_beats_a_variable_which_beats_the_file(project):
    project.shell({"a": ":"}, toml="jobs = 3\n" + SHELL)

    def jobs(*words, **env):
        return project.lane(*words, env=env).report["runs"][0]["options"]["jobs"]

    assert (jobs(), jobs(LANES_WORKERS="4"), jobs("--jobs", "5", LANES_WORKERS="4")) == (3, 4, 5)


def test_shards_cover_each_cell_once_and_may_be_empty(project):
    project.shell({f"case{number}": ":" for number in range(3)})
    shards = [project.lane("--shard", f"{index}/5") for index in range(1, 6)]
    assert [done.status for done in shards] == [0] * 5
    assert sorted(name for done in shards for name in done.verdicts) == ["case0", "case1", "case2"]


def test_cases_run_while_others_compile_and_a_slow_one_holds_up_no_other(project, tmp_path):
    wait = f"while [ ! -e {tmp_path}/done ]; do sleep 0.05; done"
    project.shell({"a": ":", "b-slow": wait, "c": ":", "d": ":", "e": f"touch {tmp_path}/done"})
    assert project.lane("--jobs", "2").status == 0


def test_spare_workers_run_no_more_cases_at_once_than_jobs(project, tmp_path, monkeypatch):
    """The fixture goes first, and holds its seat for longer than the streak that would hire spares."""
    seats = f'for seat in {tmp_path}/1 {tmp_path}/2; do mkdir "$seat" 2>&- && break; seat=; done'
    seated = f'{seats}; [ "$seat" ] || echo >>{tmp_path}/crowded; %s; rmdir "$seat"'
    ran = tmp_path / "ran"
    ran.touch()
    toml = SHELL.replace('build = ["sh", "compile.sh", "{source}", "{output}"]', 'run = ["sh", "{source}"]')
    toml = toml.replace("[suites.corpus]", '[suites.a]\nfiles = "a/*/"\ntimeout = 120\n[suites.corpus]')
    project.shell({f"n{number}": seated % f"sleep 0.01; echo >>{ran}" for number in range(80)}, toml=toml)
    project.write({"a/long/main.sh": seated % f"until [ $(wc -l <{ran}) -ge 40 ]; do sleep 0.02; done"})
    counts, start = [], workers.Workers._start_worker

    def counted(self, host):
        counts.append(host.workers)
        return start(self, host)

    monkeypatch.setattr(workers.Workers, "_start_worker", counted)
    monkeypatch.setattr(workers, "_BRIEF_SECONDS", 1000)

    report = Session(project.root, jobs=2).run(project.new_out())

    assert [result.verdict for result in report.results] == ["pass"] * 81
    assert max(counts) == 2 + 4
    assert not (tmp_path / "crowded").exists()


def test_a_program_that_went_with_the_runner_is_no_failed_build(project, monkeypatch):
    project.shell({"a": ":"})
    run = BuildMachine.run

    def run_and_end(machine, argv, *more, **named):
        seen = run(machine, argv, *more, **named)
        if "compile.sh" in argv:
            machine.close()
        return seen

    monkeypatch.setattr(BuildMachine, "run", run_and_end)

    report = Session(project.root).run(project.new_out())

    assert [result.verdict for result in report.results] == ["error"]


def test_a_terminal_gets_a_progress_line_and_no_escape_from_a_case(project):
    project.shell({"evil\x1b]0;title\x07[bold]": sides("echo", r"printf '\033]0;title\007[red]'")})
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "lanes", "lane", "plain"]
    process = subprocess.Popen(command, cwd=project.root, stdout=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as screen, suppress(OSError):  # how Linux ends a pty
        while chunk := screen.read(4096):
            shown += chunk
    assert process.wait(60) == 1
    assert b"100% | 0 passed | 1 failed" in shown
    assert b"\\x1b]0;title\\x07[red]" in shown
    assert b"\x1b]" not in shown
    assert len(list((project.root / "reports").glob("*/report.json"))) == 1
