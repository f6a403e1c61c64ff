"""One set of planted faults, as real programs, gets the right verdicts on every host."""

import base64
import shlex
import uuid

from lab_fixtures import eventually, processes_with
from workspace import C, hosts

PRELUDE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <process.h>
#include <windows.h>
#define hang() for (;;) Sleep(1000)
#define spawn(self, word) _spawnl(_P_NOWAIT, self, "child", word, NULL)
#define raw() (_setmode(0, _O_BINARY), _setmode(1, _O_BINARY), _setmode(2, _O_BINARY))
#elif defined __wasi__
#include <unistd.h>
#define hang() for (;;) sleep(1000)
#define spawn(self, word) 0
#define raw() 0
#else
#include <unistd.h>
#define hang() for (;;) pause()
#define spawn(self, word) (fork() || execl(self, "child", word, NULL))
#define raw() 0
#endif
#define out(text) fwrite(text, 1, sizeof text - 1, stdout)
#define big() for (int i = 0; i < 2000000; i++) out("123456789\n")
#ifdef __wasi__ /* where address 4 is memory like any other */
#define segfault() (*(volatile int *)(size_t)(argc * -4) = 1)
#else
#define segfault() (*(volatile int *)(size_t)(argc * 4) = 1)
#endif
"""
# zig cannot compile a file that has a quote in its name, so it gets a copy.
CC_SH = 'zig=$1; cp "$2" "$3/case.c"; cd "$3"; shift 3; exec "$zig" cc case.c "$@"'
TOML = C.replace('"{source}", ', "").replace('"{zig}", "cc"', '"sh", "cc.sh", "{zig}", "{source}", "{tmp}"')
LIMITS = "output_limit_mb = 24\ntimeout = 120\n"
ODD_NAME = """odd "name" it's $(touch pwned) & größe 名 {output} %PATH%"""


def program(oracle, binary=None, directives=""):
    body = f"#ifdef ORACLE\n{oracle};\n#else\n{binary or oracle};\n#endif"
    return (
        f"{directives}\n{PRELUDE}\nint main(int argc, char **argv) {{\n(void)raw();\n{body}\nreturn 0; }}\n"
    )


def faults(marker, windows):
    hang = f'if (argc < 2) spawn(argv[0], "{marker}"); hang()'
    echo = 'for (int i = 1; i < argc; i++) puts(argv[i]); puts(getenv("GREETING")); putchar(getchar())'
    inputs = '// @args: ["a b", "", "q\\"\\\\", "$(x) & %y%"]\n// @stdin: "z"\n// @env: GREETING=hi there'
    checked = 'out("a b\\n\\nq\\"\\\\\\n$(x) & %y%\\nhi there\\nz")'
    return {
        "same": ("pass", program(r'out("\xfe\0\r\n\x1a")')),
        "invalid-utf8": ("diverged", program(r'out("\xfe")', r'out("\xff")')),
        "last-newline": ("diverged", program(r'out("a\n")', 'out("a")')),
        "crlf": ("diverged", program(r'out("a\n")', r'out("a\r\n")')),
        "big-same": ("pass", program('big(); out("a")')),
        "big-end": ("diverged", program('big(); out("a")', 'big(); out("b")')),
        "stderr-alone": ("diverged", program("", 'fputs("warning", stderr)')),
        "exit-256": ("diverged" if windows else "pass", program("", "exit(256)")),
        "segfault-for-139": ("crashed", program("exit(139)", "segfault()", "// @exit: 139")),
        "139-for-segfault": ("diverged", program("segfault()", "exit(139)", "// @exit: SIGSEGV")),
        "declared-abort": ("pass", program("abort()", directives="// @exit: SIGABRT")),
        "crash-after-stderr": (
            "diverged" if windows else "crashed",  # where `abort` is exit 3 under Wine
            program("", 'fputs("my last words", stderr); abort()'),
        ),
        "both-crash": ("oracle-failed", program("segfault()")),
        "both-exit-1": ("oracle-failed", program("exit(1)")),
        "hang": ("timeout", program("", hang, "// @timeout: 3")),
        "both-hang": ("oracle-failed", program("hang()", directives="// @timeout: 1")),
        "flood": ("diverged", program("", "for (;;) big()")),
        "both-flood": ("oracle-failed", program("for (;;) big()")),
        "inputs": ("pass", program(checked, echo, inputs)),
        "no-build": ("build-failed", program("", "not C")),
        "no-reference": ("oracle-failed", program("not C", "(void)0")),
        ODD_NAME: ("diverged", program('out("a")', 'out("b")')),
        "con": ("pass", program('out("a")')),
    }


@hosts("local", "docker", "docker-arm64", "windows", "qemu", "wasi")
def test_planted_faults_get_their_verdicts(project, on):
    marker = uuid.uuid4().hex
    planted = faults(marker, windows=on[0] == "windows")
    project.c({name: source for name, (_, source) in planted.items()}, LIMITS, TOML)
    project.write({"cc.sh": CC_SH})

    done = project.lane(*on)

    assert done.verdicts == {name: verdict for name, (verdict, _) in planted.items()}, done.said
    assert done.status == 1
    difference = done.results["big-end"]["evidence"]["difference"]
    assert (difference["offset"], difference["line"]) == (20_000_000, 2_000_001)
    assert base64.b64decode(done.results["invalid-utf8"]["evidence"]["binary"]["stdout"]["head"]) == b"\xff"
    if on[0] == "emulated":  # the launcher's own words are gone
        last = done.results["crash-after-stderr"]["evidence"]["binary"]
        assert base64.b64decode(last["stderr"]["head"]) == b"my last words"
        assert last["ending"] == {"kind": "signal", "detail": "SIGABRT"}
    for shown in ("- \\xfe", "+ \\xff", "+ a\\r\\n", "CRLF against LF", "output limit"):
        assert shown in done.stdout
    assert not list(project.root.rglob("pwned"))
    eventually(lambda: not processes_with(marker))

    rerun = next(line for line in done.stdout.splitlines() if "rerun:" in line and "größe" in line)
    assert project.lane(*shlex.split(rerun)[3:]).verdicts == {ODD_NAME: "diverged"}


@hosts("docker-arm64", "windows", "qemu", "wasi", "cortex-m", "riscv32")
def test_a_compiler_that_ignores_the_target_does_not_pass_on_an_emulated_host(project, on):
    project.c({"a": "int main(void) { return 0; }"}, toml=C.replace("{target}", "x86_64-linux-musl"))
    result = project.lane(*on).results["a"]
    assert (result["verdict"], "elf format for x86_64" in result["reason"]) == ("crashed", True)
