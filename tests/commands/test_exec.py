"""`exec` runs one program on a target as if it ran here."""

import os
import re
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab_fixtures import eventually, processes_with
from programs.rig import actor_for
from workspace import need_programs

from lanes.core.observation import Ending, Observation, Output
from lanes.core.targets import native_target
from lanes.target.exec.libraries import needed_libraries
from lanes.target.exec.status import exit_status, fatal_signal

HERE = ("--target", native_target().triple, "--lane", "plain")
EXEC = (sys.executable, "-m", "lanes", "exec")


def run(project, *words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run([*EXEC, *words], cwd=options.pop("cwd", project.root), timeout=500, **options)


def ended(done):
    return done.returncode, done.stdout, done.stderr


def script(project, text, name="program"):
    project.write({name: f"#!/bin/sh\n{text}\n"})
    return name


@pytest.mark.smoke
def test_it_passes_on_the_streams_and_the_status_and_adds_nothing(project):
    data = bytes(range(256)) * 10_000
    done = run(project, *HERE, "--", script(project, "cat; echo oops >&2; exit 7"), input=data)
    assert ended(done) == (7, data, b"oops\n")


def test_arguments_arrive_untouched(project):
    args = [
        b"--help",
        b"-h",
        b"--",
        b"",
        b"a b",
        b"--target",
        b"lane",
        b"$HOME 'x' \"y\"\n",
        b"\xff\xc3\xa9",
        b"*",
    ]
    done = run(project, *HERE, "--", script(project, "printf '%s\\0' \"$@\""), *args)
    assert ended(done) == (0, b"\0".join([*args, b""]), b"")


def test_a_plain_inv_hands_over_the_arguments_too(project):
    project.write({"tasks.py": "from lanes.tasks import ns\n"})
    words = [
        sys.executable,
        "-m",
        "invoke",
        "exec",
        *HERE,
        "--",
        script(project, 'echo "$2"; exit 9'),
        "-l",
        "a  b",
    ]
    done = subprocess.run(words, cwd=project.root, capture_output=True, stdin=subprocess.DEVNULL, timeout=120)
    assert ended(done) == (9, b"a  b\n", b"")


def test_output_comes_at_once_and_an_open_stdin_holds_nothing_up(project):
    words = [*EXEC, *HERE, "--", script(project, 'echo ready; read line; echo "got $line"; kill -SEGV $$')]
    with subprocess.Popen(words, cwd=project.root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        os.write(process.stdin.fileno(), b"it\n")
        assert process.wait(120) == -signal.SIGSEGV
        assert process.stdout.read() == b"got it\n"


def test_one_pipe_for_both_streams_keeps_their_order(project):
    program = script(project, "for n in $(seq 200); do echo out $n; echo err $n >&2; done")
    done = run(project, *HERE, "--", program, stderr=subprocess.STDOUT)
    assert done.stdout.decode() == "".join(f"out {n}\nerr {n}\n" for n in range(1, 201))


def test_it_ships_the_named_files_and_variables_and_no_others(project):
    project.write(
        {"sub/data/é a.txt": "a\n", "shared/b.txt": "b\n", "sub/secret": "", "sub/targets/x.toml": "?"}
    )
    script(project, 'cat data/* ../shared/b.txt; ls; echo "$SET $PASSED $KEPT_HERE"', "bin/program")
    flags = ["--file", "data", "--file", "../shared/*.txt", "--env", "SET=x=y", "--env", "PASS*"]
    env = os.environ | {"PASSED": "1", "KEPT_HERE": "2"}
    done = run(project, *HERE, *flags, "--", "../bin/program", cwd=project.root / "sub", env=env)
    assert ended(done) == (0, b"a\nb\ndata\nx=y 1 \n", b"")


def test_a_project_gives_its_lanes_and_launchers(project):
    toml = """
[lanes.stress]
extends = "emulated"
env = { STRESS = "1" }
[targets.toy]
os = "toy"
arch = "toy"
format = "toy"
launcher = ["sh", "launch.sh"]
launcher_chatter = "^launcher:"
"""
    project.write({"lanes.toml": toml, "launch.sh": 'echo "launcher: hi" >&2; LAUNCHED=yes exec "$@"'})
    program = script(project, 'echo "$STRESS $LAUNCHED"; echo own >&2')
    assert ended(run(project, "--target", "toy", "--lane", "stress", "--", program)) == (
        0,
        b"1 yes\n",
        b"own\n",
    )
    assert run(project, "--target", "toy", "--", program).stdout == b" yes\n"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--", "program"], "--target is missing"),
        (["--target", "vax", "--", "program"], "Unknown target"),
        ([*HERE, "--bogus", "--", "program"], "no flag '--bogus'"),
        ([*HERE, "program"], "does not take 'program'"),
        ([*HERE, "--"], "No program"),
        ([*HERE, "--timeout", "nan", "--", "program"], "--timeout is 'nan'"),
        (["--target", "x86_64-windows-gnu", "--lane", "linux", "--", "program"], "does not run"),
    ],
)
def test_a_wrong_command_line_is_125(project, words, said):
    script(project, "true")
    project.crosslane("exec", *words).refused(said, status=125)


