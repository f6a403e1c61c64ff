"""Runs a lane on a Dask cluster, as many small ordinary shards whose reports are then merged."""

import asyncio
import os
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from lanes.config.options import Options
from lanes.config.project import Project, load_project
from lanes.core.errors import CrosslaneError, HarnessError, Status, UsageError
from lanes.core.observation import Output
from lanes.report.events import Event, Finished, Note, Started, Tick
from lanes.report.folder import RunFolder, default_folder, new_run_id
from lanes.report.history import update_history
from lanes.report.merging import differences, joined
from lanes.report.model import Report, Run, TargetRecord
from lanes.report.ownership import OUTPUTS
from lanes.report.terminal import Terminal
from lanes.session.local_tools import Tools
from lanes.session.log import RunLog
from lanes.session.plan import Plan
from lanes.session.planning import plan_run
from lanes.session.session import Session

if TYPE_CHECKING:
    from distributed import Client

# Each shard finds the cases and opens its host anew, so more of them would balance better but cost more.
_SHARDS_PER_THREAD = 8
_CONNECT_SECONDS = 10
_NO_WORKER_SECONDS = 60
_POLL_SECONDS = 0.2

_first_shard = threading.Lock()
_warm: set[tuple[str, ...]] = set()


def run_shard(root: str, request: bytes) -> tuple[bytes, list[bytes]]:
    """What a worker does. Returns the report and its long outputs."""
    options = msgspec.json.decode(request, type=Options)
    plan = plan_run(load_project(os.environ.get("LANES_WORKER_PROJECT") or root), options)
    with tempfile.TemporaryDirectory(prefix="crosslane-") as out, _turn((options.lane, *options.targets)):
        report = Session.with_plan(plan).run(out)
        return msgspec.json.encode(report), [path.read_bytes() for path in Path(out, OUTPUTS).glob("*")]


@contextmanager
def _turn(place: tuple[str, ...]) -> Iterator[None]:
    """A worker's first shard for a target goes alone, since parallel first builds race in zig's cache."""
    with ExitStack() as held:
        if place not in _warm:
            held.enter_context(_first_shard)
        if place in _warm:
            held.close()
        yield
        _warm.add(place)


def run_on_cluster(project: Project, options: Options, address: str, out: Path | None) -> Report:
    """What `inv lane --scheduler` does."""
    if options.shard or options.failed:
        raise UsageError(
            f"--scheduler does not go with {'--shard' if options.shard else '--failed'}.",
            "Leave one out: the scheduler splits the whole selection among its workers.",
        )
    plan = plan_run(project, options)
    with _connect(address) as client:
        run = _ClusterRun(plan, options, out)
        report = run.on(client)
    update_history(project.root, plan.lane.name, report)
    return report


def _connect(address: str) -> "Client":
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("--scheduler needs Dask.", "Install the extra: crosslane[cluster].") from None
    remedy = "Give the address that `dask scheduler` prints, such as tcp://10.0.0.1:8786."
    try:
        asyncio.run(asyncio.wait_for(_greet(address), _CONNECT_SECONDS))
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise UsageError(f"--scheduler is '{address}': {error}.", remedy) from None
    except OSError as error:
        raise HarnessError(f"No Dask scheduler answers at {address}: {error!r}.", remedy) from None


async def _greet(address: str) -> None:
    """A client hangs on a malformed address, and on a port where something else listens in silence."""
    from distributed import Security
    from distributed.comm.core import connect

    await (await connect(address, **Security().get_connection_args("client"))).close()


