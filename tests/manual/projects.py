"""For each page of the manual, a small project with its settings, in which its commands make sense."""

import re
import shutil
import subprocess

import pytest
from commands import test_compat
from workspace import CHECKOUT, need_programs

from lanes.core.zig import zig_path

PROJECTS = {}
LAB, ZIG = pytest.mark.lab, pytest.mark.zig

# The first two build in a few milliseconds. The compiler of the second turns `+` into `-`.
TCC = """
[compiler]
build = ["tcc", "{source}", "-o", "{output}"]
[oracle]
build = ["tcc", "{source}", "-o", "{output}"]
"""
BROKEN_TCC = TCC.replace(
    '["tcc", "{source}", "-o", "{output}"]', '["sh", "cc.sh", "{source}", "{output}"]', 1
)
RIGHT_CC, WRONG_CC = 'tcc "$1" -o "$2"\n', 'sed s/+/-/g "$1" | tcc - -o "$2"\n'
CROSS = """
[compiler]
build = ["{zig}", "cc", "-target", "{target}", "-O1", "-s", "{source}", "-o", "{output}"]
[oracle]
build = ["{zig}", "cc", "-target", "{target}", "-O1", "-s", "{source}", "-o", "{output}"]
"""
CORPUS = '[suites.corpus]\nfiles = "corpus/**/*.c"\n'
HELLO = '#include <stdio.h>\nint main(void) {\n    printf("%d\\n", 6 * 7);\n    return 0;\n}\n'
SUM = HELLO.replace("*", "+")


class Page:
    """Writes each file that the page says to save. `toml` has its other TOML blocks."""

    def __init__(self, project, text):
        self.project, self.root, self.toml = project, project.root, []
        block = r"(?ms)(?:[Ss]ave this as `([^`]+)`[^\n]*:\n\n)?^```(\w+)\n(.*?)^```$"
        for name, language, content in re.findall(block, text):
            if name:
                project.write({name: content})
            elif language == "toml":
                self.toml.append(content)

    def write(self, settings, files=None):
        need_programs("tcc")
        self.project.write({"lanes.toml": settings} | (files or {"corpus/hello.c": HELLO}))

    def run(self, *words):
        subprocess.run(words, cwd=self.root, check=True, capture_output=True, timeout=120)

    def commit(self, files, tag):
        self.project.write(files).write({".gitignore": "reports\n"})
        self.run("git", "init", "--initial-branch=main")
        self.run("git", "add", ".")
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        self.run("git", *identity, "commit", "--no-gpg-sign", "-m", tag)
        self.run("git", "tag", tag)

    def copy_example(self, name, to=None):
        ignored = shutil.ignore_patterns("reports")
        place = self.root / (to or f"examples/{name}")
        shutil.copytree(CHECKOUT / "examples" / name, place, dirs_exist_ok=True, ignore=ignored)


def project_of(*names, marks=()):
    def register(set_up):
        PROJECTS.update(dict.fromkeys(names, (set_up, marks)))

    return register


@project_of("commands", "many-machines")
def _(page):
    page.write(TCC + CORPUS)


@project_of("README", "hosts", "lab", marks=[LAB])
def _(page):
    require = '[[release.require]]\nlane = "plain"\n'
    page.write(CROSS + CORPUS + require, {"corpus/regex.c": HELLO})


@project_of("targets", marks=[ZIG])
def _(page):
    need_programs("qemu-s390x-static", "node", "qemu-system-arm", "arm-none-eabi-gcc")
    page.write(CROSS + CORPUS + page.toml[0])
    page.copy_example("bare-metal")


@project_of("recipes")
def _(page):
    need_programs("go", "qemu-aarch64-static")
    page.copy_example("recipes/go")


@project_of("harnesses", marks=[LAB])
def _(page):
    need_programs("aarch64-linux-gnu-gcc")
    page.project.write({"hello.c": HELLO})
    page.run(zig_path(), "cc", "-target", "aarch64-linux-musl", "-O1", "-s", "hello.c", "-o", "hello")


@project_of("qualification", marks=[LAB])
def _(page):
    page.write(CROSS + CORPUS + page.toml[0].replace("[release]", "[release]\nallow_stand_in = true"))
    page.run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", "release_key")


