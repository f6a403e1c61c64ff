"""Stacks in the form that Apple's ASan prints. No Mac is at hand, so a script writes them to ASan's log."""

import pytest
from workspace import sides

from lanes.judge.stacks import steady_frames

RUNTIME = "(libclang_rt.asan_osx_dynamic.dylib:arm64e+0x4d8a4)"
REPORT = f"""==7==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x6020000000d8
WRITE of size 9 at 0x6020000000d8 thread T0
    #0 0x1030a58a4 in strcpy+0x458 {RUNTIME}
    #1 0x102b8bf24 in copy+0x2c (program:arm64+0x100003f24)
    #2 0x102b8bf60 in main+0x58 (program:arm64+0x100003f60)
    #3 0x18a0fe0dc  (<unknown module>)

SUMMARY: AddressSanitizer: heap-buffer-overflow {RUNTIME} in strcpy+0x458
"""
# The signature of REPORT in the releases that signed its offsets.
STORED = """format = 2
[[xfail]]
case = "corpus/*.sh"
signature = "sanitizer:84f74a20e39a"
reason = "known"
"""


def reporting(report):
    log = """$(echo "$ASAN_OPTIONS" | cut -d"'" -f2).7"""
    return sides("true", f"""printf %s '{report}' >"{log}" """)


@pytest.mark.parametrize(
    ("frame", "steady"),
    [
        (f"wrap_strcat+0x426 {RUNTIME}", []),
        ("_pthread_start+0x7c (libsystem_pthread.dylib:x86_64+0x64e0)", ["_pthread_start"]),
        ("A::operator+(int) const+0x80 (program:x86_64h+0x1db2)", ["A::operator+(int) const"]),
        ("start (/usr/lib/system/libdyld.dylib:x86_64+0x163d4)", ["start"]),
        ("0x0000000108e886e7 (program:arm64+0x1000036e7)", ["(program:arm64+0x1000036e7)"]),
        ("path_join path-join.c:54", ["path_join path-join.c:54"]),
        # Linux's are as they were, so that no signature changes there.
        ("main (bin/program+0x11c9)", ["main (bin/program+0x11c9)"]),
        ("(bin/program+0x11c9)", ["(bin/program+0x11c9)"]),
    ],
)
def test_what_is_kept_of_a_frame(frame, steady):
    assert steady_frames([frame]) == steady


def test_a_signature_follows_the_functions_and_not_their_offsets(project):
    reports = {
        "first": REPORT,
        "rebuilt": REPORT.replace("+0x2c", "+0x30").replace("strcpy+0x458", "wrap_strcpy+0x4f0"),
        "with_lines": REPORT.replace("+0x2c (program:arm64+0x100003f24)", " a.c:3"),
        "other_caller": REPORT.replace("main+", "parse+"),
    }
    results = (
        project.shell({name: reporting(text) for name, text in reports.items()}).lane("sanitized").results
    )
    first = results["first"]
    assert first["reason"] == "heap-buffer-overflow in copy"
    alike = {name for name, result in results.items() if result["signature"] == first["signature"]}
    assert alike == {"first", "rebuilt", "with_lines"}


def test_a_stored_signature_with_offsets_holds_for_its_own_failure_alone(project):
    project.shell({"same": reporting(REPORT), "other": reporting(REPORT.replace("copy+", "move+"))})
    done = project.write({"expectations.toml": STORED}).lane("sanitized")
    assert done.verdicts == {"same": "xfail", "other": "sanitizer"}
    assert project.crosslane("bless", "--run", done.out, "--filter", "same").status == 0
    assert (project.root / "expectations.toml").read_text() == STORED
