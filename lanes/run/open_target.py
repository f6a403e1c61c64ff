"""All that stays open while one target runs: its host, and each suite's compiler and oracle."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import Self

import msgspec
from msgspec.structs import replace

from lanes.build.absent_source import AbsentSourceProbe
from lanes.build.cache.builds import BuildCache
from lanes.build.cache.keys import Audit
from lanes.build.cache.pending import PendingWrites
from lanes.build.cache.store import Store
from lanes.build.input_watcher import InputWatcher
from lanes.build.machine import BuildMachine
from lanes.build.toolchain import Toolchain
from lanes.config.schema import Tool
from lanes.core.errors import CrosslaneError, HarnessError
from lanes.core.files import describe, digest_of
from lanes.core.inputs import Inputs, ToolInputs
from lanes.core.targets import Target, native_target
from lanes.core.terminal_text import Notify
from lanes.discover.case import BaseSuite
from lanes.discover.staging import staging_folder
from lanes.hosts.choose import choose_host
from lanes.hosts.local import LocalHost
from lanes.plan import Plan
from lanes.report.model import TargetRecord
from lanes.run.case_files import SuiteFiles, source_folders
from lanes.run.confinement import Confiner
from lanes.run.host import HostSession, ReconnectingHost
from lanes.run.identity import Identity
from lanes.run.inputs import (
    cell_inputs,
    preparation_digest,
    selected_cases,
    tool_inputs,
    why_tool_undeclared,
)
from lanes.run.kind import kind_of
from lanes.run.launcher_proof import LauncherProof
from lanes.run.sanitizer import Sanitizer
from lanes.run.steps import Machines
from lanes.run.watched_files import watch_plan, watch_toolchain


class SuiteTools(msgspec.Struct, frozen=True):
    """A suite's compiler and oracle, and the files that its cases share."""

    compiler: Toolchain
    oracle: Toolchain | None
    suite_files: SuiteFiles
    recorded: bool = False  # recordings stand in for the oracle


