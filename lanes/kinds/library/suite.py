"""A `[libraries.NAME]` table, as a suite of one case."""

import re
from collections.abc import Callable, Iterable

from lanes.case.context import CaseContext
from lanes.case.outcome import Outcome
from lanes.config import placeholders
from lanes.config.options import Options
from lanes.config.paths import relative_path
from lanes.config.project import Project, Role
from lanes.config.schema import SuiteSettings, Tool, listed
from lanes.core.documents import convert
from lanes.core.errors import UsageError, suggest
from lanes.core.files import File, describe
from lanes.discover.case import Case
from lanes.kinds.base import Suite
from lanes.kinds.library.steps import LibrarySteps, linker
from lanes.kinds.library.symbols import ARCHIVE, find_nm
from lanes.kinds.library.table import Library
from lanes.target.open_target import OpenTarget

_DEFAULT = "default"
_REGEX = re.compile(r"\.[*+]|[\\|()+]|^\^|\$$")


class LibrarySuite(Suite):
    needs_oracle = False
    output_name = ARCHIVE

    def __init__(self, name: str, project: Project) -> None:
        key = f"libraries.{name}"
        self.library = library = convert(project.settings.libraries[name], Library, project.file, key)
        super().__init__(key, SuiteSettings(uses=library.uses, timeout=library.timeout), project)
        self._case_id = name
        self._tool = Tool(
            build=library.build,
            version=library.version,
            env=library.env,
            refusal=library.refusal,
            crash=library.crash,
            packs=library.packs,
            inputs=library.inputs,
            hide_env=library.hide_env,
            keep_env=library.keep_env,
        )
        self._check_commands()
        self._check_patterns()
        self._probe = self._file(library.probe, "probe")
        expected = {_DEFAULT: library.expected} if isinstance(library.expected, str) else library.expected
        for triple in expected.keys() - {_DEFAULT, *project.targets}:
            problem = f"{self._where('expected')} names the unknown target '{triple}'."
            raise UsageError(problem, suggest(triple, [_DEFAULT, *project.targets]))
        self._expected = {triple: self._file(path, "expected") for triple, path in expected.items()}

    @property
    def compiler_table(self) -> str:
        return self.name

    def needs_host(self, options: Options) -> bool:
        return options.execute

    def preflight(self, open_target: OpenTarget) -> None:
        find_nm()
        linker(open_target, self.library)
        if open_target.record.host:
            self.expected(open_target.target.triple)

    def execute(self, context: CaseContext, case: Case, mode: str) -> Outcome:
        return LibrarySteps(context, self.library).run(self.expected)

    def tool(self, role: Role, lane: str) -> Tool | None:
        return self._tool if role == "compiler" else None

    def own_cases(self, worth_reading: Callable[[str], bool]) -> Iterable[Case]:
        return [Case(self._case_id, self, self._probe, files=tuple(dict.fromkeys(self._expected.values())))]

    def expected(self, triple: str) -> File:
        if file := self._expected.get(triple) or self._expected.get(_DEFAULT):
            return file
        raise UsageError(
            f"{self._where('expected')} has no file for {triple}.", f"Add one, or the key `{_DEFAULT}`."
        )

    def _where(self, key: str) -> str:
        return self.project.where(f"{self.name}.{key}")

    def _check_commands(self) -> None:
        library = self.library
        if not library.build:
            raise UsageError(f"{self._where('build')} is empty.", "Give the command that makes the archive.")
        valid = {"target", "zig", "python", "output", "tmp", *(f"pack:{name}" for name in library.packs)}
        placeholders.check(library.build, valid | {"depfile"}, self._where("build"))
        placeholders.check(library.env.values(), valid, self._where("env"))
        placeholders.check(library.link, {"target"}, self._where("link"))
        self.project.check_tool(self._tool, self.name)

    def _check_patterns(self) -> None:
        for pattern in filter(_REGEX.search, listed(self.library.forbid)):
            # Read as a glob it would match nothing, and the audit would pass.
            raise UsageError(
                f"{self._where('forbid')} has '{pattern}', which looks like a regular expression.",
                "Write one name or glob for each entry, such as 'pthread_*'.",
            )

    def _file(self, name: str, key: str) -> File:
        path = self.project.root / name
        if not path.is_file():
            raise UsageError(
                f"{self._where(key)} names '{name}', which is not a file.",
                "Correct the path, and its letter case.",
            )
        return describe(path, relative_path(self.project, str(path)))
