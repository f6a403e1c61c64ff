"""The shipped bare-metal targets, under qemu-system and with picolibc."""

import json
import subprocess

import pytest
from bare_metal import EXAMPLE, picolibc_compiler
from workspace import hosts, need_programs

from lanes.core.errors import HarnessError
from lanes.core.observation import SUCCESS, Ending, Observation, Output
from lanes.core.targets import load_targets
from lanes.hosts.launcher import Launcher

boards = hosts("cortex-m", "riscv32")
PRELUDE = r"""
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef __arm__
#define lose_the_stack() __asm__ volatile("mov sp, %0; push {r0}" : : "r"(0xf0000000))
#else
#define lose_the_stack() __asm__ volatile("mv sp, %0; sw a0, 0(sp)" : : "r"(0xf0000000))
#endif
"""


def program(oracle, binary=None, directives=""):
    body = f"#ifdef ORACLE\n{oracle};\n#else\n{binary or oracle};\n#endif"
    return f"{directives}\n{PRELUDE}\nint main(int argc, char **argv) {{\n{body}\nreturn 0; }}\n"


def with_cases(project, triple, cases, more=""):
    need_programs("cc")
    build = json.dumps([*picolibc_compiler(triple), "-O1", "{source}", "-o", "{output}"])
    toml = f'[compiler]\nbuild = {build}\n[suites.corpus]\nfiles = "corpus/*.c"\n'
    toml += '[oracle]\nnative = true\nbuild = ["cc", "-DORACLE", "{source}", "-o", "{output}"]\n'
    return project.c(cases, more, toml)


@boards
def test_a_miscompile_a_fault_and_a_hang_are_caught(project, on):
    echo = "for (int i = 1; i < argc; i++) puts(argv[i])"
    usage = 'fputs("usage", stderr); exit(2)'
    planted = {
        "every-byte": ("pass", program("for (int i = 0; i < 256; i++) putchar(i)")),
        "arguments": ("pass", program(echo, directives='// @args: ["a,enable=off", "{program}", "$(x)"]')),
        "miscompile": ("diverged", program('puts("42")', 'puts("41")')),
        "wrong-status": ("diverged", program("exit(3)", "exit(4)", "// @exit: 3")),
        # The handler exits with 1, and qemu aborts when the processor locks up.
        "fault": ("crashed", program("exit(1)", "*(volatile int *)0xf0000000 = 1", "// @exit: 1")),
        "lockup": ("crashed", program("abort()", "lose_the_stack()", "// @exit: SIGABRT")),
        "abort": ("crashed", program("", "abort()")),
        "hang": ("timeout", program("", "for (;;) {}", "// @timeout: 1")),
        "one-console": ("error", program('fputs("a note", stderr)')),
        "assertion": ("error", program('puts("a"); assert(argc == 9)', directives="// @exit: SIGABRT")),
        "usage": ("error", program(usage, directives="// @exit: 2")),
        "usage-miscompiled": (
            "diverged",
            program(f'puts("42"); {usage}', f'puts("41"); {usage}', "// @exit: 2"),
        ),
        "status-134": ("error", program("exit(134)", directives="// @exit: 134")),
        "reads-stdin": ("timeout", program("getchar()", directives="// @timeout: 1")),
    }
    done = with_cases(project, on[2], {name: source for name, (_, source) in planted.items()}).lane(*on)

    assert done.verdicts == {name: verdict for name, (verdict, _) in planted.items()}, done.said
    assert "fault" in done.results["fault"]["reason"]
    assert "@requires: stdin" in done.results["reads-stdin"]["reason"]
    assert "memory map" not in done.said


@pytest.mark.parametrize(
    ("on", "old", "new", "said"),
    [
        ("cortex-m", "__flash=0", "__flash=0x08000000", "is linked for 0x8000000-"),
        ("cortex-m", "__flash=0", "__flash=0x21000000", "has nothing at 0x0"),
        ("riscv32", "__ram=0x80400000", "__ram=0x90000000", "is linked for 0x900000"),
    ],
    indirect=["on"],
)
def test_an_image_for_other_memory_fails_with_that_cause(project, on, old, new, said, monkeypatch):
    with_cases(project, on[2], {"a": program('puts("a")', directives="// @timeout: 1")})
    project.write({"lanes.toml": (project.root / "lanes.toml").read_text().replace(old, new)})

    result = project.lane(*on).results["a"]

    assert result["verdict"] in ("crashed", "timeout")
    assert said in result["reason"]
    monkeypatch.setattr("lanes.case.context.likely_cause", lambda *_: "")
    assert project.lane(*on).results["a"]["signature"] == result["signature"]


