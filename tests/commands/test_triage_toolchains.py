"""`repro`, `reduce` and `bisect` with launchers, own lanes, parameters and builds of several steps."""

import subprocess

# The compiler is made by `prepare`. It writes a folder, with a file beside it, that runs through a launcher.
from workspace import PROBES, hosts, sides

TOML = """
[params]
cc = "missing"

[targets.s390x-linux-musl]
launcher = ["env", "LAUNCHED=yes"]
launcher_probes = ["probes/prints", "probes/fails"]

[lanes.stress]
extends = "emulated"
targets = ["s390x-linux-musl"]
env = { STRESS = "yes" }

[compiler]
prepare = [["cp", "cc.in", "made-cc"], ["sh", "-n", "made-cc"]]
build = [["mkdir", "{output}"], ["sh", "{param:cc}", "{source}", "{output}"]]
run = ["{output}/main.sh"]
outputs = ["*.lib"]

[oracle]
native = true
prepare = ["cp", "oracle.in", "made-oracle"]
run = ["sh", "made-oracle", "{source}"]

[suites.corpus]
files = "corpus/*.sh"
"""
CC = """{ echo '#!/bin/sh'; echo '. "${0%/*}/../runtime.lib"'; cat "$1"; } >"$2/main.sh"
chmod +x "$2/main.sh"
echo 'twice() { echo $(($1 * FACTOR)); }' >"$2/../runtime.lib"
"""
WRONG = '$([ "$LAUNCHED$STRESS" = yesyes ] && echo 3 || echo 2)'
ORACLE = 'twice() { echo $(($1 * 2)); }\n. "$1"\n'
CASE = "corpus/one.sh"


def failed_run(project, cc="made-cc"):
    files = {"lanes.toml": TOML, "cc.in": CC.replace("FACTOR", WRONG), "oracle.in": ORACLE}
    done = project.write(files | PROBES | {CASE: "echo a\necho b\ntwice 4\necho c\n"}).lane(
        "stress", "--param", f"cc={cc}"
    )
    assert done.verdicts == {"one": "diverged"}, done.said
    for name in ("made-cc", "made-oracle"):
        (project.root / name).unlink()
    return done.out


def test_repro_prepares_and_keeps_every_step_and_file(project):
    done = project.crosslane("repro", "--run", failed_run(project), "--case", CASE, "--out", "bug")
    assert done.status == 0, done.said
    binary = project.root / "bug/binary"
    assert (binary / "stdout").read_text() == "a\nb\n12\nc\n"
    assert "twice 4" in (binary / "program/main.sh").read_text()
    assert "twice()" in (binary / "runtime.lib").read_text()
    summary = (project.root / "bug/repro.txt").read_text()
    for text in ("parameter: cc=made-cc", "\n    mkdir ", " && sh made-cc ", "env LAUNCHED=yes "):
        assert text in summary


def test_reduce_and_its_script_keep_the_lane_and_the_parameters(project):
    words = ("--case", CASE, "--output", "small.sh", "--script", "check.sh", "--jobs", "1")
    done = project.crosslane("reduce", "--run", failed_run(project), *words)
    assert done.status == 0, done.said
    assert (project.root / "small.sh").read_text() == "twice 4\n"
    assert subprocess.run(["./check.sh"], cwd=project.root, timeout=120, check=False).returncode == 0


def test_bisect_prepares_each_revision_and_skips_one_where_that_fails(project):
    def git(*words):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        subprocess.run(["git", *identity, *words], cwd=project.root, check=True, capture_output=True)

    run = failed_run(project, cc=project.root.resolve() / "made-cc")
    git("init")
    right, wrong, broken = CC.replace("FACTOR", "2"), CC.replace("FACTOR", WRONG), "fi\n"
    for number, compiler in enumerate([right, right, wrong, broken, wrong, wrong, wrong]):
        project.write({"cc.in": f"{compiler}# {number}\n"})
        git("add", "cc.in")
        git("commit", "-m", f"Change {number}")
    done = project.crosslane("bisect", "--run", run, "--case", CASE, "--good", "HEAD~6", "--bad", "HEAD")
    assert done.status == 0, done.said
    assert "Change 2" in done.stdout.partition("The first bad commit")[2]
    assert "Change 3: skipped, as it does not build" in done.said
    assert not (project.root / "made-cc").exists()


@hosts("docker")
def test_a_native_oracle_stays_on_this_machine(project, on):
    project.shell({"one": "echo a\n" + sides("echo 1", "echo 2")})
    toml = (project.root / "lanes.toml").read_text().replace("[oracle]", "[oracle]\nnative = true")
    run = project.write({"lanes.toml": toml}).lane(*on).out
    done = project.crosslane("repro", "--run", run, "--case", CASE, "--out", "bug", "--shell")
    assert done.status == 0, done.said
    assert "with `run-binary`. " in done.said
    assert "run on this machine" in (project.root / "bug/repro.txt").read_text().partition("The oracle")[2]
    done = project.crosslane("reduce", "--run", run, "--case", CASE, "--output", "small.sh", "--jobs", "1")
    assert done.status == 0, done.said
    assert "echo a" not in (project.root / "small.sh").read_text()
