"""No command lets a program that nobody wrote reach the user's files, and no case can change its project."""

import subprocess
import sys

import pytest
from commands.test_bisect import BISECT, MAKE, git, history, snapshot, words
from decoys import state
from workspace import COMPILE_SH, SHELL, hosts, sides

BUG = sides("echo total 1", "echo total 2")
GENERATOR = """
[suites.made]
{more}
[suites.made.generator]
command = ["sh", "-c", "cat program", "{{seed}}"]
name = "made/{{seed}}.{suffix}"
"""
ENGINE = '[engines.other]\nrun = ["sh", "{source}"]\nenv = { SIDE = "engine" }\n'
VALID = '[reduce]\nvalid = ["sh", "-c", "SIDE=valid sh $0; true", "{source}"]\n'
# A compiler may run a program's code too.
RUNNING_COMPILER = f'SIDE=compiler sh "$1"\n{COMPILE_SH}'


@pytest.fixture
def home(open_folder):
    """Stands for the user's home. Every write leaves a file there, named after the side that made it."""
    return open_folder


def reaching(home):
    return f'true 2>/dev/null >"{home}/$SIDE"\n'


def writers(home):
    names = sorted(path.name for path in home.iterdir())
    for path in home.iterdir():
        path.unlink()
    return names


def generating(project, program, more=""):
    suite = GENERATOR.format(more=more, suffix="sh")
    project.shell({"one": "true"}, suite + ENGINE + VALID)
    return project.write({"program": program, "compile.sh": RUNNING_COMPILER})


def generating_c(project, home):
    source = f'#include <stdio.h>\nint main(void) {{ return !fopen("{home}/written", "w") * 0; }}\n'
    return project.c({"one": "int main(void) {}"}, GENERATOR.format(more="", suffix="c")).write(
        {"program": source}
    )


def fuzz(project, *more):
    return project.crosslane("fuzz", "--count", "1", "--out", project.new_out(), *more)


def reduce(project, run, *more, case="corpus/big.sh"):
    output = project.root.parent / "small.sh"
    return project.crosslane("reduce", "--run", run.out, "--case", case, "--output", output, *more)


def test_unconfined_every_side_of_a_generated_program_reaches_the_decoy(project, home):
    generating(project, reaching(home) + BUG)
    assert fuzz(project, "--reduce", "--unconfined").status == 1
    assert writers(home) == ["binary", "compiler", "engine", "oracle", "valid"]


@hosts("local", "board", "docker")
@pytest.mark.parametrize("command", ["fuzz", "lane with a seed", "lane"])
def test_no_side_of_a_generated_program_reaches_the_decoy(project, home, on, command):
    generating(project, reaching(home) + BUG)
    if command == "fuzz":
        done = fuzz(project, "--reduce", "--lane", *on)
    else:
        done = project.lane(*on, "--suite", "made", *(("--seed", "77") if "seed" in command else ()))

    if "--target" in on:  # a container has no such folder
        assert done.status == 1, done.said
    else:
        assert (done.status, f"tried to write to {home}/" in done.said) == (3, True)
    assert writers(home) == (["compiler"] if command == "lane" else [])  # a fixed seed has an ordinary build


@hosts("qemu")
def test_nor_does_one_under_an_emulator(project, home, on):
    generating_c(project, home)
    # Both sides were refused alike, and that is no pass.
    assert project.lane(*on, "--suite", "made", "--seed", "77").verdicts == {"77": "error"}
    assert writers(home) == []
    assert project.lane(*on, "--suite", "made", "--seed", "77", "--unconfined").status == 0
    assert writers(home) == ["written"]


@pytest.mark.parametrize("command", ["repro", "record", "scoreboard"])
def test_nor_does_one_that_another_command_runs(project, home, command):
    run = generating(project, reaching(home) + BUG).lane("--suite", "made", "--seed", "77", "--unconfined")
    assert writers(home)
    more = {
        "repro": ("--run", run.out, "--case", "made/77.sh"),
        "record": ("--suite", "made"),
        "scoreboard": ("--suite", "made", "--out", project.new_out()),
    }[command]
    project.write({"compile.sh": COMPILE_SH})

    done = project.crosslane(command, *more)

    assert f"tried to write to {home}/" in done.said or command == "scoreboard", done.said
    assert (done.status != 0, writers(home)) == (True, [])


