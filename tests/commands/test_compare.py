"""`compare` says what got worse since a base, and `bisect --slower` since which commit."""

import os
import subprocess
from pathlib import Path

import pytest
from workspace import hosts

from lanes.core.folders import home

# A case is a shell script. The compiler puts its own `prelude` before it.
COMPILER = """{ echo '#!/bin/sh'; cat "$1" "$2"; } >"$3"\n"""
TOML = """
[params]
prelude = "new"
[compiler]
build = ["sh", "cc.sh", "{param:prelude}", "{source}", "{output}"]
[suites.corpus]
files = "corpus/*.sh"
"""
ORACLE = '[oracle]\nrun = ["sh", "{source}"]\n'
LOOP = 'i=0; while [ $i -lt "${STEPS:-1}" ]; do i=$((i + 1)); done\n'


def make(project, cases, old="", new="", more=ORACLE):
    project.write({"lanes.toml": TOML + more, "cc.sh": COMPILER, "old": old + "\n", "new": new + "\n"})
    project.write({f"corpus/{name}.sh": text + "\n" for name, text in cases.items()})


def compare(project, *words, env=None):
    out = project.new_out()
    base = () if "--base" in words else ("--base-param", "prelude=old")
    budget = () if "--budget" in words else ("--budget", "1")
    return project.crosslane("compare", *base, *budget, *words, "--out", out, out=out, env=env)


def changes(done):
    found = done.report["runs"][0]["comparison"].get("changes", [])
    return {Path(one["case"]).stem: one["kind"] for one in found}


def answers(done, measure):
    cells = done.report["runs"][0]["comparison"].get("cells", [])
    figures = ((cell, one) for cell in cells for one in cell["figures"] if one["measure"] == measure)
    return {Path(cell["case"]).stem: one["answer"] for cell, one in figures}


def git(project, *words):
    own = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", "-C", project.root, *own, *words], text=True).strip()


def commit(project, files):
    project.write(files)
    git(project, "init", "-q")
    git(project, "add", *files)
    git(project, "commit", "-q", "--allow-empty", "-m", "A change")
    return git(project, "rev-parse", "HEAD")


@pytest.mark.smoke
def test_behaviour_is_compared_as_diff_does_and_only_right_cells_are_measured(project):
    cases = {"broken": "echo $A", "mended": "echo $B", "never": "echo $C", "fine": "echo hi"}
    make(project, cases, old="B=1 C=1", new="A=1 C=1")
    done = compare(project)
    assert done.status == 1, done.said
    assert changes(done) == {"broken": "regressed", "mended": "fixed"}
    assert answers(done, "run time") == {"fine": "too short to time"}
    assert done.stdout.index("regressed") < done.stdout.index("fixed")
    assert "Behaviour that got worse" in (done.out / "summary.md").read_text()
    done = compare(project, "--filter", "mended|never|fine")
    assert done.status == 0, done.said
    assert "Failing with the base too" in done.stdout


def test_a_slower_program_fails_and_comes_first(project):
    make(project, {"loop": LOOP, "quick": "echo hi"}, old="STEPS=05000", new="STEPS=40000")
    done = compare(project, "--budget", "5")
    assert done.status == 1, done.said
    assert answers(done, "run time") == {"loop": "worse", "quick": "too short to time"}
    assert "corpus/loop.sh" in done.stdout.strip().splitlines()[2]
    assert compare(project, "--tolerance", "5000%").status == 0


def test_a_slower_compiler_fails_although_its_programs_are_not_timed(project, tmp_path):
    make(project, {"a": f"echo >>{tmp_path}/runs; STEPS=20000; {LOOP}"}, more="")
    project.write({"cc.sh": f'STEPS=5000; [ "$1" = new ] && STEPS=40000\n{LOOP}{COMPILER}'})
    done = compare(project, "--budget", "5")
    assert done.status == 1, done.said
    assert (answers(done, "compile time"), answers(done, "run time")) == ({"a": "worse"}, {"a": "identical"})
    assert (tmp_path / "runs").read_text() == "\n\n"


def test_more_memory_and_a_larger_program_fail(project):
    make(
        project,
        {"a": "dd if=/dev/zero of=/dev/null count=1 bs=${M:-1}M 2>/dev/null"},
        "M=10",
        "M=40 #" + "x" * 50,
    )
    done = compare(project, "--budget", "3")
    assert done.status == 1, done.said
    assert answers(done, "peak memory") == answers(done, "size") == {"a": "worse"}


def test_without_an_oracle_the_base_is_the_reference(project):
    make(project, {"other": "echo $A", "folder": "pwd", "dies": '[ "$A" = 1 ]'}, "A=1", "A=2", more="")
    done = compare(project)
    assert (done.status, changes(done)) == (1, {"other": "regressed", "dies": "regressed"}), done.said
    project.write({"corpus/chance.sh": "echo $$\n"})
    compare(project, "--filter", "chance").refused("the base disagrees with itself", status=3)
    project.lane().refused("has no [oracle]")


