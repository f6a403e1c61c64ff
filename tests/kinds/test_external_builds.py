"""The compiler fails inside a harness's own build, and `bisect` works on a harness."""

import pytest
from commands.test_bisect import git
from kinds.test_external import harness, verdicts
from workspace import need_programs

from lanes.kinds.external.failed_builds import build_failure

CTEST = """[suites.h]
kind = "external"
command = [
    "ctest", "--build-and-test", ".", "{tmp}", "--build-generator", "Unix Makefiles",
    "--build-options", "-DCMAKE_C_COMPILER=%s", "--test-command", "ctest", "--output-junit", "{junit}",
]
"""
CMAKE = "cmake_minimum_required(VERSION 3.21)\nproject(p C)\nenable_testing()\nadd_executable(a subject.c)\n"


def test_a_compiler_that_crashes_under_cmake_is_build_failed_and_can_be_blessed(project):
    need_programs("ctest", "make", "gcc")
    compiler = '#!/bin/sh\ncase "$*" in *subject.c*) kill -SEGV $$;; esac\nexec gcc "$@"\n'
    project.write({"cc": compiler, "CMakeLists.txt": CMAKE, "subject.c": "int main(void) {}\n"})
    (project.root / "cc").chmod(0o755)
    done = project.write({"lanes.toml": CTEST % (project.root / "cc")}).lane()
    assert (done.status, verdicts(done)) == (1, {"h": "build-failed"}), done.said
    assert "subject.c.o] Segmentation fault" in done.stdout
    assert project.crosslane("bless", "--run", done.out, "--reason", "known").status == 0
    assert verdicts(project.lane()) == {"h": "xfail"}
    assert verdicts(project.write({"CMakeLists.txt": "nonsense("}).lane()) == {"h": "error"}


def test_a_go_package_that_does_not_compile_leaves_the_others_their_results(project):
    need_programs("go", "gotestsum")
    command = '["gotestsum", "--junitfile={junit}", "--", "-vet=off", "./..."]'
    toml = f'[suites.h]\nkind = "external"\ncommand = {command}'
    test = 'package p\nimport "testing"\nfunc TestIt(t *testing.T) { %s }\n'
    files = {"go.mod": "module m\n", "a/a_test.go": test % "", "b/b_test.go": test % "absent()"}
    done = project.write({"lanes.toml": toml, **files}).lane()
    assert (done.status, verdicts(done)) == (1, {"h": "build-failed", "h#m/a.TestIt": "pass"}), done.said


VETTED = 'import "fmt"\nfunc F() { fmt.Printf("%d", "a") }'


@pytest.mark.parametrize(("name", "source"), [("b", VETTED), ("c_test", VETTED), ("b", 'import "C"')])
def test_go_vet_or_a_missing_c_compiler_is_an_error_even_beside_a_failed_test(project, name, source):
    need_programs("go", "gotestsum")
    toml = '[suites.h]\nkind = "external"\ncommand = ["gotestsum", "--junitfile={junit}", "--", "./..."]\n'
    test = 'package p\nimport "testing"\nfunc TestIt(t *testing.T) { t.Fail() }\n'
    files = {"a/a_test.go": test, "b/b_test.go": test, f"b/{name}.go": f"package p\n{source}\n"}
    env = 'env = { CC = "nosuchcc", CGO_ENABLED = "1" }\n'
    done = project.write({"lanes.toml": toml + env, "go.mod": "module m\n", **files}).lane()
    assert (done.status, verdicts(done).get("h")) == (3, "error"), done.said


@pytest.mark.parametrize(
    ("output", "is_the_compilers"),
    [
        ("a.c:1:2: error: no\nmake: *** [Makefile:2: all] Error 1", True),
        ("FAILED: CMakeFiles/a.dir/a.c.o \ncc -c a.c", True),
        ("error: could not compile `p` (lib test) due to 1 previous error", True),
        ("[85%] Linking C executable t\nerror: bad\ngmake[2]: *** [t.dir/build.make:9: t] Error 1", True),
        ("collect2: error: ld returned 1 exit status", True),
        ("mycc: internal compiler error: in fold", True),
        ("make: *** [Makefile:2: check] Error 1", False),
        ("make: cc: No such file or directory\nmake: *** [Makefile:2: a.o] Error 127", False),
        ("a.c:1:2: fatal error: error writing to a.s: No space left on device", False),
        ("cc: fatal error: Killed signal terminated program cc1\nmake: *** [a.o] Error 1", False),
        ("m.c:1:1: internal compiler error: register Killed twice\nmake: *** [a.o] Error 4", True),
        ("m.c:1:1: internal compiler error: out of memory slots for SIGINT", True),
        ('m.c:1:1: error: no\n    1 | puts("Too many open files");\n      | ^', True),
        ("gcc: fatal error: cannot execute 'as': execvp: No such file\nmake: *** [a.o] Error 1", False),
        ("gcc: internal compiler error: File size limit exceeded signal terminated program cc1", False),
        ("gcc: internal compiler error: CPU time limit exceeded signal terminated program cc1", False),
        ("gcc: internal compiler error: Killed (program cc1)", False),
        ("make: *** [Makefile:2: a.o] Killed", False),
        ("cc: line 2:  71 Killed                  cc1\nmake: *** [a.o] Error 1", False),
        ("cc1: out of memory allocating 9 bytes\nmake: *** [a.o] Error 1", False),
        (
            "error: could not compile `p`\n  process didn't exit successfully (signal: 9, SIGKILL: kill)",
            False,
        ),
        ("# m/b\ncompile: signal: killed\nFAIL\tm/b [build failed]", False),
        ("# m/b\n# [m/b]\nb/b.go:1:2: anything\nFAIL\tm/b [build failed]", False),
        ("# m/b\nb/b.go:1:2: undefined: x\nFAIL\tm/b [build failed]", True),
        ("Traceback (most recent call last):\n  File 'lit.cfg'\nNameError: x", False),
    ],
)
def test_only_the_compilers_failure_is_blamed_on_it(output, is_the_compilers):
    assert bool(build_failure(output, "", has_results=False, a_test_failed=False)) == is_the_compilers


