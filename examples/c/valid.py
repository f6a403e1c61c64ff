"""Exits with 0 if it finds no undefined behaviour in a C program: valid.py ZIG SOURCE EMPTY_FOLDER

The program must draw none of the warnings below, and each va_arg must fit its argument. Then builds with
sanitizers, with different values in uninitialized variables and with optimization must all behave alike.
zig's clang makes two of those. Where gcc is installed it makes the second, with ASan, and a third.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Node = dict[str, Any]

ERRORS = [
    *("return-type", "uninitialized", "format", "format-security", "varargs", "main", "array-bounds"),
    *("implicit-int", "implicit-function-declaration", "strict-prototypes", "old-style-definition"),
    *("int-conversion", "incompatible-pointer-types", "sequence-point", "div-by-zero"),
    *("shift-count-overflow", "shift-count-negative", "shift-negative-value"),
]
CLANG_ERRORS = [
    *("format-non-iso", "incompatible-library-redeclaration", "excess-initializers", "integer-overflow"),
    *("implicitly-unsigned-literal", "missing-declarations", "return-stack-address"),
    *("extra-tokens", "pointer-integer-compare", "conditional-type-mismatch", "pointer-type-mismatch"),
    *("tentative-definition-array", "visibility", "ignored-attributes", "unknown-attributes"),
    *(
        "gnu-folding-constant",
        "gnu-designator",
        "gnu-conditional-omitted-operand",
        "gnu-pointer-arith",
        "c23-extensions",
    ),
]
UBSAN = "-fsanitize=undefined,float-cast-overflow"
SECONDS = 10
NEEDS_INPUT = re.compile(rb"@(args|env|stdin):|fopen|net\.h")  # such a case cannot run here
BRANCHES = {"IfStmt", "ForStmt", "WhileStmt", "DoStmt", "SwitchStmt", "GotoStmt", "ConditionalOperator"}


def build(*command: str) -> bytes:
    done = subprocess.run(command, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit("It does not compile cleanly.")
    return done.stdout


def behaviour(program: str, folder: str) -> tuple[int, bytes]:
    try:
        done = subprocess.run(
            [program], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS
        )
    except subprocess.TimeoutExpired:
        sys.exit(f"It runs for more than {SECONDS} s.")
    if done.returncode < 0 or re.search(rb"runtime error:|ERROR: \w+Sanitizer", done.stderr):
        sys.exit(f"It crashes, or a sanitizer stops it.\n{done.stderr.decode(errors='replace')}")
    return done.returncode, done.stdout


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in node.get("inner", []):
        yield from walk(child)


def type_of(node: Node) -> str:
    return re.sub(r"\b(const|volatile) ", "", node["type"].get("desugaredQualType", node["type"]["qualType"]))


def callee(call: Node) -> str | None:
    names = (node["referencedDecl"]["name"] for node in walk(call["inner"][0]) if "referencedDecl" in node)
    return next(names, None)


def check_varargs(unit: Node) -> None:
    """No sanitizer checks va_arg. Where a function has no branches, the syntax tree says what it reads."""
    calls = [node for node in walk(unit) if node.get("kind") == "CallExpr"]
    for function in unit["inner"]:
        nodes = list(walk(function))
        reads = [type_of(node) for node in nodes if node.get("kind") == "VAArgExpr"]
        if not (reads and function.get("variadic")) or any(node.get("kind") in BRANCHES for node in nodes):
            continue
        called = [callee(node) for node in nodes if node.get("kind") == "CallExpr"]
        if "__builtin_va_start" not in called:
            sys.exit(f"{function['name']} has va_arg without va_start.")
        if "__builtin_va_copy" in called or called.count("__builtin_va_start") > 1:
            continue
        fixed = sum(node["kind"] == "ParmVarDecl" for node in function["inner"])
        for call in calls:
            if callee(call) == function["name"]:
                passed = [type_of(node) for node in call["inner"][1 + fixed :]]
                if passed[: len(reads)] != reads:
                    sys.exit(f"{function['name']} reads {reads} with va_arg, and is passed {passed}.")


def main() -> None:
    zig, source, folder = sys.argv[1:]
    os.environ["ZIG_LOCAL_CACHE_DIR"] = folder  # or zig would keep every candidate's object
    program = f"{folder}/program"
    common = ["-std=gnu11", "-idirafter", "/usr/include/csmith", *(f"-Werror={name}" for name in ERRORS)]
    clang = [zig, "cc", *common, *(f"-Werror={name}" for name in CLANG_ERRORS), "-O0"]
    if sys.platform == "darwin":  # with no target, zig 0.15.2 takes Xcode's SDK, and cannot link with 26.4's
        clang += ["-target", f"{platform.machine().replace('arm64', 'aarch64')}-macos"]

    def run(*command: str) -> tuple[int, bytes]:
        build(*command, "-o", program, "-lm")
        return behaviour(program, folder)

    text = Path(source).read_bytes()
    if b"va_arg" in text:
        expanded = f"{folder}/expanded.i"
        build(*clang, "-E", source, "-o", expanded)
        check_varargs(
            json.loads(build(zig, "clang", "-w", "-fsyntax-only", "-Xclang", "-ast-dump=json", expanded))
        )
    if NEEDS_INPUT.search(text):
        build(*clang, "-c", source, "-o", program)
        return
    trapping = [*clang, UBSAN, "-fsanitize-trap=all", "-s"]
    first = run(*trapping, "-ftrivial-auto-var-init=pattern", source)

    # A program in two halves is built as two, in case they no longer agree on a declaration.
    has_gcc = shutil.which("gcc")
    second = ["gcc", *common, f"{UBSAN},address", "-fno-sanitize-recover=all"] if has_gcc else trapping
    second = [*second, "-ftrivial-auto-var-init=zero"]
    inputs = [source]
    if re.search(rb"\bCALLE[RE]\b", text):
        inputs = [f"{folder}/{half}.o" for half in ("CALLER", "CALLEE")]
        for path in inputs:
            build(*second, f"-D{Path(path).stem}", "-c", source, "-o", path)
    if run(*second, *inputs) != first or (has_gcc and run("gcc", *common, "-O2", source) != first):
        sys.exit("Its builds behave differently.")


main()
