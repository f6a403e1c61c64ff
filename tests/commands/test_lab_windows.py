"""The lab's Windows is another machine: it has none of the builder's files."""

from workspace import hosts

ASSERTIONS = """
[compiler]
build = ["{zig}", "cc", "-target", "{target}", "-O1", "-s", "{source}", "-o", "{output}"]

[suites.corpus]
kind = "assertion"
files = "corpus/*.c"
"""


def opens(path, mode="r"):
    return f'#include <stdio.h>\nint main(void) {{ return !fopen({path}, "{mode}"); }}\n'


@hosts("windows")
def test_a_program_cannot_reach_the_builders_files(project, on):
    written = project.root / "written"
    cases = {
        "by_linux_path": opens("__FILE__"),
        "by_drive": opens('"Z:" __FILE__'),
        "by_wines_prefix": opens('"//?/unix" __FILE__'),
        "system_file": opens('"/etc/passwd"'),
        "writes": opens(f'"{written}"', "w"),
        "own_file": opens('"C:/windows/win.ini"'),
    }
    verdicts = project.c(cases, toml=ASSERTIONS).lane(*on).verdicts
    assert verdicts == dict.fromkeys(cases, "diverged") | {"own_file": "pass"}
    assert not written.exists()


@hosts("windows")
def test_wine_keeps_what_it_needs_for_windows_and_for_localhost(project, on):
    source = """
#include <winsock2.h>
int main(void) {
    WSADATA data;
    if (!GetDesktopWindow() || WSAStartup(MAKEWORD(2, 2), &data)) return 1;
    return !gethostbyname("localhost");
}
"""
    toml = ASSERTIONS.replace('"-s",', '"-s", "-lws2_32",').replace('kind = "assertion"\n', "")
    silent = '[oracle]\nnative = true\nrun = ["true", "{source}"]\n'
    assert project.c({"quiet": source}, silent, toml).lane(*on).verdicts == {"quiet": "pass"}
