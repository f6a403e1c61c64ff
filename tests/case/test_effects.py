"""Each case is a transaction: what it writes is rolled back, and can be compared."""

from workspace import hosts, sides

PROGRAM = """
#include <stdio.h>
#ifdef ORACLE
#define SIDES(oracle, binary) oracle
#else
#define SIDES(oracle, binary) binary
#endif
static void put(char *name, char *text) { FILE *f = fopen(name, "wb"); fputs(text, f); fclose(f); }
int main(void) { %s; puts("right"); return 0; }
"""


@hosts("local", "docker", "windows")
def test_a_wrong_file_with_the_right_stdout_is_caught(project, on):
    planted = {
        "same": ("pass", 'put("new", "a"); put("data.txt", "b")'),
        "rewritten-alike": ("pass", 'SIDES(, put("data.txt", "data"))'),
        "content": ("diverged", 'put("new", SIDES("a", "b"))'),
        "same-size": ("diverged", 'SIDES(, put("data.txt", "DATA"))'),
        "missing": ("diverged", 'SIDES(put("new", ""), )'),
        "deleted": ("diverged", 'SIDES(, remove("data.txt"))'),
    }
    cases = {name: PROGRAM % body for name, (_, body) in planted.items()}
    project.c(cases, 'effects = true\nuses = ["data.txt"]').write({"data.txt": "data"})

    done = project.lane(*on)

    assert done.verdicts == {name: verdict for name, (verdict, _) in planted.items()}, done.said
    assert "+ deleted data.txt" in done.stdout
    assert (project.root / "data.txt").read_text() == "data"


def test_effects_are_compared_only_when_asked(project):
    cases = {"file": "echo $SIDE >out", "link": "ln -s $SIDE out", "folder": sides(":", "mkdir out")}
    cases["temporary"] = 'echo $SIDE >"$TMPDIR/out"'

    assert project.shell(cases).lane().status == 0
    verdicts = project.shell(cases, "effects = true").lane().verdicts
    assert verdicts == dict.fromkeys(cases, "diverged") | {"temporary": "pass"}


@hosts("local", "docker")
def test_a_case_that_wrecks_its_directory_does_not_affect_the_next(project, on):
    intact = 'test "$(cat data/a.txt) $(ls -A | xargs) $(ls -A "$TMPDIR")" = "data corpus data " || exit 1\n'
    wrecks = {
        "append": 'echo more >>data/a.txt; touch .hidden "$TMPDIR/left"',
        "remove": 'rm -r "$PWD" "$TMPDIR"',
        "lock": "mkdir -p deep/er; touch deep/er/file; chmod 0 deep/er deep data/a.txt data",
        "swap": "rm -r data; mkdir elsewhere; ln -s elsewhere data; mkfifo pipe",
    }
    project.shell({name: intact + wreck for name, wreck in wrecks.items()}, 'uses = ["data/**"]')

    done = project.write({"data/a.txt": "data"}).lane(*on, "--jobs", "1", "--repeat", "2")

    assert done.verdicts == dict.fromkeys(wrecks, "pass"), done.said