class OpenTarget:
    """Opens the host and probes every tool, so that what is missing is said once, before any case."""

    def __init__(
        self,
        plan: Plan,
        target: Target,
        notify: Notify,
        watcher: InputWatcher | None = None,
        machines: Machines | None = None,
        box: str = "",
    ) -> None:
        """Targets may share `watcher` and `machines`. `box` is the plan's first by default."""
        self.plan = plan
        self.watcher = watcher or watch_plan(plan)
        self.cache_writes = PendingWrites(self.watcher)
        self.box = box or next(iter(plan.boxes(target)), "")
        machines = machines or Machines(plan.options)
        self.build_steps = self.run_steps = machines.here
        self._fresh_builds = machines.built_here
        self.at_once, self.round_trip = machines.here.limit, 0.0
        self.project = plan.project
        self.target = target
        self.notify = notify
        self.confiner = Confiner(plan, notify)
        self.timeout_factor = plan.timeout_factor(target)
        self.settings = plan.project.lane(plan.lane.name)
        self.store = None if plan.options.no_cache else Store(plan.cache_folder)
        self.identities: dict[Toolchain, Identity] = {}
        self.tool_inputs: dict[Toolchain, ToolInputs] = {}  # of those that have a build cache
        self._inputs: dict[tuple[BaseSuite, Toolchain, Toolchain | None], Inputs] = {}
        self.build_caches: dict[Toolchain, BuildCache] = {}
        self._toolchains: dict[bytes, Toolchain] = {}
        self._lock = threading.Lock()
        self.absent_source = AbsentSourceProbe()
        self._engines: dict[str, Toolchain | str] = {}
        with ExitStack() as opened:
            if self.store:
                opened.callback(self.store.sweep)
                opened.callback(self.cache_writes.flush)
            self.pool = ThreadPoolExecutor(max(2, plan.options.jobs))
            opened.callback(self.pool.shutdown, wait=False)
            native = native_target(plan.project.targets)
            self.build_machine = BuildMachine(
                native, notify, self.store.describe if self.store else describe, plan.options
            )
            opened.callback(self.build_machine.close)
            if plan.read_only:
                self.build_machine.protect(plan.read_only)
            self._host = self._open_host()
            if self._host:
                opened.callback(self._host.close)
                self._watch_launcher(self._host.session)
                self._take_cores(self._host, machines)
                self._host.attempt(self.confiner.check)
            self.launcher_proof = LauncherProof(
                self._host.session if self._host else None, target, self.project, self.timeout_factor
            )
            self.watcher.watch("A launcher's probe", self.launcher_proof.supplied)
            self.native_host = self._open_native_host()
            if self.native_host:
                opened.callback(self.native_host.close)
            self.tools = {suite: self._suite_tools(suite) for suite in plan.suites}
            self.sanitizer = (
                Sanitizer(self.settings, self.host.session.machine.emulation, notify)
                if plan.lane.sanitized and self._host
                else None
            )
            self._host_digest = self._describe_host()
            self._project_compiler = self._compiler_digest()
            self.record = TargetRecord(
                triple=target.triple,
                host=self._host.record if self._host else None,
                tools=tuple(identity.record for identity in self.identities.values()),
                compiler=self._project_compiler,
                prepared=preparation_digest(plan, target),
                inputs={
                    suite.name: replace(self.inputs(suite, tools), case=selected_cases(plan, suite))
                    for suite, tools in self.tools.items()
                },
            )
            self.oracle_audit = None
            if self.store and self._host:
                self.oracle_audit = Audit(self.store, ("oracles", str(self.project.root), self._host_digest))
            self._opened = opened.pop_all()

    @property
    def host(self) -> ReconnectingHost:
        assert self._host, "this target is only built for"
        return self._host

    @property
    def emulated(self) -> bool:
        return bool(self.record.host and self.record.host.emulation)

    @property
    def down(self) -> HarnessError | None:
        return self._host.down if self._host else None

    def inputs(self, suite: BaseSuite, tools: SuiteTools) -> Inputs:
        """The record of what is tested, less the case."""
        key = (suite, tools.compiler, tools.oracle)
        if key not in self._inputs:
            identities = [self.identities[one] for one in (tools.compiler, tools.oracle) if one]
            self._inputs[key] = cell_inputs(
                self.plan, suite, self.target, identities, self._project_compiler, self._host_digest
            )
        return self._inputs[key]

    def toolchain(self, name: str, tool: Tool, output_name: str = "") -> Toolchain:
        """Made and probed on first use."""
        key = msgspec.json.encode((name, tool))
        if key not in self._toolchains:
            made = Toolchain(name, tool, self.project, self.target, self.build_machine, output_name)
            self.project.check_vars(tool.words, made.target, f"[{name}]")
            host = (self.native_host if tool.native else None) or self._host
            identity = host.attempt(partial(Identity, made)) if tool.run and host else Identity(made, None)
            if tool.pin and not identity.record.pinned:
                self.notify(f"The {name} is {identity.record.version!r}, not the pinned {tool.pin!r}.")
            watch_toolchain(self.watcher, made, identity.executables)
            if self.store and tool.build:
                self.tool_inputs[made] = tool_inputs(identity)
                self.build_caches[made] = BuildCache(
                    self.store,
                    made,
                    identity.record.digest,
                    self.watcher,
                    self.notify,
                    undeclared=why_tool_undeclared(made),
                    write_only=self.plan.options.live,
                    fresh_builds=self._fresh_builds,
                )
            self._toolchains[key], self.identities[made] = made, identity
        return self._toolchains[key]

    def engine(self, name: str) -> Toolchain | str:
        """One of `[engines]`, or why it cannot run on this target."""
        with self._lock:
            if name not in self._engines:
                try:
                    self._engines[name] = self.toolchain(
                        f"engines.{name}", self.project.settings.engines[name]
                    )
                except CrosslaneError as error:
                    if self.down:
                        raise
                    self._engines[name] = error.problem
                    self.notify(f"The engine '{name}' is left out: {error.problem}")
            return self._engines[name]

    def stale_hits(self) -> list[str]:
        """A problem for each cache that failed an audit after this run had relied on it."""
        audits = {f"builds of [{made.name}]": cache.audit for made, cache in self.build_caches.items()}
        if self.oracle_audit:
            audits["oracle results"] = self.oracle_audit
        return [
            f"{audit.unchecked_hits} cached {what} were used before an audit showed the cache to be stale.\n"
            "They have been dropped. Complete `inputs` and `uses`, and run again."
            for what, audit in audits.items()
            if audit.failed and audit.unchecked_hits
        ]

    def _suite_tools(self, suite: BaseSuite) -> SuiteTools:
        lane = self.plan.lane.name
        compiler_tool, oracle_tool = suite.tool("compiler", lane), suite.tool("oracle", lane)
        assert compiler_tool, "the plan has checked"
        kind = kind_of(suite)
        compiler, oracle = self.toolchain(kind.compiler_table, compiler_tool, kind.output_name), None
        policy = self.plan.recorded(suite)
        if oracle_tool and policy != "always":
            try:
                oracle = self.toolchain("oracle", oracle_tool)
            except CrosslaneError as error:
                if policy == "never" or self.down:
                    raise
                self.notify(error.problem)
        recorded = suite.needs_oracle and oracle is None
        if recorded:
            self.notify(
                f"On {self.target.triple}, '{suite.name}' is judged against recordings, not a live oracle."
            )
        suite_files = SuiteFiles(
            self.project.root, self.target, suite.uses, compiler.uses + (oracle.uses if oracle else ())
        )
        return SuiteTools(compiler, oracle, suite_files, recorded)

    def _describe_host(self) -> str:
        if not self._host:
            return ""
        session = self._host.session
        launcher = [file.digest for file in session.launcher.files] if session.launcher else []
        return digest_of([self._host.record, session.machine.env, launcher])

    def _compiler_digest(self) -> str:
        """Names the project's `[compiler]` as this machine has it, whatever the lane and the target."""
        native, tool = self.build_machine.target, self.project.tool("compiler")
        known = self._toolchains.get(msgspec.json.encode(("compiler", tool)))
        if known and self.target.triple == native.triple and not known.tool.run:
            return self.identities[known].record.digest
        try:
            base = tool and Toolchain("compiler", tool, self.project, native, self.build_machine)
            if not base:
                return ""
            identity = Identity(base, None)
            watch_toolchain(self.watcher, base, identity.executables)
            return identity.record.digest
        except CrosslaneError:  # a lane with a build of its own can run without it
            return ""

    def _open_host(self) -> ReconnectingHost | None:
        plan, target = self.plan, self.target
        if not any(kind_of(suite).needs_host(plan.options) for suite in plan.suites):
            return None
        if target.os == "macos" and not plan.lane.on_this_machine:
            return self._mac_host()
        root = self.project.root
        paths = (file.origin for job in plan.selected for file in (job.case.source, *job.case.files))
        shared = (file.origin for suite in plan.suites for file in suite.uses)
        staged = str(staging_folder())
        host = choose_host(
            target,
            local=plan.lane.os == "native",
            alias=self.box,
            project=root,
            writable=[
                staged,
                *source_folders(root, (path for path in chain(shared, paths) if not path.startswith(staged))),
            ],
            notify=self.notify,
            emulated=plan.lane.emulated or (plan.lane.os == "any" and target.only_launched),
            values=self.project.placeholders(target),
        )
        return ReconnectingHost(host, target, self.notify)

    def _take_cores(self, host: ReconnectingHost, machines: Machines) -> None:
        cores = max(1, host.session.machine.cpus)
        self.run_steps = machines.steps_of(host.machine_name, cores)
        # A local engine may be a virtual machine with fewer cores than this one.
        fewer = self.plan.options.all_cores and not host.session.shares_disk
        self.at_once = min(self.run_steps.limit, cores) if fewer else self.run_steps.limit
        self.round_trip = host.time_round_trip() if host.machine_name else 0.0

    def _watch_launcher(self, session: HostSession) -> None:
        if session.launcher:
            self.project.check_vars(chain(*self.target.launchers), self.target, "a launcher")
            self.watcher.watch("The launcher", session.launcher.files)

    def _open_native_host(self) -> ReconnectingHost | None:
        """Where `native` tools run, if the target's host is another machine."""
        if not self._host or self._host.session.shares_disk:
            return None
        oracles = [suite.tool("oracle", self.plan.lane.name) for suite in self.plan.suites]
        if not any(tool and tool.native for tool in (*oracles, *self.project.settings.engines.values())):
            return None
        native = self.build_machine.target
        return ReconnectingHost(LocalHost(native, self.notify), native, self.notify)

    def _mac_host(self) -> ReconnectingHost | None:
        """macOS is build-only, except on a Mac that can run the target, natively or through Rosetta."""
        if self.build_machine.target.os != "macos":
            return None
        try:
            return ReconnectingHost(LocalHost(self.target, self.notify), self.target, self.notify)
        except HarnessError:
            return None

    def on_close(self, callback: Callable[[], object]) -> None:
        self._opened.callback(callback)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """May be called from another thread, to end whatever is in flight."""
        self._opened.close()
