"""`repro` writes what a bug report needs, and opens a shell where the failure is."""

import json
import shutil
import subprocess
import sys

from workspace import hosts, need, sides

CASE = '# @args: ["it\'s"]\n# @stdin: "in"\n# @env: A=b\ncat; echo "$1 $A"; ' + sides(
    "printf '\\376'", "printf '\\377'"
)
PROGRAM = """// @args: ["a \\"b\\" & 100%"]
// @stdin: "Q"
#include <stdio.h>
int main(int count, char **words) {
#ifdef ORACLE
    printf("right <%s> %c\\n", words[1], getchar());
#else
    printf("wrong <%s> %c\\n", words[1], getchar());
#endif
}
"""


def repro(project, run, *words):
    return project.crosslane("repro", "--run", run.out, "--case", "corpus/a.sh", *words)


def test_the_folder_has_sources_commands_versions_and_both_outputs(project):
    project.shell({"a": CASE}, 'uses = ["../shared.txt"]\n[lanes.plain.oracle]\nversion = ["echo", "v9"]')
    run = project.write({"../shared.txt": "shared"}).lane()

    done = repro(project, run)

    assert done.status == 0, done.said
    (folder,) = (run.out / "repro").iterdir()
    assert (folder / "oracle/stdout").read_bytes() == b"init's b\n\xfe"
    assert (folder / "binary/stdout").read_bytes() == b"init's b\n\xff"
    assert (folder / "sources/project/corpus/a.sh").read_text() == CASE
    assert (folder / "sources/shared.txt").read_text() == "shared"
    assert "SIDE=binary" in (folder / "binary/program").read_text()
    summary = (folder / "repro.txt").read_text()
    for fact in ("oracle version: v9", "sh compile.sh", "'it'\"'\"'s' <stdin", "A=b", "lane plain"):
        assert fact in summary
    (result,) = json.loads((folder / "report.json").read_bytes())["results"]
    assert result["signature"] == run.results["a"]["signature"]
    assert repro(project, run).status == 0


def test_a_failed_build_has_its_log_and_other_folders_are_left_alone(project, tmp_path):
    run = project.shell({"a": "echo"}).write({"compile.sh": "echo out of registers >&2; exit 9"}).lane()

    assert repro(project, run, "--out", tmp_path / "new").status == 0
    assert (tmp_path / "new/binary/build.log").read_text() == "out of registers\n"
    repro(project, run, "--out", project.root).refused("in use for something else")
    repro(project.shell({}), run).refused("no longer reproduces")


@hosts("local", "docker-arm64", "board", "windows")
def test_the_shell_has_both_sides_in_place(project, on):
    need("--target" not in on or shutil.which("docker"), "the docker command")
    run = project.c({"a": PROGRAM}).lane(*on)
    # Wine's cmd takes only the first line of what it reads from a pipe.
    typed = b"call run-binary & call run-oracle\n" if on == ("windows",) else b"run-binary\nrun-oracle\n"

    done = subprocess.run(
        [sys.executable, "-m", "lanes", "repro", "--run", run.out, "--case", "corpus/a.c", "--shell"],
        input=typed,
        capture_output=True,
        timeout=300,
    )

    session = done.stdout.partition(b"A shell on")[2]
    assert done.returncode == 0, done
    assert b'wrong <a "b" & 100%> Q' in session, done
    assert b'right <a "b" & 100%> Q' in session, done
