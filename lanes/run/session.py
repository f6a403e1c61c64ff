"""All that stays open while one target runs: its host, and each suite's compiler and oracle."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import msgspec

from lanes.build.implementation import Implementation
from lanes.build.workshop import Workshop
from lanes.config.project import ROLES
from lanes.config.schema import Tool
from lanes.discover.case import Suite
from lanes.hosts.base import Notify
from lanes.hosts.choose import choose_host
from lanes.packs import check_pack
from lanes.plan import Plan
from lanes.report.model import HostRecord, TargetRecord, ToolRecord
from lanes.run.identity import identify
from lanes.run.sanitizer import Sanitizer, why_no_leak_detection
from lanes.ship.cargo import Shelf, source_folders
from lanes.ship.site import Site
from lanes.targets import Target, native_target


class Sides(msgspec.Struct, frozen=True):
    """A suite's two implementations, and the files that its cases share."""

    compiler: Implementation
    oracle: Implementation | None
    shelf: Shelf


class Session:
    """Opens the host and probes every tool, so that what is missing is said once, before any case."""

    def __init__(self, plan: Plan, target: Target, notify: Notify, extra_folders: Iterable[str] = ()) -> None:
        """`extra_folders` are where sources will come from that the plan does not have yet."""
        self.plan = plan
        self.project = plan.project
        self.target = target
        self.notify = notify
        self.settings = plan.project.lane(plan.lane.name)
        self.tools: dict[Implementation, ToolRecord] = {}
        self._implementations: dict[bytes, Implementation] = {}
        with ExitStack() as opened:
            self.repeats = ThreadPoolExecutor(max(2, plan.options.jobs))
            opened.callback(self.repeats.shutdown, wait=False)
            self.workshop = Workshop(native_target(plan.project.targets), notify)
            opened.callback(self.workshop.close)
            self.sides = {suite: self._sides(suite) for suite in plan.suites}
            self.site = self._open_site(extra_folders)
            opened.callback(self.site.close)
            for implementation in self._implementations.values():
                self.probe(implementation)
            self.sanitizer = self._sanitizer() if plan.lane.sanitized else None
            self._opened = opened.pop_all()

    def implementation(self, name: str, tool: Tool) -> Implementation:
        key = msgspec.json.encode((name, tool))
        if key not in self._implementations:
            self._implementations[key] = Implementation(name, tool, self.project, self.target, self.workshop)
            if tool.build:
                self._implementations[key].executable  # noqa: B018 - fails now if it is missing
        return self._implementations[key]

    def probe(self, implementation: Implementation) -> None:
        self.tools[implementation] = self.site.attempt(partial(identify, implementation))

    def _sides(self, suite: Suite) -> Sides:
        lane = self.plan.lane.name
        compiler_tool, oracle_tool = (self.project.tool(role, lane, suite.name) for role in ROLES)
        assert compiler_tool, "the plan has checked"
        compiler = self.implementation("compiler", compiler_tool)
        oracle = self.implementation("oracle", oracle_tool) if oracle_tool and suite.needs_oracle else None
        files = dict.fromkeys((*suite.uses, *compiler.uses, *(oracle.uses if oracle else ())))
        return Sides(compiler, oracle, Shelf(self.project.root, self.target, tuple(files)))

    def _open_site(self, extra_folders: Iterable[str]) -> Site:
        plan = self.plan
        shared = (file.origin for sides in self.sides.values() for file in sides.shelf.files)
        own = (file.origin for job in plan.selected for file in (job.case.source, *job.case.files))
        host = choose_host(
            self.target,
            local=plan.lane.os == "native",
            alias=plan.options.host,
            project=self.project.root,
            writable=[*source_folders(self.project.root, (*shared, *own)), *extra_folders],
            notify=self.notify,
        )
        return Site(host, self.target, self.notify)

    def _sanitizer(self) -> Sanitizer:
        obstacle = why_no_leak_detection(self.site.link.machine.emulation)
        if obstacle:
            self.notify(f"Leaks are not detected: {obstacle}.")
        return Sanitizer(self.settings, detect_leaks=not obstacle)

    @property
    def record(self) -> TargetRecord:
        return TargetRecord(self.target.triple, host_record(self.site), tuple(self.tools.values()))

    def close(self) -> None:
        """May be called from another thread, to end whatever is in flight."""
        self._opened.close()


def host_record(site: Site) -> HostRecord:
    identity, machine = site.host.identity, site.link.machine
    return HostRecord(
        kind=identity.kind,
        name=identity.name,
        image_id=identity.image_id,
        os=machine.os,
        arch=machine.arch,
        libc=machine.libc,
        distribution=machine.distribution,
        emulation=machine.emulation or identity.emulation,
        stand_in=identity.stand_in,
        lab=identity.lab,
    )


def check_packs(plan: Plan) -> None:
    """Refuses a pack that some target lacks, before the first target has run."""
    project, native = plan.project, native_target(plan.project.targets)
    for suite in plan.suites:
        for role in ROLES if suite.needs_oracle else ROLES[:1]:
            tool = project.tool(role, plan.lane.name, suite.name) or Tool()
            for target in plan.targets:
                for machine in [native] * bool(tool.build) + [target] * bool(tool.run):
                    for name in tool.packs:
                        check_pack(name, machine=machine, target=target, project=project.root)