class _ClusterRun:
    def __init__(self, plan: Plan, asked: Options, out: Path | None) -> None:
        """`asked` is what the flags said: each worker fills in the rest, such as its own SSH host."""
        self._plan = plan
        self._asked = replace(asked, jobs=asked.jobs or 1)
        run = plan.as_run(new_run_id(plan.lane.name))
        self._folder = RunFolder(out or default_folder(plan.project.root, run.id))
        self._tell = RunLog([Terminal(self._folder.path)]).tell_listeners
        cells = sum(len(job.modes) for job in plan.selected) * len(plan.targets)
        self._run = replace(run, cells=cells)
        self._reports: dict[Options, Report] = {}
        self._first: dict[str, Run] = {}  # by target: the shard whose tools the later ones must have
        self._shown: set[Event] = set()

    def on(self, client: "Client") -> Report:
        self._tell(Started(self._run))
        self._run = replace(self._run, targets=self._own_compiler())
        count = min(len(self._plan.selected), _SHARDS_PER_THREAD * max(2, sum(client.nthreads().values())))
        shards = [
            replace(self._asked, targets=(target.triple,), shard=(index, count))
            for target in self._plan.targets
            for index in range(1, count + 1)
        ]
        ending: dict[str, object] = {"stopped_early": True}
        try:
            self._gather(client, shards)
        except KeyboardInterrupt:
            ending = {"interrupted": True}
        except (HarnessError, OSError) as error:
            ending = {"problems": (str(error),)}
        except UsageError:
            raise
        except Exception as error:  # a bug of our own must not cost the results so far
            traceback.print_exc()
            ending = {"problems": (f"Crosslane failed: {error!r}",)}
        report = joined([self._reports.get(shard) or self._unrun(shard, **ending) for shard in shards])
        self._folder.write(report)
        # Many shards may share one problem.
        problems = tuple(dict.fromkeys(problem for run in report.runs for problem in run.problems))
        runs = [replace(run, problems=()) for run in report.runs]
        runs[0] = replace(runs[0], problems=problems)
        self._tell(Finished(Report(runs=runs, results=report.results)))
        return report

    def _own_compiler(self) -> tuple[TargetRecord, ...]:
        """Workers that agree with each other could still all have yesterday's build."""
        with closing(Tools(self._plan.project)) as tools:
            try:
                record = tools.project_compiler()
            except CrosslaneError:
                self._tell(Note("This machine lacks the compiler, so only the workers' copies are compared."))
                return ()
        prepared = {self._plan.preparation_digest(target) for target in self._plan.targets}
        return tuple(TargetRecord("", compiler=record.digest, prepared=one) for one in prepared if record)

    def _gather(self, client: "Client", shards: list[Options]) -> None:
        root = str(self._plan.project.root)
        pending = {
            client.submit(run_shard, root, msgspec.json.encode(shard), pure=False): shard for shard in shards
        }
        staffed = time.monotonic()
        while pending:
            time.sleep(_POLL_SECONDS)
            self._tell(Tick())
            if client.status != "running":
                raise HarnessError("The connection to the scheduler was lost.", "See its log.")
            if client.nthreads():
                staffed = time.monotonic()
            elif time.monotonic() - staffed > _NO_WORKER_SECONDS:
                problem = f"The scheduler has had no worker for {_NO_WORKER_SECONDS} s."
                raise HarnessError(problem, "Start some with `dask worker ADDRESS`.")
            for future in [future for future in pending if future.done()]:
                shard = pending.pop(future)
                try:
                    report = self._accept(*future.result(_NO_WORKER_SECONDS))
                except Exception as error:  # whatever a worker raised, or Dask in its name
                    reason = str(error) if isinstance(error, CrosslaneError) else repr(error)
                    report = self._unrun(shard, problems=(f"A worker could not run its shard: {reason}",))
                self._reports[shard] = report
                if shard.fail_fast and report.status != Status.FINE:
                    return

    def _accept(self, data: bytes, outputs: list[bytes]) -> Report:
        """Verdicts on other cases or another compiler are thrown away."""
        report = msgspec.json.decode(data, type=Report)
        [run] = report.runs
        if found := [what for what, _, _ in differences([self._run, *self._first.values(), run])]:
            raise HarnessError(
                f"it had {' and '.join(found)}.",
                "Give every worker the same checkout, compiler and Crosslane as this machine.",
            )
        for target in run.targets:
            self._first.setdefault(target.triple, run)
        for output in outputs:
            self._folder.keep(Output(output))
        news: list[Event] = [*run.targets, *map(Note, run.notes)]
        for event in news:
            if event not in self._shown:
                self._shown.add(event)
                self._tell(event)
        for result in report.results:
            self._tell(result)
        return report

    def _unrun(self, shard: Options, **ending: object) -> Report:
        """Stands for a shard that did not come back, so that each of its cells still has a result."""
        plan = self._plan
        assert shard.shard
        index, count = shard.shard
        target = next(target for target in plan.targets if target.triple in shard.targets)
        results = [
            plan.blank_result(target.triple, job.case, mode)
            for job in plan.selected
            for mode in job.modes
            if plan.shards.number_of(job.case.suite.name, job.case.id, target.triple, mode, count) == index
        ]
        run = replace(self._run, options=shard, cells=len(results), targets=(), **ending)
        return Report(runs=[run], results=results)