def test_a_program_that_goes_wrong_while_it_is_timed_has_regressed(project, tmp_path):
    new = f"[ -e {tmp_path}/ran ] && exit; touch {tmp_path}/ran; STEPS=20000"
    make(project, {"a": LOOP + "echo done"}, "STEPS=20000", new)
    done = compare(project)
    assert (done.status, changes(done), done.verdicts) == (1, {"a": "regressed"}, {"a": "flaky"}), done.said


def test_what_could_not_be_compared_is_never_no_worse(project):
    make(project, {"a": '[ -n "$BUILT" ]', "b": "echo hi"}, "BUILT=1", "BUILT=2")
    done = compare(project)
    done.refused("corpus/a.sh", "oracle-failed", status=3)
    assert "Incomplete" in (done.out / "summary.md").read_text()
    project.write({"cc.sh": "exit 1\n"})
    compare(project).refused("No cell passes with the base", status=3)


@pytest.mark.parametrize("oracle", [ORACLE, ""], ids=["oracle", "none"])
def test_a_base_with_which_nothing_passes_is_no_base(project, oracle):
    make(project, {"a": "echo $A", "b": "echo hi"}, new="A=1", more=oracle)
    commit(
        project,
        {
            "cc.sh": f'[ -e uncommitted ] || {{ echo "error: no runtime" >&2; exit 1; }}\n{COMPILER}',
            "new": "A=1\n",
        },
    )
    project.write({"uncommitted": ""})
    said = ("No cell passes with the base HEAD", "corpus/a.sh", "no runtime", "Only committed files")
    compare(project, "--base", "HEAD").refused(*said, status=3)


def test_a_new_skip_or_xfail_hides_no_regression(project):
    cases = {"a": "echo $A", "b": "echo hi", "never": "echo $C", "unstable": "echo $$", "pinned": "echo $A"}
    make(project, cases, new="C=1")
    commit(project, {name: (project.root / name).read_text() for name in ("cc.sh", "new")})
    git(project, "add", "corpus")
    git(project, "commit", "-qm", "Cases")
    project.write({"new": "A=1 C=1\n", "corpus/added.sh": "echo $A"})
    pinned = project.lane("--filter", "pinned").results["pinned"]["signature"]
    entries = 'format = 2\n[[skip]]\ncase = ["corpus/a*", "corpus/n*", "corpus/u*"]\nreason = "x"\n'
    entries += f'[[xfail]]\ncase = "corpus/pinned.sh"\nreason = "x"\nsignature = "{pinned}"\n'
    done = compare(project.write({"expectations.toml": entries}), "--base", "HEAD")
    assert (done.status, changes(done)) == (1, {"a": "regressed", "pinned": "regressed"}), done.said
    assert "not compared: 3 cells." in done.stdout
    commit(project, {"expectations.toml": entries})
    assert changes(compare(project, "--base", "HEAD")) == {"pinned": "regressed"}


def test_worse_cells_are_annotated_worst_first_and_tallies_are_not(project):
    make(project, {"a": "echo a longer one", "b": "echo"}, new="#" + "x" * 50)
    done = compare(project, env={"GITHUB_ACTIONS": "true"})
    whole, first, second = (line for line in done.stdout.splitlines() if line.startswith("::"))
    assert "size of 2 cells" in whole
    assert "tolerance" not in whole
    assert "file=corpus/b.sh" in first
    assert "%0Asize +318.8%25" in first
    assert "file=corpus/a.sh" in second
    for text in (done.stdout, (done.out / "summary.md").read_text()):
        assert "Size, at a tolerance of 10%: 2 worse" in text


def test_the_oracle_keeps_todays_parameters(project):
    make(
        project,
        {"a": "echo $A"},
        "A=1",
        "A=2",
        '[oracle]\nrun = ["sh", "-c", ". ./$0; . $1", "{param:prelude}", "{source}"]\n',
    )
    assert changes(compare(project)) == {"a": "fixed"}


def test_an_interpreter_that_changed_is_timed(project):
    toml = '[compiler]\nrun = ["sh", "run.sh", "{source}"]\ninputs = ["run.sh"]\n[suites.s]\nfiles = "a.sh"\n'
    commit(project, {"lanes.toml": toml, "a.sh": LOOP, "run.sh": 'STEPS=5000; . "$1"\n'})
    assert answers(compare(project, "--base", "HEAD"), "run time") == {"a": "identical"}
    project.write({"run.sh": 'STEPS=40000; . "$1"\n'})
    assert answers(compare(project, "--base", "HEAD", "--budget", "5"), "run time") == {"a": "worse"}


