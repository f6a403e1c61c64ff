"""What the caches and `--changed` save, and what they cost, with no cache settings."""

import itertools
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks.trivial import JOBS, cost, lane
from lanes.core.folders import DATA
from lanes.core.zig import zig_path

Figures = dict[str, float]
_TCC_AND_GCC = """
[compiler]
build = ["./tcc", "-w", "{source}", "-o", "{output}", "-lm"]
[oracle]
build = ["gcc", "-w", "{source}", "-o", "{output}", "-lm"]
[suites.corpus]
files = "corpus/*.c"
"""
_LIT = """
import lit.formats
config.name = "c-testsuite"
config.suffixes = [".test"]
config.test_format = lit.formats.ShTest()
"""
_LIT_TEST = """RUN: {root}/tcc -w {case} -o %t.a -lm
RUN: gcc -w {case} -o %t.b -lm
RUN: %t.a >%t.a.out
RUN: %t.b >%t.b.out
RUN: cmp %t.a.out %t.b.out
"""
# An edit of cc.sh alters the programs that use EDITED.
_EDITED_COMPILER = """
[compiler]
build = ["sh", "cc.sh", "{zig}", "{target}", "{source}", "{output}"]
[oracle]
build = ["{zig}", "cc", "-target", "{target}", "-O0", "-fno-sanitize=undefined", "-DEDITED=0", "-s",
         "{source}", "-o", "{output}"]
[suites.corpus]
files = "corpus/*.c"
"""
_SLOW_CASE = """#include <stdio.h>
#include <unistd.h>
int main(void) {{ volatile int mark = {mark}; (void)mark; usleep(500000); puts("{number}"); }}
"""
_WINDOWS = """
[compiler]
build = ["cp", "program.exe", "{output}"]
env = { CASE = "{source}" }
[oracle]
build = ["cp", "program.exe", "{output}"]
env = { CASE = "{source}" }
[suites.corpus]
files = "corpus/*.case"
"""


def _medians(rounds: int, *ways: Callable[[], float]) -> list[float]:
    return list(map(median, zip(*([way() for way in ways] for _ in range(rounds)), strict=True)))


def _c_testsuite(root: Path) -> list[Path]:
    if not os.environ.get("C_TESTSUITE"):
        raise SystemExit("Set C_TESTSUITE to the folder tests/single-exec of a checkout of c-testsuite.")
    (root / "corpus").mkdir()
    for case in Path(os.environ["C_TESTSUITE"]).glob("*.c"):
        if case.name != "00204.c":  # which tcc gets wrong
            shutil.copy(case, root / "corpus")
    shutil.copy(shutil.which("tcc") or "tcc", root / "tcc")
    (root / "lanes.toml").write_text(_TCC_AND_GCC)
    return sorted((root / "corpus").iterdir())


def changing_compiler(root: Path) -> Figures:
    (root / "lit").mkdir()
    (root / "lit/lit.cfg").write_text(_LIT)
    for case in _c_testsuite(root):
        (root / f"lit/{case.stem}.test").write_text(_LIT_TEST.format(root=root, case=case))

    def ours() -> float:
        with (root / "tcc").open("ab") as compiler:
            compiler.write(b"\0")
        return lane(root, "plain").seconds

    def lit() -> float:
        return cost(Path(sys.executable).with_name("lit"), "-q", "-j", JOBS, "lit", cwd=root).seconds

    for _ in range(2):  # after which the cache has every build of gcc
        ours()
    theirs, own = _medians(5, lit, ours)
    return {"peer_seconds": theirs, "crosslane_seconds": own, "times_faster": theirs / own}


def _with_an_empty_cache(root: Path, rounds: int) -> Figures:
    numbers = itertools.count()
    without, empty = _medians(
        rounds,
        lambda: lane(root, "plain", "--no-cache").seconds,
        lambda: lane(root, "plain", cache=f"../cache-{next(numbers)}").seconds,
    )
    return {"no_cache_seconds": without, "crosslane_seconds": empty, "times_longer": empty / without}


def empty_cache(root: Path) -> Figures:
    (root / "project").mkdir()
    _c_testsuite(root / "project")
    return _with_an_empty_cache(root / "project", 5)


def empty_cache_zig(root: Path) -> Figures:
    shutil.copytree(DATA / "examples/c", root / "c")
    lane(root / "c", "plain", "--no-cache", "--suite", "fixtures")  # warms zig
    return _with_an_empty_cache(root / "c", 3)


def second_checkout(root: Path) -> Figures:
    first, others = root / "first", [root / f"other-{number}/deeper" for number in range(3)]
    for folder in (first, *others):
        shutil.copytree(DATA / "examples/scriptc", folder)
    lane(first, "plain", "--no-cache", "--filter", "logarithm")  # fetches the packs, and warms zig
    empty = lane(first, "plain", cache=str(root / "cache")).seconds
    shared = median(lane(folder, "plain", cache=str(root / "cache")).seconds for folder in others)
    return {"empty_cache_seconds": empty, "crosslane_seconds": shared, "times_faster": empty / shared}


def changed(root: Path) -> Figures:
    (root / "corpus").mkdir()
    (root / "lanes.toml").write_text(_EDITED_COMPILER)
    for number in range(40):
        mark = "0" if number % 20 else "EDITED"
        (root / f"corpus/{number}.c").write_text(_SLOW_CASE.format(mark=mark, number=number))
    edits = itertools.count()

    def after_an_edit(*flags: str) -> float:
        command = f'exec "$1" cc -target "$2" -O1 -DEDITED={next(edits)} -s "$3" -o "$4"\n'
        (root / "cc.sh").write_text(command)
        return lane(root, "emulated", "--target", "s390x-linux-musl", *flags).seconds

    after_an_edit()
    full, some = after_an_edit(), median(after_an_edit("--changed") for _ in range(3))
    return {"full_seconds": full, "crosslane_seconds": some, "times_faster": full / some}


def many_uses(root: Path) -> Figures:
    (root / "main.c").write_text('#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    cost(
        zig_path(),
        "cc",
        "-target",
        "x86_64-windows-gnu",
        "-O2",
        "-s",
        "main.c",
        "-o",
        "program.exe",
        cwd=root,
    )
    for folder, count in (("corpus", 100), ("data", 900)):
        for number in range(count):
            path = root / folder / (f"{number}.case" if folder == "corpus" else f"{number % 30}/{number}.txt")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"file {number}\n")

    def run(uses: str) -> float:
        (root / "lanes.toml").write_text(_WINDOWS + uses)
        return lane(root, "windows").seconds

    run("")
    none, many = _medians(3, lambda: run(""), lambda: run('uses = ["data/**"]'))
    return {"none_seconds": none, "crosslane_seconds": many, "times_longer": many / none}
