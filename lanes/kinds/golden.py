"""The kind `golden`: stdout equals the file beside the case, byte for byte."""

import codecs
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from lanes.config.paths import relative_path
from lanes.core.files import File
from lanes.core.observation import SUCCESS, Observation, Output
from lanes.discover.case import Case
from lanes.judge.finding import Finding, compare
from lanes.judge.normalize import normalize
from lanes.kinds.assertion import Assertion
from lanes.kinds.sidecar import file_beside, path_beside

UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class WithExpectedFile(Assertion):
    """Each case has a file beside it, which is one of its `files`, so that the corpus digest covers it."""

    ending: ClassVar[str]

    def variants(self, case: Case) -> Iterable[Case]:
        if case.id.lower().endswith(self.ending):
            return
        for one in super().variants(case):
            expected = file_beside(one, self.ending)
            yield replace(one, files=(*one.files, expected)) if expected else one

    def expected(self, case: Case) -> File | None:
        path = relative_path(self.project, path_beside(case, self.ending))
        found = (file for file in case.files if file.path.lower() == path.lower())
        return min(found, key=lambda file: file.path != path, default=None)


class Golden(WithExpectedFile):
    ending = "-expected.txt"

    def golden(self, case: Case) -> str:
        file = file_beside(case, self.ending)
        return file.origin if file else path_beside(case, self.ending)

    def check(self, case: Case, binary: Observation) -> Finding | None:
        if (file := self.expected(case)) is None:
            name = Path(self.golden(case)).name
            reason = f"there is no {name} beside it; if its output is right, the task `bless` writes one"
            log = binary.stdout.read(0, 2000).decode(errors="replace")
            return Finding("diverged", reason, "stdout", ("no golden", binary.stdout), log=log)
        saved = Observation(Output(Path(file.origin).read_bytes()), Output(), SUCCESS)
        expected = normalize(saved, self.rules).stdout
        if (finding := compare("stdout", expected, binary.stdout)) is None:
            return None
        cause = _cause(expected.read(), binary.stdout.read())
        return replace(finding, reason=f"{finding.reason}, from {file.path}{cause}")


def _cause(golden: bytes, output: bytes) -> str:
    """What an editor or Git did to the file. It may be the program's doing, so it is never forgiven."""
    causes = []
    if golden.startswith(UTF16) and not output.startswith(UTF16):
        causes.append("is saved as UTF-16")
    if golden.startswith(codecs.BOM_UTF8) and not output.startswith(codecs.BOM_UTF8):
        causes.append("starts with a byte-order mark")
    if b"\r\n" in golden and b"\r\n" not in output:
        causes.append("has CRLF line ends")
    if golden != output and golden.rstrip(b"\r\n") == output.rstrip(b"\r\n") and not causes:
        causes.append("ends with other line breaks")
    if not causes:
        return ""
    return (
        f", which {' and '.join(causes)}, unlike the output. If an editor or Git did that, "
        "save it as it was, or write it again with the task `bless`"
    )