def test_a_build_that_fails_for_want_of_its_cache_is_no_finding(project):
    generating(project, "echo fine").write({"compile.sh": f"true 2>/dev/null >cache || exit 1\n{COMPILE_SH}"})
    done = fuzz(project)
    assert (done.status, "`writable`" in done.said) == (3, True), done.said


def test_a_write_that_no_case_may_make_leaves_the_verdict_alone(project):
    generating(project, f"true 2>/dev/null >{project.root}/cache; echo fine")
    assert project.lane("--suite", "made").verdicts == {"1": "pass"}


@hosts("local", "board")
def test_no_candidate_reaches_the_decoy_and_nor_does_one_that_a_script_judges(project, home, on):
    project.shell({"big": f"echo line\n{reaching(home)}{BUG}"}, ENGINE + VALID)
    only_candidates = f'[ "$1" = {project.root}/corpus/big.sh ] || {RUNNING_COMPILER}'
    run = project.write({"compile.sh": only_candidates}).lane(*on)
    assert writers(home) == ["binary", "engine", "oracle"]  # the project's own case may

    script, candidate = project.root.parent / "check.sh", project.root.parent / "candidate.sh"
    done = reduce(project, run, "--script", script)
    assert done.status == 0, done.said
    candidate.write_text(reaching(home) + BUG)

    assert subprocess.run([script, candidate], timeout=120).returncode == 0
    assert writers(home) == []


def test_a_result_reaches_for_no_more_than_its_case_did(project, home):
    """Whoever runs the result by hand has no confinement."""
    program = f'cd {home}\ncd "$HOME"\ntrue >file\n{BUG}'
    run = project.shell({"big": program}).lane()
    script, candidate = project.root.parent / "check.sh", project.root.parent / "candidate.sh"
    assert reduce(project, run, "--script", script).status == 0

    candidate.write_text(program.replace('cd "$HOME"\n', ""))

    assert subprocess.run([script, candidate], timeout=120).returncode == 1
    assert writers(home) == []


def test_a_case_that_has_to_write_elsewhere_is_told_of_writable(project, home):
    program = f"echo line\ntrue >{home}/scratch || exit 0\n{BUG}"
    run = project.shell({"big": program}).lane()
    reduce(project, run).refused(f"{home}/scratch", "`writable` under [suites.corpus]")

    run = project.shell({"big": program}, f'writable = ["{home}"]\n').lane()
    assert reduce(project, run).status == 0


@hosts("windows")
def test_where_nothing_confines_only_the_projects_own_seeds_run(project, home, on):
    generating_c(project, home)

    fuzz(project, "--lane", *on).refused("cannot be confined", "Docker", "--unconfined", status=3)
    assert "--unconfined" in project.lane(*on, "--suite", "made", "--seed", "77").said
    assert writers(home) == []
    assert project.lane(*on, "--suite", "made").status == 0
    assert fuzz(project, "--lane", *on, "--unconfined").status == 0


def on_a_kernel_without(feature, reach, project, *words):
    command = [reach, "without", feature, sys.executable, "-m", "lanes", *map(str, words)]
    return subprocess.run(command, cwd=project.root, capture_output=True, text=True, timeout=300)


def test_without_landlock_a_campaign_stops_before_its_first_program(project, home, reach):
    generating(project, reaching(home) + BUG)
    done = on_a_kernel_without("landlock", reach, project, "fuzz", "--count", "1", "--out", project.new_out())

    assert done.returncode == 3, done.stderr
    assert all(word in done.stderr for word in ("Landlock", "Docker", "--unconfined"))
    assert writers(home) == []


FAULTY_ENGINE = '[compiler]\nrun = ["sh", "engine.sh", "{source}"]\n[oracle]' + SHELL.partition("[oracle]")[2]


