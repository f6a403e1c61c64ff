"""The runner's tests on a big-endian and a 32-bit architecture, under qemu-user.

The runner is emulated and the programs that it starts are native, so no binfmt handler is needed. It is the
first process of its own namespace, as in a container. Set RUNNER_TRIPLES to try others.
"""

import os
import platform
from contextlib import closing

import pytest
from programs.rig import Rig
from runner import test_connection
from workspace import need_programs

from lanes.core.targets import Target
from lanes.hosts.local import ProcessPipe
from lanes.runner.binary import runner_binary
from lanes.runner.connection import Tree

pytestmark = pytest.mark.zig

TRIPLES = os.environ.get("RUNNER_TRIPLES", "s390x-linux-musl arm-linux-musleabihf").split()
QEMU_NAMES = {"x86": "i386", "powerpc": "ppc", "powerpc64": "ppc64", "powerpc64le": "ppc64le"}
NAMESPACE = ["unshare", "--user", "--map-current-user", "--pid", "--kill-child", "--mount-proc"]

# These open connections of their own, to the hosts that they name.
OTHER_HOSTS = {
    test_connection.test_machine_matches_the_target,
    test_connection.test_a_runner_on_the_same_disk_copies_from_the_origin_and_checks_it,
    test_connection.test_closing_kills_what_runs_and_removes_the_root,
}
globals().update(
    (name, test)
    for name, test in vars(test_connection).items()
    if name.startswith("test_") and test not in OTHER_HOSTS
)


@pytest.fixture(scope="module", params=TRIPLES)
def target(request):
    return Target(triple=request.param, os="linux", arch=request.param.partition("-")[0], format="elf")


def connect(target, folder):
    qemu = f"qemu-{QEMU_NAMES.get(target.arch, target.arch)}-static"
    need_programs("unshare", qemu)
    runner = runner_binary(target, print).origin
    pipe = ProcessPipe([*NAMESPACE, qemu, runner, "--store", "store", "roots"], cwd=folder)
    return Rig(pipe, folder, actor_arch=platform.machine())


@pytest.fixture(scope="module")
def shared_rig(target, tmp_path_factory):
    rig = connect(target, tmp_path_factory.mktemp(target.arch))
    with closing(rig.connection):
        yield rig


@pytest.fixture
def rig(shared_rig):
    shared_rig.connection.place(shared_rig.work, [])
    return shared_rig


def test_it_names_its_architecture_as_the_triple_does(rig, target):
    machine = rig.machine
    assert (machine.os, machine.arch, machine.emulation) == ("linux", target.arch, "qemu-user")
    assert 1 << 26 < machine.memory_limit <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")


def test_its_clock_is_right(rig):
    assert 0.3 <= rig.run("sleep", 300).seconds < 60


def test_a_file_of_over_4_gb_is_seen_and_removed(rig):
    with open(f"{rig.work}/large", "wb") as sparse:
        sparse.truncate(5 << 30)
    rig.connection.place(rig.work, [])
    assert rig.connection.changes(rig.work) == ()


def test_its_store_serves_a_later_connection_and_closing_removes_the_root(target, tmp_path):
    for _ in range(2):
        rig = connect(target, tmp_path)
        with closing(rig.connection):
            file = rig.file("pack", bytes(range(256)) * 1000)
            rig.connection.place(rig.work, [Tree([file])], keep=True)
            assert rig.do("read", "pack") == bytes(range(256)) * 1000
        assert (tmp_path / "store/v1" / file.digest).is_file()
        assert not os.listdir(tmp_path / "roots")
