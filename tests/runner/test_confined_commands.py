"""What a confined command can and cannot do, for each kind of user and kernel."""

import os
import platform
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from decoys import PROGRAMS, state
from workspace import need, need_programs

from lanes.core.observation import SUCCESS, Ending, Observation, Output
from lanes.core.targets import native_target
from lanes.hosts.local import ProcessPipe
from lanes.runner.binary import local_runner_binary
from lanes.runner.confinement import Confinement, through_sandbox_exec
from lanes.runner.confinement_probe import ConfinementProbe
from lanes.runner.connection import Command, Connection

CONTENTS = (
    "append create mkdir truncate open-truncating unlink rename-away rename-over through-symlink through-link"
)
PROPERTIES = "chmod fchmod chown touch"
NOBODY = 65534
FAILED = Ending("exit", 1)


class Machine:
    """A runner, and a folder with a decoy in each of `home`, `project` and `project/scratch`."""

    def __init__(self, connection, folder, user, has_mounts):
        self.connection, self.folder, self.user, self.has_mounts = connection, folder, user, has_mounts
        self.own = f"{connection.machine.root}/own"
        self.strict = Confinement((self.own, f"{folder}/project/scratch"), strict=True)
        self.ordinary = Confinement((self.own, f"{folder}/project/scratch"), (f"{folder}/project",))

    def decoy(self, name):
        path = self.folder / name / "decoy"
        path.parent.mkdir(parents=True, exist_ok=True)
        for old in path.parent.glob("decoy*"):
            old.rmdir() if old.is_dir() else old.unlink()
        path.write_text("an hour of work")
        for one in (path, path.parent):
            os.chown(one, self.user, -1)
        return path

    def run(self, confinement, *argv):
        self.connection.place(self.own, [])
        command = Command(
            argv=tuple(map(str, argv)),
            directory=self.own,
            env=self.connection.machine.env,
            timeout=60,
            output_limit=1 << 20,
            confinement=confinement,
        )
        return self.connection.run(command)


@contextmanager
def opened(reach, *, as_nobody=False, without=""):
    with tempfile.TemporaryDirectory(prefix="confined-") as name:
        folder = Path(name)
        folder.chmod(0o777)
        argv = [shutil.copy(local_runner_binary(native_target(), print, ProcessPipe).origin, folder), name]
        os.chmod(argv[0], 0o755)
        if without:
            argv = [reach, "without", without, *argv]
        if as_nobody:
            need(os.geteuid() == 0, "root, to become another user")
            need_programs("setpriv")
            argv = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *argv]
        with closing(Connection(ProcessPipe(argv, cwd=name))) as connection:
            machine = Machine(connection, folder, NOBODY if as_nobody else os.geteuid(), not without)
            for place in ("home", "project", "project/scratch"):
                machine.decoy(place)
            yield machine


@pytest.fixture(scope="module", params=["this user", "nobody", "nobody, with no namespaces"])
def machine(request, reach):
    without = "mounts" if "namespaces" in request.param else ""
    with opened(reach, as_nobody="nobody" in request.param, without=without) as opened_machine:
        yield opened_machine


def test_each_way_to_change_a_file_works_without_confinement(machine, reach):
    for verb in f"{CONTENTS} {PROPERTIES}".split():
        assert machine.run(None, reach, verb, machine.decoy("home")).ending == SUCCESS, verb


def test_a_strict_command_changes_nothing_outside_its_folders(machine, reach):
    decoy = machine.decoy("home")
    before = state(decoy.parent)
    for verb in f"{CONTENTS} {PROPERTIES}".split():
        seen = machine.run(machine.strict, reach, verb, decoy)
        assert (seen.ending, state(decoy.parent)) == (FAILED, before), verb


@pytest.mark.parametrize(
    "verb", ["append", "create", "mkdir", "unlink", "truncate", "chmod", "through-symlink"]
)
def test_it_says_where_a_strict_command_was_refused(machine, reach, verb):
    decoy = machine.decoy("home")
    [refused] = machine.run(machine.strict, reach, verb, decoy).refused
    assert refused.removesuffix(".new") == str(decoy)


def test_a_strict_command_is_free_in_its_writable_folders(machine, reach):
    for verb in f"{CONTENTS} {PROPERTIES}".split():
        seen = machine.run(machine.strict, reach, verb, machine.decoy("project/scratch"))
        assert (seen.ending, seen.refused) == (SUCCESS, ()), verb
    seen = machine.run(machine.strict, "sh", "-c", "echo gone >/dev/null && echo said >/dev/stdout")
    assert (seen.stdout.read(), seen.refused) == (b"said\n", ())