def test_a_kept_build_stands_only_for_its_revision_and_its_command(project, tmp_path_factory):
    log = tmp_path_factory.mktemp("outside") / "builds"
    bisect = f'[bisect]\nbuild = ["sh", "make.sh"]\nwritable = ["{log.parent}"]\n'
    make(project, {"a": "echo $A", "b": "echo"}, more=ORACLE + bisect)
    script = f'echo >>{log}; cat source >new; echo "$1 $FLAGS" >>new; ! touch {project.root}/written\n'
    wrong = commit(project, {"cc.sh": COMPILER, "make.sh": script, "source": "A=1\n"})
    commit(project, {"source": "A=\n"})
    project.write({"new": "A=\n \n"})

    def builds_and_changes(revision, env=None):
        done = compare(project, "--base", revision, "--no-prepare", env=env)
        assert done.status == 0, done.said
        return len(log.read_text()), changes(done)

    assert builds_and_changes(wrong) == builds_and_changes(wrong) == (1, {"a": "fixed"})
    assert builds_and_changes("HEAD") == (2, {})
    assert builds_and_changes("HEAD", {"FLAGS": "A=3"}) == (3, {"a": "fixed"})
    for built in home().glob("staged/base-*/build/tree/make.sh"):
        if str(log) in built.read_text():
            built.with_name("new").write_text("A=4\n")
    assert builds_and_changes("HEAD") == (4, {})
    settings = project.root / "lanes.toml"
    settings.write_text(settings.read_text().replace('"make.sh"', '"make.sh", "A=5"'))
    assert builds_and_changes("HEAD") == (5, {"a": "fixed"})
    assert not (project.root / "written").exists()
    tools = tmp_path_factory.mktemp("tools")
    path = {"PATH": f"{tools}:{os.environ['PATH']}"}
    assert builds_and_changes("HEAD", path)[0] == builds_and_changes("HEAD", path)[0] == 6
    (tools / "tool").touch(0o755)
    assert builds_and_changes("HEAD", path)[0] == 7
    (tools / "tool").write_text("upgraded")
    assert builds_and_changes("HEAD", path)[0] == 8


def test_a_base_that_cannot_differ_or_cannot_work_is_refused(project):
    make(project, {"a": "echo hi"})
    project.crosslane("compare").refused("nothing to compare with")
    compare(project, "--tolerance", "10").refused("--tolerance", "10%")
    compare(project, "--budget", "nan").refused("--budget")
    commit(project, {"new": "\n"})
    compare(project, "--base", "mian").refused("no commit")
    compare(project, "--base", "HEAD").refused("has no cc.sh")
    project.write({"lanes.toml": TOML.replace('"sh", "cc.sh", "{param:prelude}"', '"cp"')})
    compare(project).refused("prelude has no effect")
    compare(project, "--base", "HEAD").refused("every revision would give the same one")


@pytest.mark.zig
@hosts("docker", "windows", "qemu")
def test_each_host_tells_what_a_program_used(project, on):
    build = (
        '["{zig}", "cc", "-target", "{target}", "-O1", "-s", "-DMB={param:mb}", "{source}", "-o", "{output}"]'
    )
    toml = f'[params]\nmb = "64"\n[compiler]\nbuild = {build}\n[suites.s]\nfiles = "a.c"\n'
    source = "volatile char a[MB << 20]; int main(void) { for (int i = 0; i < MB << 20; i += 16) a[i] = 1; }"
    project.write({"lanes.toml": toml, "a.c": source})
    out = project.new_out()
    words = (
        "--lane",
        *on,
        "--base-param",
        "mb=16",
        "--budget",
        "4" if on[0] == "linux" else "1",
        "--out",
        out,
    )
    done = project.crosslane("compare", *words, out=out)
    [cell] = done.report["runs"][0]["comparison"]["cells"]
    figures = {one["measure"]: one for one in cell["figures"]}
    if on[0] == "windows":  # Wine accounts for nothing in a job
        assert "run time" not in figures
        assert "did not tell the CPU time" in done.said
        return
    is_emulated = on[0] == "emulated"
    assert figures["run time"].get("emulated", False) == is_emulated
    assert done.status == (0 if is_emulated else 1), done.said
    assert figures["run time"]["new"] > figures["run time"]["base"] > 0
    assert figures["peak memory"]["new"] > 64 << 20 > figures["peak memory"]["base"]


def test_bisect_finds_the_commit_that_slowed_a_case_down(project):
    make(project, {"a": LOOP})
    steps = [5000, 5001, 5002, 60000, 60001]
    commits = [commit(project, {"cc.sh": COMPILER, "new": f"STEPS={count}\n"}) for count in steps]
    words = ("bisect", "--slower", "--case", "corpus/a.sh", "--good", commits[0], "--bad")
    done = project.crosslane(*words, "HEAD", "--budget", "3")
    assert done.status == 0, done.said
    assert f"The first bad commit is {commits[3]}" in done.stdout
    project.crosslane(*words, commits[2], "--budget", "0.5").refused("is not surely over 10% slower")