def test_another_error_in_the_same_step_is_another_failure():
    outputs = (f"error: {words}\nmake: *** [a.o] Error 1" for words in ("one", "two"))
    one, two = (build_failure(output, "", has_results=False, a_test_failed=False) for output in outputs)
    assert one.facts != two.facts


def test_a_failed_test_that_quotes_a_compiler_is_only_that(project):
    done = harness(project, "echo 'make: *** [a.o] Error 1'; check bad false").lane()
    assert verdicts(done) == {"h#c.bad": "diverged"}


WORKS, MISCOMPILES = "echo true", "echo false"
CRASHES = "echo 'cc: internal compiler error: in fold' >&2; exit 4"


@pytest.mark.parametrize(
    ("case", "revisions", "culprit"),
    [
        ("h#c.sum", [WORKS, WORKS, CRASHES, WORKS, MISCOMPILES, MISCOMPILES], 4),
        ("h", [WORKS, MISCOMPILES, CRASHES, CRASHES], 2),
    ],
)
def test_bisect_runs_todays_harness_with_each_revisions_compiler(project, case, revisions, culprit):
    top = project.root.parent
    git(top, "init", "-q")
    commits = []
    for number, revision in enumerate(revisions):
        (top / "cc").write_text(revision)
        git(top, "add", "cc")
        git(top, "commit", "-q", "--allow-empty", "-m", f"Change {number}")
        commits.append(git(top, "rev-parse", "HEAD"))
    body = 'built=$(sh "$CC") || exit 2; check other false; check sum $run program "$built"'
    harness(project, body, f'files = ["program"]\nenv = {{ CC = "{top}/cc" }}\n')
    toml, script = (project.root / name for name in ("lanes.toml", "harness.sh"))
    toml.write_text(toml.read_text().replace('"sh", "harness.sh"', '"./harness.sh"'))
    script.write_text(f"#!/bin/sh{script.read_text()}")
    script.chmod(0o755)
    run = project.lane().out

    done = project.crosslane("bisect", "--good", commits[0], "--bad", "HEAD", "--run", run, "--case", case)

    assert done.status == 0, done.said
    assert f"The first bad commit is {commits[culprit]}" in done.stdout
    misspelt = project.crosslane("bisect", "--good", commits[0], "--bad", commits[1], "--case", "h#c.absent")
    misspelt.refused("lists no such test")


@pytest.mark.parametrize("flags", [(), ("--unconfined",)])
def test_without_a_compiler_table_all_of_a_harness_is_in_the_clone(project, flags):
    root = project.root
    git(root, "init", "-q")
    commits = []
    for number, parts in enumerate(["000", "100", "110", "111", "111"]):
        project.write(dict(zip(("by_variable", "by_lane", "relative"), parts, strict=True)))
        git(root, "add", "by_variable", "by_lane", "relative")
        git(root, "commit", "-q", "--allow-empty", "-m", f"Change {number}")
        commits.append(git(root, "rev-parse", "HEAD"))
    body = """echo "$PWD" >log
check sum $run program "set -e; cat data; test $(cat relative)"'$(cat $ONE $TWO) != 111'"""
    more = f'files = ["program"]\nuses = ["data"]\nenv = {{ ONE = "{root}/by_variable" }}\n'
    more += f'[lanes.plain]\nenv = {{ TWO = "{root}/by_lane" }}\n'
    run = harness(project, body, more).write({"data": ""}).lane().out
    # Each of these would hide the failure, if a revision got today's copy.
    project.write({"log": "precious", "by_variable": "0", "by_lane": "0", "relative": "0"})

    done = project.crosslane("bisect", "--good", commits[0], "--bad", "HEAD", "--run", run, *flags)

    assert f"The first bad commit is {commits[3]}" in done.stdout, done.said
    assert (root / "log").read_text() == "precious"


def test_bisect_refuses_an_unknown_placeholder_and_a_run_with_two_failures(project):
    run = harness(project, "check one false; check two false").lane().out
    git(project.root, "init", "-q")
    for subject in ("One", "Two"):
        git(project.root, "commit", "-q", "--allow-empty", "-m", subject)
    bisect = ("bisect", "--good", "HEAD~", "--bad", "HEAD", "--run", run)
    project.crosslane(*bisect).refused("--case is missing", "h#c.one, h#c.two")
    toml = project.root / "lanes.toml"
    toml.write_text(toml.read_text().replace("{mode}", "{project}"))
    project.crosslane(*bisect, "--case", "h#c.one").refused("suites.h.command", "{project}")
