"""A project of trivial cases, and the timing of commands."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from lanes.core.zig import zig_path

JOBS = 2
CROSSLANE = (sys.executable, "-m", "lanes")

# The "compiler" appends the case to a real program, so that each side of each case is a file of its own.
_BUILT = """
[compiler]
build = ["sh", "link.sh", "{source}", "binary", "{output}"]
inputs = ["program"]
[oracle]
build = ["sh", "link.sh", "{source}", "oracle", "{output}"]
inputs = ["program"]
[suites.corpus]
files = "corpus/*.case"
uses = []
live = true
"""
_FROM_SOURCE = """
[compiler]
run = ["cat", "{source}"]
[oracle]
run = ["cat", "{source}"]
[suites.corpus]
files = "corpus/*.case"
"""


@dataclass
class Cost:
    seconds: float
    megabytes: float
    cpu_seconds: float


def cost(*argv: object, cwd: Path, env: dict[str, str] | None = None) -> Cost:
    """The wall time of a command that must succeed, and the peak memory of its largest process."""
    began = time.perf_counter()
    words = ["timeout", "1800", *map(str, argv)]
    process = subprocess.Popen(words, cwd=cwd, env=os.environ | (env or {}), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{words} exited {process.returncode}")
    return Cost(time.perf_counter() - began, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)


def lane(root: Path, *words: object, cache: str = "cache") -> Cost:
    env = {"LANES_CACHE_DIR": str(root / cache), "LANES_NO_LOCK": "1"}
    return cost(*CROSSLANE, "lane", *words, "--jobs", JOBS, "--out", root / "out", cwd=root, env=env)


def cases_from_source(root: Path, count: int) -> None:
    (root / "corpus").mkdir(parents=True)
    (root / "lanes.toml").write_text(_FROM_SOURCE)
    for number in range(count):
        (root / f"corpus/{number:06}.case").write_text(f"case {number}\n")


def built_cases(root: Path, count: int, triple: str) -> list[tuple[Path, Path]]:
    """Writes the project, and for a peer the same oracle and binary of each case."""
    cases_from_source(root, count)
    (root / "lanes.toml").write_text(_BUILT)
    (root / "link.sh").write_text('{ cat program "$1"; echo "$2"; } >"$3"\n')
    (root / "main.c").write_text('#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    cost(zig_path(), "cc", "-target", triple, "-O2", "-s", "main.c", "-o", "program", cwd=root)
    (root / "bin").mkdir()
    program, pairs = (root / "program").read_bytes(), []
    for case in sorted((root / "corpus").iterdir()):
        oracle, binary = (root / f"bin/{case.stem}-{side}.exe" for side in ("oracle", "binary"))
        for path, side in ((oracle, b"oracle\n"), (binary, b"binary\n")):
            path.write_bytes(program + case.read_bytes() + side)
            path.chmod(0o755)
        pairs.append((oracle, binary))
    return pairs