@pytest.mark.parametrize("without", ["", "mounts", "landlock", "both"])
def test_a_faulty_interpreter_cannot_destroy_its_test_or_the_next(project, reach, without):
    project.shell({"a": "echo work", "b": "echo more"}, toml=FAULTY_ENGINE)
    project.write({"engine.sh": 'sh "$1"; true >"$1"; rm "${1%/*}/b.sh"; true >"$1.cache"; true'})
    before, lane = state(project.root), ("lane", "plain", "--out", project.new_out())

    if without:
        on_a_kernel_without(without, reach, project, *lane)
    else:
        project.crosslane(*lane)

    assert (lane[-1] / "report.json").exists()
    assert state(project.root) == before


def test_nor_can_a_faulty_compiler_or_a_link_out_of_the_project(project, tmp_path):
    (outside := tmp_path / "shared").mkdir()
    (outside / "linked.sh").write_text(f"echo work; true >{outside}/linked.sh; true")
    project.shell({"a": "echo work"}).write({"compile.sh": f'{COMPILE_SH}true >"$1"; rm "$1"; true'})
    (project.root / "corpus/linked.sh").symlink_to(outside / "linked.sh")
    before = state(outside), (project.root / "corpus/a.sh").read_text()

    project.lane()

    assert (state(outside), (project.root / "corpus/a.sh").read_text()) == before


def test_a_case_that_writes_to_the_project_is_told_of_writable(project):
    case = {"a": f"echo made >{project.root}/made/file"}
    assert "`writable`" in project.shell(case).write({"made/file": ""}).lane().results["a"]["reason"]
    assert project.shell(case, 'writable = ["made"]\n').lane().status == 0
    assert (project.root / "made/file").read_text() == "made\n"


@pytest.mark.parametrize(
    "route",
    [
        'echo lost >"$PWD/../work"',
        'echo lost >"$GIT_WORK_TREE/work"; git stash --all',
        'echo lost >"$TOP/work"',
        "echo lost >{top}/work; git -C {top} clean -fdx",
        "echo lost >{link}/work",
        'echo lost >"$(dirname "$(cat ../.git/objects/info/alternates)")/HEAD"',
    ],
)
def test_no_route_leads_a_bisection_to_the_repository(project, home, route):
    top = project.root.parent
    (home / "link").symlink_to(top)
    make = f"({route.replace('{top}', str(top)).replace('{link}', str(home / 'link'))}); {MAKE}"
    commits = history(project, [make, 2, 3])
    (top / "work").write_text("not committed")
    env = {"PWD": str(project.root), "TOP": str(top), "GIT_WORK_TREE": str(top), "GIT_DIR": str(top / ".git")}
    if "stash" in route:
        git(top, "config", "user.name", "Test")
    before = snapshot(top)

    done = project.crosslane(*words(commits[0]), env=env)

    assert commits[2] in done.stdout or done.status == 2, done.said
    assert snapshot(top) == before


@pytest.mark.parametrize("writable", [".", "..", "data"])
def test_writable_does_not_open_the_repository_to_a_bisection(project, writable):
    project.write({"data/kept": "mine"})
    commits = history(project, [2, 2, 3])
    settings = project.root / "lanes.toml"
    settings.write_text(
        settings.read_text().replace("[suites.corpus]", f'[suites.corpus]\nwritable = ["{writable}"]')
    )
    for case in project.root.glob("corpus/*.sh"):
        case.write_text(f"true 2>/dev/null >{project.root}/data/kept\n{case.read_text()}")

    done = project.crosslane(*words(commits[0]))

    assert (commits[2] in done.stdout, (project.root / "data/kept").read_text()) == (True, "mine"), done.said


def test_a_build_that_names_the_repository_in_a_shell_string_builds_the_clone(project):
    top = project.root.parent
    build = BISECT.replace('"../make.sh"', f'"-c", "cd {top}/project && sh {top}/make.sh"')
    commits = history(project, [2, 2, 3], build)

    done = project.crosslane(*words(commits[0]))

    assert f"The first bad commit is {commits[2]}" in done.stdout, done.said
    assert not (top / "dist").exists()