@project_of("libraries", marks=[LAB])
def _(page):
    probe = (
        '#include <stdio.h>\nint add(int), scale(int);\nint main(void) { printf("%d\\n", scale(add(1))); }\n'
    )
    library = "int add(int x) { return x + 1; }\nint scale(int x) { return x * 2; }\n"
    expected = {"probe.txt": "4\n", "probe.windows.txt": "4\r\n"}
    page.write(page.toml[0], {"scalar.c": library, "probe.c": probe} | expected)


@project_of("caches")
def _(page):
    page.write(TCC + page.toml[0].replace("[oracle]", ""))


@project_of("selection")
def _(page):
    wrong_once = f'if mkdir "{page.root.parent}/failed"; then exit 1; fi; {RIGHT_CC}'
    cases = dict.fromkeys(("corpus/strings/a.c", "corpus/process/exit_code.c"), HELLO)
    page.write(BROKEN_TCC + CORPUS + page.toml[0], cases | {"cc.sh": wrong_once})
    assert page.project.lane("--filter", "exit_code").status == 1


@project_of("expectations")
def _(page):
    page.write(BROKEN_TCC + CORPUS, {"corpus/sum.c": SUM, "cc.sh": WRONG_CC})


@project_of("triage")
def _(page):
    page.write(BROKEN_TCC + CORPUS + "[reduce]\nvalid = []\n", {"corpus/big.c": SUM})
    page.commit({"cc.sh": RIGHT_CC}, "v1.0")
    page.commit({"cc.sh": WRONG_CC}, "v1.1")


@project_of("fuzzing")
def _(page):
    # The one sum of the corpus adds nothing, so only a mutant shows the bug.
    files = {"corpus/sum.c": SUM.replace("7", "0"), "cc.sh": WRONG_CC}
    page.write(BROKEN_TCC + CORPUS + "[reduce]\nvalid = []\n", files)


@project_of("compare")
def _(page):
    need_programs("gcc-12")
    settings = (
        '[params]\ncc = "gcc"\n[compiler]\nbuild = ["sh", "cc.sh", "{param:cc}", "{source}", "{output}"]\n'
    )
    page.write(settings + CORPUS)
    page.commit({"cc.sh": '"$1" "$2" -o "$3"\n'}, "v1.0")


@project_of("debugging")
def _(page):
    need_programs("gdb-multiarch", "qemu-aarch64-static")
    crash = "int main(void) { return *(volatile int *)0; }\n"
    page.write(CROSS + '[suites.tests]\nfiles = "tests/*.c"\n', {"tests/list.c": crash})


@project_of("sanitized", "contracts", "diagnostics")
def _(page):
    page.write(TCC + CORPUS + page.toml[0])


@project_of("kinds")
def _(page):
    page.write(TCC + page.toml[0], {"tests/hello.c": HELLO})


@project_of("oracles")
def _(page):
    engine = page.toml[1].replace('"clang"', '"tcc"')
    page.write(TCC + page.toml[0] + engine, {"tests/hello.c": HELLO})


@project_of("interactive")
def _(page):
    repl = """#include <stdio.h>
int main(void) {
    int a, b;
    while (printf("> "), fflush(stdout), scanf("%d + %d", &a, &b) == 2) printf("%d\\n", a + b);
    return 0;
}
"""
    page.write(TCC + page.toml[0], {"repl/sum.c": repl})


@project_of("presets")
def _(page):
    page.write(TCC + page.toml[0], {"execute/a.c": '/* { dg-options "-O2" } */\n' + HELLO})


@project_of("public-suites")
def _(page):
    need_programs("tcc")
    page.project.write({"00001.c": HELLO, "00001.c.expected": "42\n"})


@project_of("bench-builds")
def _(page):
    generate = "import sys\nopen(f'{sys.argv[1]}/main.sh', 'w').write(f'echo {sys.argv[2]}')\n"
    page.project.shell({}, page.toml[0]).write({"bench/generate.py": generate})


@project_of("compat")
def _(page):
    page.project.shell({"get": "true"}, test_compat.TABLES, test_compat.TOML).write(test_compat.FILES)


@project_of("test262")
def _(page):
    page.copy_example("engine", to=".")
