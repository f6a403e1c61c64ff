"""The library-cross lane, on archives that zig makes for every target."""

import os
import shutil
import subprocess

import pytest
from workspace import CHECKOUT, need

from lanes.triage.comparing import tested as comparing

SIX = (
    *("aarch64-linux-gnu.2.36", "aarch64-linux-musl", "x86_64-linux-gnu.2.36", "x86_64-linux-musl"),
    *("x86_64-macos", "x86_64-windows-gnu"),
)
LINUX, WINDOWS = ("--target", "x86_64-linux-musl"), ("--target", "x86_64-windows-gnu")
STEPS = ["build", "symbols", "audit", "link", "execute"]
MAKE = """set -e
folder=$(dirname "$3")
"$1" cc -target "$2" -O1 -c "${4:-scalar.c}" -o "$folder/member.o"
"$1" ar rcs "$3" "$folder/member.o"
"""
SCALAR = """
[libraries.scalar]
build = ["sh", "make-archive.sh", "{zig}", "{target}", "{output}"]
exports = ["add", "scale"]
forbid = ["atexit", "getenv"]
probe = "probe.c"
expected = "probe.txt"
"""
ADD = "int add(int a, int b) { return a + b; }\n"
PROBE = r"""#include <stdio.h>
int add(int, int), scale(int);
int main(void) { printf("%d\n", scale(add(1, 2))); }
"""


def scale(body="2 * a", before=""):
    return f"{before}\n{ADD}int scale(int a) {{ return {body}; }}\n"


@pytest.fixture
def scalar(project):
    need(shutil.which("llvm-nm"), "llvm-nm")
    files = {"make-archive.sh": MAKE, "scalar.c": scale(), "probe.c": PROBE, "probe.txt": "6\n"}
    return project.write({"lanes.toml": SCALAR, **files})


def with_libraries(project, sources):
    table = SCALAR.replace('"{output}"', '"{output}", "scalar.c"')
    project.write({"lanes.toml": "".join(table.replace("scalar", name) for name in sources)})
    return project.write({f"{name}.c": source for name, source in sources.items()})


def test_planted_faults_are_caught_on_all_six_targets(scalar):
    planted = {
        "fine": (scale(), "pass", "", 4),
        "extra": (scale(before="int stray;"), "diverged", "extra export stray (in member.o)", 3),
        "missing": (ADD, "diverged", "missing export scale", 3),
        "ambient": (
            scale('!getenv("A")', "#include <stdlib.h>"),
            "diverged",
            "forbidden import getenv (in member.o)",
            3,
        ),
        "unlinkable": (
            scale("nowhere()", "int nowhere(void);"),
            "build-failed",
            "the probe does not link",
            4,
        ),
    }
    with_libraries(scalar, {name: source for name, (source, *_) in planted.items()})

    done = scalar.lane("library-cross")

    results = done.report["results"]
    assert sorted((one["target"], one["case"]) for one in results) == sorted(
        (target, name) for target in SIX for name in planted
    )
    for result in results:
        _, verdict, reason, steps = planted[result["case"]]
        assert (result["verdict"], result["steps"]) == (verdict, STEPS[:steps]), done.said
        assert reason in result.get("reason", "")
        assert result["case"] != "unlinkable" or "nowhere" in result["evidence"]["log"]
    assert done.status == 1


def test_probes_execute_on_five_targets_and_crlf_is_a_difference(scalar, lab):
    done = scalar.lane("library-cross", "--execute")

    results = {result["target"]: result for result in done.report["results"]}
    assert {target: result["steps"] for target, result in results.items()} == {
        target: STEPS[:4] if "macos" in target else STEPS for target in SIX
    }
    assert [target for target in SIX if results[target]["verdict"] != "pass"] == ["x86_64-windows-gnu"]
    assert "The probe prints CRLF where probe.txt has LF" in done.stdout
    assert "+ 6\\r\\n" in done.stdout

    per_target = '{ default = "probe.txt", x86_64-windows-gnu = "crlf.txt" }'
    scalar.write({"lanes.toml": SCALAR.replace('"probe.txt"', per_target), "crlf.txt": "6\r\n"})
    assert scalar.lane("library-cross", "--execute", *WINDOWS).status == 0


def test_a_probe_must_print_the_bytes_and_exit_0(scalar, lab):
    sources = {
        "wrong": scale("3 * a"),
        "crash": scale("*(volatile int *)(long)a"),
        "status": scale('(puts("6"), exit(4), 0)', "#include <stdio.h>\n#include <stdlib.h>"),
    }
    saved = {"bom": "\ufeff6\r\n", "cut": "6", "padded": "6 \n\n"}
    with_libraries(scalar, sources).write({f"{name}.txt": text for name, text in saved.items()})
    with open(scalar.root / "lanes.toml", "a") as toml:
        toml.writelines(SCALAR.replace("scalar", name).replace("probe.txt", f"{name}.txt") for name in saved)

    done = scalar.lane("library-cross", "--execute", *LINUX)

    assert done.verdicts == dict.fromkeys([*sources, *saved], "diverged") | {"crash": "crashed"}
    assert "exit 4" in done.results["status"]["reason"]
    assert "byte order mark" in done.results["bom"]["reason"]
    assert "bom.txt has CRLF line ends" in done.results["bom"]["reason"]
    assert "cut.txt lacks the last newline" in done.results["cut"]["reason"]
    assert "only in spaces and line ends" in done.results["padded"]["reason"]