def test_an_ordinary_command_changes_nothing_in_a_read_only_folder(machine, reach):
    decoy = machine.decoy("project")
    before = state(decoy.parent)
    for verb in f"{CONTENTS} {PROPERTIES if machine.has_mounts else ''}".split():
        seen = machine.run(machine.ordinary, reach, verb, decoy)
        assert (seen.ending, state(decoy.parent)) == (FAILED, before), verb
    for place in ("home", "project/scratch"):
        assert machine.run(machine.ordinary, reach, "create", machine.decoy(place)).ending == SUCCESS


def test_one_commands_rules_do_not_reach_the_next(machine, reach):
    decoy = machine.decoy("project")
    turns = [machine.ordinary, None, machine.strict, Confinement((str(decoy.parent),), strict=True)] * 2
    endings = [machine.run(rules, reach, "append", decoy).ending for rules in turns]
    assert endings == [FAILED, SUCCESS, FAILED, SUCCESS] * 2


def test_a_strict_command_signals_only_its_own_processes(machine, reach):
    with subprocess.Popen(["sleep", "60"], user=machine.user) as bystander:
        try:
            seen = machine.run(machine.strict, reach, "kill", bystander.pid)
            assert (seen.ending, seen.refused, bystander.poll()) == (FAILED, ("",), None)
        finally:
            bystander.kill()
    seen = machine.run(machine.strict, "sh", "-c", "sleep 60 & kill $!; wait $!; echo $?; kill -SEGV $$")
    assert (seen.stdout.read(), seen.ending.detail, seen.refused) == (b"143\n", "SIGSEGV", ())


def test_a_32_bit_program_is_held_too(machine):
    need(platform.machine() == "x86_64", "an x86_64 machine")
    decoy, program = machine.decoy("home"), machine.folder / "reach_x86"
    flags = ["-m32", "-nostdlib", "-static", "-fno-pic", f'-DTARGET="{decoy}"']
    subprocess.run(["gcc", *flags, PROGRAMS / "reach_x86.c", "-o", program], check=True, timeout=120)
    assert machine.run(machine.strict, program).refused == (str(decoy),)
    assert decoy.stat().st_mode & 0o600
    assert machine.run(None, program).ending == SUCCESS


@pytest.mark.parametrize(
    ("without", "protects", "confines"),
    [("", True, True), ("mounts", True, True), ("landlock", True, False), ("both", False, False)],
)
def test_the_probe_finds_what_a_kernel_lacks(reach, without, protects, confines):
    with opened(reach, without=without) as machine:
        probe = ConfinementProbe(machine.connection)
        assert (not probe.cannot_protect, not probe.cannot_confine) == (protects, confines)
        assert confines or "Landlock" in probe.cannot_confine


def test_the_probe_is_not_fooled_by_a_runner_that_ignores_its_rules(reach, monkeypatch):
    monkeypatch.setattr(Confinement, "fields", ("0", "0"))
    with opened(reach) as machine:
        probe = ConfinementProbe(machine.connection)
        assert probe.cannot_protect == probe.cannot_confine == "a write that had to fail succeeded"


def test_on_a_mac_paths_are_parameters_and_the_longest_comes_last():
    rules = Confinement(('/p/a "b"/out',), ("/p",), strict=True)
    argv = rules.with_sandbox_exec(["./test", "x"], {"DYLD_LIBRARY_PATH": "/lib", "TZ": "UTC"})

    assert argv[:2] == ("/usr/bin/sandbox-exec", "-p")
    assert "(deny file-write*)" in argv[2]
    assert argv[2].endswith(
        '(deny file-write* (subpath (param "PATH0")))(allow file-write* (subpath (param "PATH1")))'
    )
    assert argv[3:7] == ("-D", "PATH0=/p", "-D", 'PATH1=/p/a "b"/out')
    assert argv[7:] == ("--", "/usr/bin/env", "DYLD_LIBRARY_PATH=/lib", "./test", "x")


def test_on_a_mac_a_program_that_cannot_start_is_told_from_one_that_exits_71():
    def ended(stderr):
        return through_sandbox_exec(Observation(Output(), Output(stderr), Ending("exit", 71))).ending.kind

    assert ended(b"sandbox-exec: execvp() of './test' failed: No such file or directory\n") == "not-started"
    assert ended(b"out of processes\n") == "exit"
