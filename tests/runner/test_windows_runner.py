"""What only the Windows runner has to cope with: virus scanners, long paths, letter case, and Wine's gaps."""

import re
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from programs.rig import Rig
from workspace import hosts

from lanes.core.errors import HarnessError
from lanes.core.files import describe
from lanes.core.observation import SUCCESS, Ending
from lanes.core.targets import load_targets
from lanes.core.zig import zig_path
from lanes.hosts.ssh import SshHost
from lanes.runner.connection import Tree
from lanes.target.case_files import CaseFiles, SuiteFiles

pytestmark = pytest.mark.zig

WINDOWS = load_targets()["x86_64-windows-gnu"]
HELD = re.compile(rb"held")


@pytest.fixture(scope="module")
def rig(running_lab, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LANES_SSH_CONFIG", str(running_lab.ssh_config))
        pipe = SshHost("windows-dev", WINDOWS, print).connect()
    rig = Rig(pipe, tmp_path_factory.mktemp("windows"))
    with closing(rig.connection):
        yield rig


def scan(rig, verb, path, milliseconds):
    scanner = rig.start(verb, path, "out", "held\n", "sleep", milliseconds)
    assert scanner.expect(HELD)
    return scanner


def test_a_rename_waits_for_a_virus_scanner(rig):
    rig.connection.place(rig.work, [Tree([rig.file("data", b"old")])])
    scanner = scan(rig, "hold-name", "data", 3000)  # longer than a removal is tried for
    rig.connection.place(rig.work, [Tree([rig.file("data", b"new")])], exact=False)
    assert (rig.do("read", "data"), scanner.wait().ending) == (b"new", SUCCESS)


def test_reading_and_starting_a_program_wait_for_a_virus_scanner(rig):
    rig.connection.place(rig.work, [Tree([rig.actor])])
    path = f"{rig.work}/{rig.actor.path}"
    scan(rig, "hold", path, 500)
    assert rig.connection.locate(path, {}, digest=True) == (path, rig.actor.digest)
    scan(rig, "hold", path, 500)
    assert rig.do("out", "ran", program=path) == b"ran"


def test_long_paths_work_for_files_and_are_an_error_where_they_cannot(rig):
    deep = "/".join(["folder-" + "x" * 50] * 5)
    program = rig.file(f"{deep}/actor.exe", Path(rig.actor.origin).read_bytes())
    rig.connection.place(rig.work, [Tree([program])])
    assert rig.connection.changes(rig.work) == ()
    assert rig.connection.locate(f"bin/../work/1/./{program.path}", {}, digest=True)[1] == program.digest
    with pytest.raises(
        HarnessError, match=r"cannot start .*error 206"
    ):  # Wine's limit, and no fault of the program
        rig.run(program=f"./{program.path}")
    with pytest.raises(HarnessError, match=r"over 258 characters; shorten"):
        rig.run(directory=f"{rig.work}/{deep}")
    longest = "é" * 100 + "/" + "x" * (258 - len(rig.work) - 102)
    rig.connection.place(rig.work, [Tree([], [longest])])
    assert rig.do("out", "ran", directory=f"{rig.work}/{longest}") == b"ran"
    rig.connection.place(rig.work, [])


def test_a_variable_in_another_case_replaces_the_earlier_one(rig):
    env = rig.machine.env | {"Path": rig.bin}
    lines = rig.do("env", program="actor", env=env).decode().splitlines()
    assert [line for line in lines if line.upper().startswith("PATH=")] == [f"Path={rig.bin}"]


@pytest.mark.parametrize("name", ["aux", "NUL .txt", "com¹.c", "conin$", "a:b", "dot."])
def test_a_name_that_windows_reserves_is_escaped_in_the_working_directory_too(tmp_path, name):
    (tmp_path / "shared").touch()
    file = describe(tmp_path / "shared", "../shared")
    shelf = SuiteFiles(tmp_path / name, WINDOWS, [file], [])
    home = CaseFiles(shelf, []).home
    assert re.fullmatch(r"work/.*%[0-9A-F]{2}.*", home)
    assert shelf.path(home, describe(file.origin, "case.c")) == f"{home}/case.c"


def importing(rig, path, dll, function="Absent", flags=()):
    """A program, or with -shared a DLL, that imports `function` from `dll` and calls it."""
    folder = rig.folder / f"{path}-{dll}"
    folder.mkdir(exist_ok=True)
    (folder / "a.def").write_text(f"LIBRARY {dll}\nEXPORTS\n{function}\n")
    own = "__declspec(dllexport) int Own" if "-shared" in flags else "int Start"
    (folder / "a.c").write_text(f"int {function}(void);\n{own}(void) {{ return {function}(); }}\n")
    bare = ["-nostdlib", "-s", "-O1", "-fno-stack-protector", f"-Wl,--entry={own.split()[-1]}"]
    for command in (
        ["dlltool", "-m", "i386:x86-64", "-d", "a.def", "-l", "a.lib"],
        [
            "cc",
            "-target",
            WINDOWS.triple,
            *bare,
            "-Wl,--subsystem,console",
            *flags,
            "a.c",
            "a.lib",
            "-o",
            path,
        ],
    ):
        subprocess.run([zig_path(), *command], cwd=folder, check=True, timeout=600)
    return describe(folder / path, path)


@pytest.mark.parametrize("dll", ["BCryptPrimitives.dll", "api-ms-win-core-absent-l1-1-0.dll"])
def test_an_import_that_wine_lacks_is_an_error_however_the_program_is_run(rig, dll):
    rig.connection.place(rig.work, [Tree([importing(rig, "a.exe", dll)])])
    named = rf"Wine \S+ lacks {dll}, which is part of Windows"
    with pytest.raises(HarnessError, match=named):
        rig.run(program="./a.exe")
    with pytest.raises(HarnessError, match=named):
        rig.start(program="./a.exe").wait()
    first = rig.connection.lead(rig.command(program="./a.exe"))
    rig.do()
    with pytest.raises(HarnessError, match=named):
        first()


def test_so_is_an_import_of_the_program_s_own_dll(rig):
    library = importing(rig, "own.dll", "bcryptprimitives.dll", flags=["-shared"])
    rig.connection.place(rig.work, [Tree([importing(rig, "a.exe", "own.dll", "Own"), library])])
    with pytest.raises(HarnessError, match=r"lacks bcryptprimitives\.dll"):
        rig.run(program="./a.exe")


@pytest.mark.parametrize("dll", ["libgcc_s_seh-1.dll", "vcruntime140d.dll"])
def test_a_dll_that_windows_lacks_too_is_the_program_s_fault(rig, dll):
    rig.connection.place(rig.work, [Tree([importing(rig, "a.exe", dll)])])
    missing = Ending("not-started", detail="a DLL that it needs is missing (0xC0000135)")
    assert rig.run(program="./a.exe").ending == missing


def test_a_function_that_wine_lacks_is_an_error(rig):
    rig.connection.place(rig.work, [Tree([importing(rig, "a.exe", "kernel32.dll")])])
    with pytest.raises(HarnessError, match=r"Wine \S+ does not implement"):
        rig.run(program="./a.exe")


def test_only_a_failure_at_startup_that_names_a_missing_system_dll_is_blamed_on_wine(rig):
    for verbs in (
        ["err", "kernel32.dll not found"],
        ["err", "plugin.dll not found"],
        ["out", "running", "err", "bcryptprimitives.dll not found"],
    ):
        assert rig.run(*verbs, "exit", 2).ending == Ending("exit", 2)
    assert rig.run("err", "bcryptprimitives.dll not found").ending == SUCCESS


# As Go's runtime starts.
LOADS_A_DLL = r"""
#include <stdio.h>
#include <windows.h>
int main(void) {
#if defined BOTH || !defined ORACLE
    if (!LoadLibraryA("bcryptprimitives.dll"))
        return fputs("fatal error: bcryptprimitives.dll not found\n", stderr), 2;
#endif
    return 0;
}
"""


@hosts("windows")
def test_a_runtime_that_cannot_load_a_system_dll_neither_diverges_nor_passes(project, on):
    project.c({"binary": LOADS_A_DLL, "both": f"// @exit: 2\n#define BOTH\n{LOADS_A_DLL}"})
    done = project.lane(*on)
    assert (done.verdicts, done.status) == ({"binary": "error", "both": "error"}, 3)
    assert re.search(r"Wine \S+ lacks bcryptprimitives\.dll", done.results["binary"]["reason"])
