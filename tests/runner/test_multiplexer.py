"""How a connection begins and ends, and what it makes of a bad link."""

import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from lab_fixtures import eventually
from programs.rig import Rig

from lanes.core.errors import ConnectionLostError, HarnessError
from lanes.core.observation import SUCCESS
from lanes.core.targets import native_target
from lanes.hosts.local import ProcessPipe
from lanes.runner.binary import runner_binary
from lanes.runner.connection import Connection, Tree
from lanes.runner.frames import FrameKind, encode_frame

pytestmark = pytest.mark.zig

QUICK = {"heartbeat": 0.05, "silence": 1}


class Tampered(ProcessPipe):
    """A real runner, with a say in what passes each way."""

    outward = inward = staticmethod(lambda data: data)

    def send(self, data):
        super().send(self.outward(data))

    def receive(self):
        data = super().receive()
        return self.inward(data)


@pytest.fixture
def connect(tmp_path):
    pipes = []

    def connect(script='exec "$@"', **intervals):
        runner = runner_binary(native_target(), print).origin
        pipes.append(Tampered(["sh", "-c", script, "sh", runner, str(tmp_path / "roots")]))
        return Rig(pipes[-1], tmp_path, **intervals), pipes[-1]

    yield connect
    for pipe in pipes:
        pipe.close()


def is_gone(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(int(pid))], capture_output=True).stdout
    return state.strip()[:1] in (b"", b"Z")


def test_a_banner_is_skipped_and_the_starter_s_settings_are_dropped(connect):
    rig, _ = connect('echo Welcome; umask 77; trap "" INT PIPE USR1 CHLD; exec "$@" 7</dev/null')
    assert rig.do("inherited") == b"umask 22, core 0\n"
    assert Path(rig.machine.root).stat().st_mode & 0o777 == 0o700


def test_the_limits_that_programs_inherit_are_reported(connect):
    rig, _ = connect('ulimit -s 4096; ulimit -v 400000; exec "$@"')
    assert (rig.machine.stack_limit, rig.machine.memory_limit) == (4096 << 10, 400000 << 10)
    assert rig.do("-c", "ulimit -s", program="sh") == b"4096\n"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo Password expired; cat >/dev/null", "not answered.*Password expired"),
        ("echo no such thing >&2", "no such thing"),
        ("yes", "handshake"),
        ('exec "$1" /dev/null/below', "cannot create the folder"),
        ('exec "$1" --help', "usage"),
    ],
)
def test_a_failed_handshake_says_why(connect, script, message):
    with pytest.raises(ConnectionLostError, match=message):
        connect(script, heartbeat=0.05, handshake=1)


def test_the_runner_says_nothing_until_spoken_to(tmp_path):
    runner = runner_binary(native_target(), print).origin
    done = subprocess.run([runner, "new/parent"], input=b"", capture_output=True, cwd=tmp_path, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert list((tmp_path / "new/parent").iterdir()) == []


@pytest.mark.parametrize("end", ["SIGTERM", "SIGHUP", "SIGKILL", "silence", "nonsense"])
def test_nothing_survives_the_runner(connect, end):
    rig, pipe = connect(heartbeat=0.05, patience=1)
    server = rig.start("daemon", "sleep", 600000)
    pid = server.expect(re.compile(rb"\d+"))[0]
    if end.startswith("SIG"):
        pipe.process.send_signal(signal.Signals[end])
    else:
        pipe.outward = lambda data: b"" if end == "silence" else b"nonsense, and more"
    for call in (server.wait, rig.run, lambda: rig.connection.place(rig.work, [])):
        with pytest.raises(ConnectionLostError):
            call()
    eventually(lambda: is_gone(pid))
    assert end == "SIGKILL" or not os.path.exists(rig.machine.root)


@pytest.mark.zig
def test_nothing_survives_a_killed_client(tmp_path):
    script = """
import os, re
from lanes.hosts.local import LocalHost
from lanes.core.targets import native_target
from programs.rig import Rig
rig = Rig(LocalHost(native_target(), str).connect(), None)
print(rig.machine.root, int(rig.start("daemon", "sleep", 600000).expect(re.compile(b".+"))[0]), flush=True)
os.kill(os.getpid(), 9)
"""
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=env, timeout=300)
    root, pid = done.stdout.rsplit(maxsplit=1)
    eventually(lambda: is_gone(pid) and not os.path.exists(root))


def test_a_frozen_runner_frees_waiting_and_sending_threads(connect):
    rig, pipe = connect(**QUICK)
    server = rig.start("sleep", 600000)
    pipe.process.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(2) as pool:
        for future in [pool.submit(server.wait), pool.submit(rig.run, "echo", stdin=bytes(32 << 20))]:
            with pytest.raises(ConnectionLostError, match="not answered"):
                future.result(60)
    pipe.process.send_signal(signal.SIGCONT)


def test_a_slow_upload_is_not_silence_and_starves_nobody(connect):
    rig, pipe = connect(**QUICK, patience=1)
    pipe.outward = lambda data: time.sleep(len(data) / 4e6) or data
    tree = Tree([rig.file("large", bytes(8 << 20))])
    with ThreadPoolExecutor(1) as pool:
        upload, runs = pool.submit(rig.connection.place, f"{rig.bin}/pack", [tree], exact=False), 0
        while not upload.done():
            runs += rig.do("out", "x") == b"x"
        upload.result()
    assert runs > 4


def test_a_slow_link_is_not_a_timeout(connect):
    rig, pipe = connect()
    pipe.inward = lambda data: time.sleep(len(data) / 2e6) or data
    seen = rig.run("flood", 4 << 20, timeout=1)
    assert (seen.ending, seen.stdout.size) == (SUCCESS, 4 << 20)


def test_a_lost_frame_is_never_a_shorter_output(connect):
    rig, pipe = connect()
    frames = [encode_frame(FrameKind.STDOUT, number, b"lost") for number in range(9)]
    pipe.inward = lambda data: re.sub(b"|".join(map(re.escape, frames)), b"", data)
    with pytest.raises(ConnectionLostError, match="output is missing"):
        rig.run("out", "lost")


def test_a_program_that_kills_its_parent_is_an_error_and_harms_no_other(connect):
    rig, _ = connect()
    other = rig.start("sleep", 600000)
    with pytest.raises(HarnessError, match="was killed"):
        rig.run("kill-parent", "sleep", 600000)
    assert str(rig.run("raise", int(signal.SIGKILL)).ending) == "SIGKILL"
    other.stop()
    assert other.wait().ending.kind == "stopped"


def test_running_out_of_descriptors_is_the_harness_s_fault(connect):
    rig, _ = connect('ulimit -n 24; exec "$@"')
    servers = []
    with pytest.raises(HarnessError, match=r"(?i)descriptors|too many"):
        servers.extend(rig.start("sleep", 600000) for _ in range(24))
    for server in servers:
        server.stop()
    assert rig.do("out", "fine") == b"fine"


def test_an_idle_connection_stays_open(connect):
    rig, _ = connect(heartbeat=0.05, silence=0.8, patience=0.8)
    assert rig.do("sleep", 1200, "out", "still here") == b"still here"


def test_a_missing_runner_is_a_harness_error(tmp_path):
    with pytest.raises(HarnessError, match="Cannot start"):
        Connection(ProcessPipe([str(tmp_path / "absent")]))
