"""Whether every machine is kept busy: several hosts, a slow network, and many small builds."""

import os
import queue
import re
import shutil
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from unittest import mock

from benchmarks.trivial import CROSSLANE, JOBS, built_cases, cases_from_source, cost, lane
from lanes.target.lab import find_lab

Figures = dict[str, float]
TRIPLE = "x86_64-linux-gnu.2.36"
ROUND_TRIP = 0.05
_SLEEPING = """
[compiler]
run = ["sleep", "0.25"]
env = { CASE = "{source}" }
[oracle]
run = ["sleep", "0.25"]
env = { CASE = "{source}" }
[suites.corpus]
files = "corpus/*.case"
[lanes]
one = { extends = "linux", host = "one" }
two = { extends = "linux", host = "two" }
"""
_SMALL_BUILDS = """
[compiler]
build = ["tcc", "{source}", "-o", "{output}"]
[oracle]
build = ["gcc", "{source}", "-o", "{output}"]
[suites.corpus]
files = "corpus/*.c"
"""
_BY_HAND = "tcc $0 -o $0.a && gcc $0 -o $0.b && ./$0.a >$0.a.out && ./$0.b >$0.b.out && cmp $0.a.out $0.b.out"


def _relay(source: socket.socket, sink: socket.socket, delay: float) -> None:
    """Passes each piece on after `delay`, without limiting how much is under way."""
    pieces: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def send() -> None:
        with suppress(OSError):
            while (piece := pieces.get())[1]:
                time.sleep(max(0, piece[0] - time.monotonic()))
                sink.sendall(piece[1])
            sink.shutdown(socket.SHUT_WR)

    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=send, daemon=True).start()
    with suppress(OSError):
        while data := source.recv(1 << 18):
            pieces.put((time.monotonic() + delay, data))
    pieces.put((0, b""))


@contextmanager
def _boards(root: Path, round_trips: dict[str, float]) -> Iterator[None]:
    """Aliases of the lab's board, each behind a proxy on loopback that delays both ways."""
    board = find_lab().ssh_config.read_text().partition("Host linux-board\n")[2]
    port = int(re.findall(r"Port (\d+)", board)[0])

    def serve(listener: socket.socket, delay: float) -> None:
        with suppress(OSError):
            while client := listener.accept()[0]:
                server = socket.create_connection(("127.0.0.1", port))
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=_relay, args=(*ends, delay), daemon=True).start()

    config, listeners = "", [socket.create_server(("127.0.0.1", 0)) for _ in round_trips]
    for listener, (alias, seconds) in zip(listeners, round_trips.items(), strict=True):
        threading.Thread(target=serve, args=(listener, seconds / 2), daemon=True).start()
        config += f"Host {alias}\nPort {listener.getsockname()[1]}\nHostKeyAlias [127.0.0.1]:{port}\n{board}"
    (root / "ssh-config").write_text(config)
    try:
        with mock.patch.dict(os.environ, LANES_SSH_CONFIG=str(root / "ssh-config")):
            yield
    finally:
        for listener in listeners:
            listener.close()


def overlap(root: Path) -> Figures:
    cases_from_source(root, 32)

    def qualify(*lanes: str) -> float:
        tables = (f'[[release.require]]\nlane = "{name}"\ntargets = ["{TRIPLE}"]\n' for name in lanes)
        (root / "lanes.toml").write_text(_SLEEPING + "[release]\nallow_stand_in = true\n" + "".join(tables))
        return cost(*CROSSLANE, "qualify", "--jobs", JOBS, cwd=root, env={"LANES_NO_LOCK": "1"}).seconds

    with _boards(root, {"one": 0, "two": 0}):
        slowest = max(qualify("one"), qualify("linux"))  # the second host is the first's twin
        together = qualify("one", "two", "linux")
    return {"slowest_seconds": slowest, "crosslane_seconds": together, "times_longer": together / slowest}


def latency(root: Path) -> Figures:
    built_cases(root, 500, TRIPLE)

    def run(alias: str, *, first: bool) -> float:
        if first:
            shutil.rmtree(root / "cache", ignore_errors=True)
        return lane(root, "linux", "--target", TRIPLE, "--host", alias).seconds

    figures = {}
    with _boards(root, {"near": 0, "far": ROUND_TRIP}):
        for name in ("first", "warm"):
            rounds = [[run(alias, first=name == "first") for alias in ("near", "far")] for _ in range(3)]
            near, far = map(median, zip(*rounds, strict=True))
            figures |= {
                f"{name}_near_seconds": near,
                f"{name}_far_seconds": far,
                f"{name}_times_longer": far / near,
            }
    return figures


def small_builds(root: Path) -> Figures:
    (root / "corpus").mkdir()
    (root / "lanes.toml").write_text(_SMALL_BUILDS)
    for number in range(220):
        body = (
            f'int sum = 0; for (int i = 0; i < {number}; i++) sum += i * i; printf("%d\\n", sum); return 0;'
        )
        (root / f"corpus/{number}.c").write_text(f"#include <stdio.h>\nint main(void) {{ {body} }}\n")
    shutil.copytree(root / "corpus", root / "copy")
    by_hand = f"ls copy/*.c | xargs -n1 -P{JOBS} sh -c '{_BY_HAND}'"
    rounds = [
        (cost("sh", "-c", by_hand, cwd=root).seconds, lane(root, "plain", "--no-cache").seconds)
        for _ in range(3)
    ]
    theirs, own = map(median, zip(*rounds, strict=True))
    return {"peer_seconds": theirs, "crosslane_seconds": own, "times_longer": own / theirs}