@boards
def test_a_case_that_needs_what_the_board_lacks_is_skipped_with_that_reason(project, on):
    needs = {
        "stdin": '@stdin: "x"',
        "stderr": "@stderr: oops",
        "environment": "@env: A=b",
        "exact-arguments": '@args: ["a b"]',
        "fault-signals": "@exit: SIGSEGV",
        "threads": "@requires: threads",
    }
    cases = {feature: f"// {directive}\nnot built" for feature, directive in needs.items()}

    done = with_cases(project, on[2], cases).lane(*on)

    assert done.verdicts == dict.fromkeys(needs, "skipped"), done.said
    assert all(result["reason"].startswith(f"lacks {name}: ") for name, result in done.results.items())


@boards
def test_an_emulator_that_runs_nothing_fails_its_probes(project, on):
    with_cases(project, on[2], {"a": program("")})
    emulator = load_targets()[on[2]].launcher[0]
    project.write({f"tools/{emulator}": "#!/bin/sh\n"})
    (project.root / "tools" / emulator).chmod(0o755)

    done = project.lane(*on, env={"PATH": f"{project.root}/tools:/usr/bin:/bin"})

    assert (done.status, done.verdicts) == (3, {"a": "error"}), done.said
    assert "is not known to run programs" in done.said


@hosts("cortex-m")
def test_exec_passes_on_output_and_status_and_refuses_what_it_would_split(project, on):
    project.write({"a.c": program("puts(argv[1]); exit(5)")})
    subprocess.run([*picolibc_compiler(on[2]), "a.c", "-o", "a"], cwd=project.root, check=True, timeout=100)

    done = project.crosslane("exec", *on[1:], "--", "a", "word")
    assert (done.status, done.stdout, done.stderr) == (5, "word\n", "")
    split = project.crosslane("exec", *on[1:], "--", "a", "two words")
    assert (split.status != 0, "cannot hold ['two words']" in split.stderr) == (True, True), split.said


@hosts("cortex-m")
def test_firmware_that_never_exits_ends_at_its_done_line(project, on):
    cases = {
        "same": program('puts("DONE 0")', 'puts("DONE 0"); for (;;) {}'),
        "fails": program('puts("DONE 3"); exit(3)', 'puts("DONE 3"); for (;;) {}', "// @exit: 3"),
        "exits": program('puts("DONE 0")', "exit(0)"),
        "fault": program("", "__builtin_trap()"),
    }
    done = with_cases(project, on[2], cases, f"[targets.{on[2]}]\nlauncher_done = 'DONE (\\d+)'\n").lane(*on)

    assert done.verdicts == {"same": "pass", "fails": "pass", "exits": "crashed", "fault": "crashed"}, (
        done.said
    )


@hosts("riscv32")
def test_what_qemu_says_of_itself_is_not_the_programs_status(project, on):
    target = load_targets()[on[2]]
    launcher = Launcher(target, project.root, {})

    def ended(said, ending):
        return launcher.interpret(
            Observation(Output(), Output(b"qemu-system-riscv32: " + said), ending)
        ).ending

    with pytest.raises(HarnessError, match="ended from outside"):
        ended(b"terminating on signal 15 from pid 7 (sh)\n", SUCCESS)
    with pytest.raises(HarnessError, match="The emulator failed"):
        ended(b"cannot set up guest memory 'ram': Cannot allocate memory\n", Ending("exit", 1))
    assert ended(b"Some ROM regions are overlapping\n", Ending("exit", 1)).kind == "not-started"
    assert ended(b"warning: something\n", Ending("exit", 1)) == Ending("exit", 1)


@boards
def test_the_example_passes(project, on):
    need_programs("cc", picolibc_compiler(on[2])[0])
    done = project.lane(*on, "--project", EXAMPLE, "--mode", "fast")

    passing = dict.fromkeys(("abort", "arguments", "read_file", "wide_arithmetic"), "pass")
    assert done.verdicts == passing | {"standard_input": "skipped"}, done.said
    assert "warning" not in done.said