def test_windows_links_against_just_the_listed_system_libraries(scalar):
    calls = {"ws2_32": "WSAGetLastError", "user32": "GetDoubleClickTime", "winmm": "timeGetTime"}
    sources = {
        name: scale(f"{call}()", f"__declspec(dllimport) int {call}(void);") for name, call in calls.items()
    }
    with_libraries(scalar, sources | {"mention": scale('"USER32.dll"[a]')})

    done = scalar.lane("library-cross", *WINDOWS)

    assert done.verdicts == {
        "ws2_32": "pass",
        "mention": "pass",
        "user32": "build-failed",
        "winmm": "build-failed",
    }
    scalar.write({"targets/x86_64-windows-gnu.toml": 'system_libraries = ["user32"]'})
    done = scalar.lane("library-cross", *WINDOWS, "--filter", "32")
    assert done.verdicts == {"ws2_32": "build-failed", "user32": "pass"}


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("exit 1", "exit 1"),
        ('echo text >"$3"', "not a self-contained static archive"),
        (MAKE.replace("rcs", "rcsT"), "not a self-contained static archive"),
        (MAKE + 'head -c 300 "$3" >"$3.cut"; mv "$3.cut" "$3"', "damaged"),
    ],
    ids=["fails", "text", "thin", "cut"],
)
def test_what_is_no_archive_is_a_failed_build(scalar, script, reason):
    done = scalar.write({"make-archive.sh": script}).lane("library-cross", *LINUX)

    assert (done.verdicts, done.results["scalar"]["steps"]) == ({"scalar": "build-failed"}, ["build"])
    assert reason in done.results["scalar"]["reason"]


def test_an_unoptimized_archive_gets_the_runtime_that_zig_makes_it_call(scalar):
    done = scalar.write({"make-archive.sh": MAKE.replace("-O1", "")}).lane("library-cross", *LINUX)

    assert done.verdicts == {"scalar": "pass"}
    assert "calls UBSan's runtime" in done.stdout


@pytest.mark.usefixtures("untraced")
def test_without_tracing_builds_are_cached_only_when_declared(scalar):
    def run():
        result = scalar.lane("library-cross", *LINUX).results["scalar"]
        return result["verdict"], result["build_cache"].partition(":")[0]

    assert [run(), run()] == [("pass", "off")] * 2
    scalar.write({"lanes.toml": SCALAR + 'inputs = []\nuses = ["scalar.c"]'})
    assert [run(), run()] == [("pass", "miss"), ("pass", "audited")]
    scalar.write({"scalar.c": scale("nowhere()", "int nowhere(void);")})
    assert run() == ("build-failed", "miss")
    scalar.write({"scalar.c": scale(), "probe.c": "not C"})
    assert run() == ("build-failed", "miss")


def test_a_missing_llvm_nm_is_said_once_and_nothing_passes(scalar, tmp_path):
    (tmp_path / "sh").symlink_to(shutil.which("sh"))
    need(not os.path.exists("/Library/Developer"), "a machine without Xcode")

    done = scalar.lane("library-cross", env={"PATH": str(tmp_path)})

    done.refused("llvm-nm is missing", "apt install llvm", status=3)
    assert done.said.count("llvm-nm is missing") == 1
    assert [result["verdict"] for result in done.report["results"]] == ["not-run"] * 6


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("exports", "exprots", ["libraries.scalar.exprots", "'exports'"]),
        ('"getenv"', '"get.*"', ["libraries.scalar.forbid", "glob"]),
        ('"probe.c"', '"Probe.c"', ["libraries.scalar.probe", "not a file"]),
        ('"probe.txt"', '{ x86_64-window-gnu = "probe.txt" }', ["Did you mean 'x86_64-windows-gnu'"]),
        ('"{output}"', '"{source}"', ["libraries.scalar.build", "{source}"]),
        ('"sh"', '"no-such-shell"', ["libraries.scalar.build", "no-such-shell"]),
    ],
)
def test_mistakes_in_the_table_are_named(scalar, old, new, words):
    scalar.write({"lanes.toml": SCALAR.replace(old, new)}).lane("library-cross", *LINUX).refused(*words)


def test_the_c_example_passes(scalar):
    done = scalar.lane("library-cross", "--project", CHECKOUT / "examples/c")

    assert (done.status, len(done.report["results"])) == (0, 12), done.said


def test_compare_can_build_a_library_again(scalar, lab, monkeypatch):
    keep, timed = comparing.Tested.__init__, []

    def keep_and_build_again(side, *arguments):
        keep(side, *arguments)
        timed.append(side.build_again())

    monkeypatch.setattr(comparing.Tested, "__init__", keep_and_build_again)
    git = ["git", "-C", scalar.root, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "The base"]):
        subprocess.run([*git, *words], check=True, capture_output=True, timeout=60)

    flags = "--lane", "library-cross", *LINUX, "--execute", "--budget", "0.1"
    done = scalar.crosslane("compare", "--base", "HEAD", *flags)

    assert (done.status, len(timed)) == (0, 2), done.said