def test_a_host_that_is_not_there_aborts(project, tmp_path):
    env = {"DOCKER_HOST": f"unix://{tmp_path}/absent.sock", "DOCKER_CONTEXT": ""}
    done = project.crosslane("exec", "--target", "aarch64-linux-musl", "--", script(project, "true"), env=env)
    done.refused("Docker", status=-signal.SIGABRT)


def test_a_timeout_and_a_reader_that_has_gone_end_the_program(project):
    done = run(project, *HERE, "--timeout", "0.2", "--", script(project, "exec sleep 600"))
    assert done.returncode == -signal.SIGABRT
    assert b"ended after 0.2 s" in done.stderr
    words = [*EXEC, *HERE, "--", script(project, "while echo y; do sleep 0.01; done")]
    with subprocess.Popen(
        words, cwd=project.root, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(120) == -signal.SIGPIPE


def test_killing_it_ends_the_program(project):
    seconds = f"600.{os.getpid()}"
    with project.start("exec", *HERE, "--", script(project, f"echo up; exec sleep {seconds}")) as process:
        assert process.stdout.readline() == "up\n"
        process.kill()
    eventually(lambda: not processes_with(seconds))


@given(st.sampled_from(["exit", "exception"]), st.integers(1, 2**32 - 1))
def test_no_failure_reads_as_zero(kind, code):
    for wide in (code, (code << 8) % 2**32 or 256):
        assert 0 < exit_status(Observation(Output(), Output(), Ending(kind, wide))) < 256


@given(
    st.sampled_from(["signal", "exception"]), st.sampled_from(["SIGSEGV", "SIG35", "SIG999", "SIGEMT", ""])
)
def test_every_crash_has_a_signal_of_this_machine(kind, detail):
    assert fatal_signal(Ending(kind, 1, detail)) in signal.valid_signals()


def link_program(project, runpath, compiler="gcc"):
    """`bin/program` exits with 7, which comes from `lib/libouter.so`, and there from `libinner.so`."""
    need_programs(compiler)
    project.write({"lib/.keep": "", "bin/.keep": ""})
    steps = {
        "int inner(void) { return 7; }": "-shared -fPIC -o lib/libinner.so",
        "int inner(void); int outer(void) { return inner(); }": (
            "-shared -fPIC -o lib/libouter.so -linner -Wl,-rpath,$ORIGIN"
        ),
        "int outer(void); int main(void) { return outer(); }": (
            f"-o bin/program -louter -Wl,-rpath-link,lib,-rpath,{runpath}"
        ),
    }
    for source, flags in steps.items():
        words = [compiler, "-xc", "-", "-Llib", *flags.split()]
        subprocess.run(words, input=source.encode(), cwd=project.root, check=True, timeout=120)
    return project.root / "bin/program"


def test_a_program_takes_its_libraries_along_and_does_not_start_without(project):
    program = link_program(project, "$ORIGIN/../lib")
    assert ended(run(project, *HERE, "--", program)) == (7, b"", b"")

    whole, damaged = program.read_bytes(), project.root / "bin/damaged"

    @given(st.dictionaries(st.integers(4, 1000), st.integers(0, 255)), st.integers(0, len(whole)))
    def any_file_can_be_read(changes, size):
        damaged.write_bytes(bytes(changes.get(at, byte) for at, byte in enumerate(whole[: size * 2])))
        assert all(os.path.isfile(one.path) for one in needed_libraries(str(damaged), native_target()))

    any_file_can_be_read()

    (project.root / "lib/libinner.so").unlink()
    for stderr in (subprocess.PIPE, subprocess.STDOUT):
        done = run(project, *HERE, "--", program, stderr=stderr)
        assert done.returncode == -signal.SIGABRT
        assert b"could not start" in (done.stderr or done.stdout)


def test_ctests_will_fail_accepts_only_a_failure_of_the_program(project):
    need_programs("ctest")
    link_program(project, "$ORIGIN/../lib")
    (project.root / "lib/libinner.so").unlink()
    tests = {
        "fails": f"-- {script(project, 'exit 1', 'fails')}",
        "hangs": f"--timeout 0.1 -- {script(project, 'exec sleep 600', 'hangs')}",
        "no_library": "-- bin/program",
        "no_program": "-- absent",
        "no_file": "--file absent -- fails",
    }
    opening = " ".join(f"[[{word}]]" for word in (*EXEC, *HERE))
    lines = [f"add_test({name} {opening} {words})\n" for name, words in tests.items()]
    lines.append(f"set_tests_properties({' '.join(tests)} PROPERTIES WILL_FAIL ON)\n")
    project.write({"CTestTestfile.cmake": "".join(lines)})

    done = subprocess.run(["ctest"], cwd=project.root, capture_output=True, text=True, timeout=300)

    assert re.findall(r"(\w+) \(Subprocess aborted\)", done.stdout) == list(tests)[1:], done.stdout
    assert "4 tests failed out of 5" in done.stdout


def test_a_library_at_an_absolute_path_reaches_a_container(project, lab):
    program = link_program(project, project.root / "lib", "aarch64-linux-gnu-gcc")
    assert ended(run(project, "--target", "aarch64-linux-gnu.2.36", "--", program)) == (7, b"", b"")


@pytest.mark.zig
def test_in_the_arm64_container(project, lab):
    actor, target = actor_for("linux", "aarch64").origin, ("--target", "aarch64-linux-musl")
    project.write({"data.txt": "shipped\n"})
    data = str(project.root / "data.txt")
    done = run(
        project, *target, "--file", data, "--", actor, "echo", "read", data, "exit", "3", input=b"\0\xff"
    )
    assert ended(done) == (3, b"\0\xffshipped\n", b"")
    assert ended(run(project, *target, "--", actor, "crash"))[:2] == (-signal.SIGSEGV, b"")
    # The container would run it, since its engine is an x86_64 one.
    done = project.crosslane("exec", *target, "--", actor_for("linux", "x86_64").origin)
    done.refused("is not for aarch64-linux-musl", status=-signal.SIGABRT)


@pytest.mark.zig
def test_under_qemu_a_crash_is_the_programs_alone(project):
    need_programs("qemu-aarch64-static")
    words = [
        "--target",
        "aarch64-linux-musl",
        "--lane",
        "emulated",
        "--",
        actor_for("linux", "aarch64").origin,
    ]
    assert ended(run(project, *words, "crash")) == (-signal.SIGSEGV, b"", b"")


def test_what_qemu_cannot_load_is_no_failure_of_a_program(project):
    need_programs("qemu-aarch64-static")
    words = ["--target", "aarch64-linux-musl", "--lane", "emulated", "--", script(project, "true")]
    project.crosslane("exec", *words).refused("runs only ELF programs", status=-signal.SIGABRT)


@pytest.mark.zig
def test_on_windows(project, lab):
    words = ["--target", "x86_64-windows-gnu", "--", actor_for("windows", "x86_64").origin]
    assert ended(run(project, *words, "echo", "exit", "256", input=b"\0\r\n\xff")) == (
        255,
        b"\0\r\n\xff",
        b"",
    )
    assert run(project, *words, "crash").returncode == -signal.SIGSEGV
