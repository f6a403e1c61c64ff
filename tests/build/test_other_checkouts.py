"""One cache serves every checkout, and never gives one the result of another's files."""

import shutil
import subprocess
import sys

import pytest
from workspace import SHELL, Workspace, need_programs, sides

CASE = sides("echo 1", "echo $V")
COMPILE = '{ echo "#!/bin/sh\nV=$(cat %s)"; cat "$1"; } >"$2"\n'


def workspace(folder):
    folder.mkdir(parents=True)
    return Workspace(folder)


@pytest.fixture
def first(project, tmp_path):
    return workspace(tmp_path / "first")


def copy_of(first, place="second/deeper"):
    second = workspace(first.root.parent.parent / place)
    shutil.copytree(
        first.root.parent, second.root.parent, dirs_exist_ok=True, ignore=shutil.ignore_patterns("run-*")
    )
    return second


def outcome(done):
    return done.verdicts["a"], done.results["a"]["build_cache"]


PATHS = {
    "relative": "lib/v",
    "absolute": '"$PWD/lib/v"',
    "from the source": '"$(dirname "$1")/../lib/v"',
    "beside the project": "../dist/v",
    "absolute, beside the project": '"$(dirname "$PWD")/dist/v"',
}


@pytest.mark.parametrize("how", PATHS)
def test_a_second_checkout_hits_until_its_own_file_differs(first, how):
    first.shell({"a": CASE}).write({"compile.sh": COMPILE % PATHS[how], "lib/v": "1", "../dist/v": "1"})
    assert outcome(first.lane()) == ("pass", "miss: not seen before")
    second = copy_of(first)
    assert outcome(second.lane()) == ("pass", "hit")

    second.write({"lib/v": "2", "../dist/v": "2"})

    assert outcome(second.lane())[0] == "diverged"
    assert outcome(first.lane()) == ("pass", "hit")


def test_it_still_hits_when_the_first_checkout_is_gone(first):
    first.shell({"a": CASE}).write({"compile.sh": COMPILE % PATHS["absolute"], "lib/v": "1"}).lane()
    second = copy_of(first)
    shutil.rmtree(first.root)

    assert outcome(second.lane()) == ("pass", "hit")


def test_a_fixed_path_into_the_first_checkout_counts_in_the_second(first):
    first.shell({"a": CASE}).write({"compile.sh": COMPILE % f"{first.root}/lib/v", "lib/v": "1"}).lane()
    second = copy_of(first)

    first.write({"lib/v": "2"})

    assert outcome(second.lane())[0] == "diverged"


def test_a_program_that_fails_for_being_built_elsewhere_is_built_again(first):
    need_programs("gcc")
    toml = SHELL.replace('"sh", "compile.sh", "{source}",', '"gcc", "{source}", "-o",')
    toml = toml.replace('"sh", "{source}"', '"echo", "{source}"').replace("*.sh", "*.c")
    first.c({"a": "#include <stdio.h>\nint main(void) { puts(__FILE__); }"}, toml=toml)
    assert first.lane().status == 0

    done = copy_of(first).lane()

    assert (done.status, outcome(done)[0]) == (0, "pass")


@pytest.mark.parametrize("uses", ["", 'uses = ["corpus/a.c.data"]'])
def test_a_program_reads_no_file_beside_its_source_in_another_checkout(first, uses):
    need_programs("gcc")
    toml = '[compiler]\nbuild = ["gcc", "{source}", "-o", "{output}"]\n'
    toml += f'[suites.corpus]\nfiles = "corpus/*.c"\nkind = "assertion"\n{uses}'
    source = """#include <stdio.h>\nint main(void) { return getc(fopen(__FILE__ ".data", "r")) != 'y'; }"""
    assert first.c({"a": source}, toml=toml).write({"corpus/a.c.data": "n"}).lane().status == 1
    second = copy_of(first)
    first.write({"corpus/a.c.data": "y"})

    assert second.lane().status == 1


@pytest.mark.parametrize(("text", "is_shared"), [("{zig}", True), ("{data}", False), ("{data} {zig}", False)])
def test_only_a_path_into_another_copy_of_zig_lets_a_program_be_shared(first, tmp_path, text, is_shared):
    line = text.format(zig=tmp_path / "other/site-packages/ziglang/lib/stdio.h", data=tmp_path / "data")
    first.shell({"a": sides("echo 1", "echo 1")})
    first.write({"compile.sh": f'{{ echo "#!/bin/sh\n# {line}"; cat "$1"; }} >"$2"\n'}).lane()

    assert (outcome(copy_of(first).lane()) == ("pass", "hit")) == is_shared


def test_a_real_failure_of_a_shared_program_stands(first):
    first.shell({"a": sides("echo 1", "echo 2")}).lane()

    assert outcome(copy_of(first).lane())[0] == "diverged"


def test_a_program_that_loads_a_library_from_its_checkout_is_not_shared(first):
    need_programs("gcc")
    toml = '[compiler]\nbuild = ["sh", "cc", "{source}", "{output}"]\n'
    toml += '[suites.corpus]\nfiles = "corpus/*.c"\nkind = "assertion"\n'
    first.c({"a": "int status(void); int main(void) { return status(); }"}, toml=toml)
    first.write({"cc": 'gcc "$1" -o "$2" -L. -lrt0 -Wl,-rpath,"$PWD"'})

    def build_library(project, status):
        source = f"int status(void) {{ return {status}; }}".encode()
        command = ["gcc", "-shared", "-xc", "-", "-o", "librt0.so"]
        subprocess.run(command, input=source, cwd=project.root, check=True, timeout=120)

    build_library(first, 0)
    assert first.lane().status == 0

    assert outcome(copy_of(first).lane()) == (
        "pass",
        "miss: the cached program holds a path that may belong to the checkout that built it",
    )


ZIPPED = """import sys, zipapp, pathlib, tempfile
folder = pathlib.Path(tempfile.mkdtemp(dir=pathlib.Path(sys.argv[2]).parent))
runtime = str(pathlib.Path("v").absolute())
(folder / "__main__.py").write_text(f"print(open({runtime!r}).read())" + "\\n#" * 99)
zipapp.create_archive(folder, sys.argv[2], "/usr/bin/env python3", compressed=True)
"""


@pytest.mark.parametrize(
    ("script", "runtime"),
    [
        ('printf \'#!/bin/sh\\ncat "%s"; echo\' "$(dirname "$PWD")/dist/v" >"$2"', "../dist/v"),
        (f'{sys.executable} zipped.py "$@"', "v"),
    ],
    ids=["beside the project", "compressed"],
)
def test_a_program_that_reads_its_checkouts_runtime_is_not_shared(first, script, runtime):
    first.shell({"a": "echo 1"}).write({"compile.sh": script, "zipped.py": ZIPPED, runtime: "1"})
    assert first.lane().status == 0

    assert outcome(copy_of(first).write({runtime: "2"}).lane())[0] == "diverged"
