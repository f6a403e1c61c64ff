"""The commit gate: the plain and the sanitized lane at once, each a process with its share of the cores."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import IO, TextIO

import msgspec
from msgspec.structs import replace

from lanes.build.prepare import run_prepare
from lanes.config.options import Options
from lanes.config.project import Project, load_project
from lanes.core.errors import Status, UsageError
from lanes.core.guard import guarded
from lanes.core.terminal_text import say
from lanes.kinds.loading import plan_lane, plan_run
from lanes.pipeline import run_lane
from lanes.report.folder import RunFolder, default_folder, new_run_id, read_report
from lanes.report.overview import tally
from lanes.report.ownership import remove_old_run, subfolder
from lanes.run.host import targets_of_run

LANES = ("plain", "sanitized")
_WIDTH = max(map(len, LANES))
_printing = threading.Lock()


def run_gate(project: Project, options: Options, out: Path | None = None) -> Status:
    """`options.jobs` is for both lanes together."""
    asked = [replace(options, lane=lane) for lane in LANES]
    run_prepare(project, [(one, targets_of_run(project, one)) for one in asked])
    # Planning here says a mistake once, and before either lane starts.
    plans = [plan_lane(project, one) for one in asked]
    total = plans[0].options.jobs
    out = out or default_folder(project.root, new_run_id("gate"))
    # Sanitized builds are the slower, so they get an odd core.
    shares = (max(1, total // 2), total - total // 2)
    runs = [
        _LaneRun(project.root, replace(options, lane=lane, jobs=jobs, no_prepare=True), subfolder(out, lane))
        for lane, jobs in zip(LANES, shares, strict=True)
    ]
    how = "in turn" if total == 1 else "together"
    say(f"Gate: {' and '.join(f'{run.lane} with --jobs {run.jobs}' for run in runs)}, {how}")
    status = _run_all([[run] for run in runs] if total == 1 else [runs])
    say("")
    for run in runs:
        own, summary = run.result()
        status = max(status, own)
        say(f"{run.lane:{_WIDTH}}  {summary}")
    answer = {Status.FINE: "PASSED", Status.FAILED: "FAILED", Status.INTERRUPTED: "INTERRUPTED"}
    say(f"GATE {answer.get(status, 'INCOMPLETE')}. Reports: {out}")
    return status


def remove_old_gate(out: Path) -> None:
    """Both old reports go, even where the folder of one lane is refused."""
    with ExitStack() as each:
        for lane in LANES:
            each.callback(lambda name: remove_old_run(subfolder(out, name)), lane)


class _LaneRun:
    def __init__(self, root: Path, options: Options, out: Path) -> None:
        self.lane, self.jobs = options.lane, options.jobs
        self._out = RunFolder(out).path
        self._words = [str(root), msgspec.json.encode(options).decode(), str(out)]
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, relays: ThreadPoolExecutor) -> None:
        # In a session of its own, so that however the gate is told to end, the lane hears it once.
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, sys.argv[0], *self._words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        assert process.stdout
        assert process.stderr
        relays.submit(self._relay, process.stdout, sys.stdout)
        relays.submit(self._relay, process.stderr, sys.stderr)

    def wait(self) -> None:
        if self._process:
            self._process.wait()

    def stop(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()

    def result(self) -> tuple[Status, str]:
        if self._process is None:
            return Status.BROKEN, "not started"
        code = self._process.returncode
        with suppress(UsageError):
            report = read_report(self._out)
            if code == report.status:
                return report.status, f"exit {code}: {tally(report.counts)}"
        how = f"died of {signal.Signals(-code).name}" if code < 0 else f"exit {code}"
        return Status.USAGE if code == Status.USAGE else Status.BROKEN, f"{how}: no result"

    def _relay(self, source: IO[bytes], sink: TextIO) -> None:
        with closing(source):
            for line in source:
                with _printing, suppress(BrokenPipeError):  # a lane must never block on a full pipe
                    text = line.decode(errors="backslashreplace").rstrip("\n")
                    print(f"{self.lane:{_WIDTH}} | {text}".rstrip(), file=sink, flush=True)


def _run_all(rounds: Sequence[Sequence[_LaneRun]]) -> Status:
    runs = [run for together in rounds for run in together]
    with ThreadPoolExecutor(2 * len(runs)) as relays:
        try:
            for together in rounds:
                for run in together:
                    run.start(relays)
                for run in together:
                    run.wait()
        except KeyboardInterrupt:
            return Status.INTERRUPTED
        finally:
            for run in runs:
                run.stop()
            for run in runs:
                run.wait()
    return Status.FINE


def _end_with_the_gate() -> None:
    """Only the gate holds this process's stdin open, so it closes even when the gate is killed."""
    os.read(0, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


if __name__ == "__main__":
    # A failure's rerun command is spelt with the name that the gate was called by.
    sys.argv[0], root, request, folder = sys.argv[1:]
    threading.Thread(target=_end_with_the_gate, daemon=True).start()
    asked = msgspec.json.decode(request, type=Options)
    sys.exit(guarded(lambda: run_lane(lambda: plan_run(load_project(root), asked), Path(folder)).status))
