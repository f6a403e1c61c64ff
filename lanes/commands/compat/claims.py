"""Turns a profile into the cells that must pass for it to be true."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from lanes.config.schema import SuiteSettings
from lanes.core import globs
from lanes.core.errors import UsageError
from lanes.discover.case import Case, Job
from lanes.discover.suites import read_case
from lanes.kinds.compat.probes import Census, Probes
from lanes.kinds.compat.profile import FENCED, CompatSettings, Profile, Row
from lanes.session.plan import Plan

_SCENARIO = re.compile(rb"^[^\w\n]*@scenario:[ \t]*(\S+)", re.MULTILINE)


class Claims:
    """`plan` has every case of the lane, among which the rows name their evidence."""

    def __init__(self, plan: Plan, settings: CompatSettings, profile: Profile) -> None:
        self._plan = plan
        self._settings = settings
        table = SuiteSettings(uses=settings.uses, recorded="never")
        self._suite = Probes("compat", table, plan.project)
        compiler = self._suite.tool("compiler", plan.lane.name)
        if not (compiler and self._suite.tool("oracle", plan.lane.name)):
            raise UsageError(f"{plan.project.file} lacks [compiler] or [oracle].", "A profile needs both.")
        self._modes = tuple(mode for mode in compiler.mode_names if mode in (plan.options.modes or [mode]))
        if not self._modes:
            raise UsageError("--mode names no mode of [compiler].", "The probes are built with that table.")
        self._scenarios = self._find_scenarios()
        self._jobs: dict[tuple[str, str], Job] = {}
        self.gaps: list[str] = []  # what is wrong before anything has run
        self.meanings: dict[tuple[str, str], list[str]] = {}  # by suite and case: what its failure means
        census = replace(
            self._read(settings.census), suite=Census("compat", table, plan.project), detail=profile
        )
        self._claim(Job(census, self._modes[:1]), "")
        for member, row in profile.members.items():
            for job, meaning in (*self._evidence(member, row), *self._probes(member, row)):
                self._claim(job, meaning)

    def plan(self) -> Plan:
        jobs = tuple(self._jobs.values())
        suites = tuple(dict.fromkeys(job.case.suite for job in jobs))
        # As it names its suites, the run counts as filtered: it cannot stand for its lane.
        options = replace(self._plan.options, suites=tuple(dict.fromkeys(suite.name for suite in suites)))
        return replace(self._plan, options=options, suites=suites, selected=jobs)

    def _claim(self, job: Job, meaning: str) -> None:
        key = (job.case.suite.name, job.case.id)
        self._jobs[key] = job
        self.meanings.setdefault(key, []).append(meaning)

    def _find_scenarios(self) -> dict[str, list[Job]]:
        found: dict[str, list[Job]] = {}
        for job in self._plan.selected:
            if job.case.suite.settings.generator:
                for name in _SCENARIO.findall(Path(job.case.source.origin).read_bytes()):
                    found.setdefault(f"{job.case.suite.name}:{name.decode(errors='replace')}", []).append(job)
        return found

    def _evidence(self, member: str, row: Row) -> Iterator[tuple[Job, str]]:
        if row.status == "static" and not (row.cases or row.scenarios):
            self.gaps.append(f"{member} is static, but names no case or scenario")
        named = {
            **{
                f"the case {glob}": [job for job in self._plan.selected if globs.matches(glob, job.case.id)]
                for glob in row.cases
            },
            **{f"the scenario {name}": self._scenarios.get(name, []) for name in row.scenarios},
        }
        for name, jobs in named.items():
            if not jobs:
                self.gaps.append(
                    f"{member} names {name}, which the {self._plan.lane.name} lane does not have"
                )
            yield from ((job, f"the evidence for {member} did not pass") for job in jobs)

    def _probes(self, member: str, row: Row) -> Iterator[tuple[Job, str]]:
        if row.status not in FENCED:
            return
        if not row.probe:
            self.gaps.append(f"{member} is {row.status}, but names no probe")
            return
        case, dynamic = self._read(row.probe), self._settings.dynamic
        builds = {"static": (), "dynamic": dynamic} if dynamic else {"static": ()}
        for build, flags in builds.items():
            works = build == "dynamic" and row.status == "dynamic-only"
            probe = replace(
                case,
                id=f"{case.id}#{member}-{build}",
                directives=replace(case.directives, compiler=case.directives.compiler + flags),
                detail=None if works else row.refusal,
            )
            must = "pass" if works else "refuse"
            yield (
                Job(probe, self._modes),
                f"{member} is {row.status}, so the {build} build must {must} its probe",
            )

    def _read(self, name: str) -> Case:
        return read_case(self._suite, str(self._plan.project.root / name))
