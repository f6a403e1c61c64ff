"""Reads lit's JSON, which tells apart the passes, retries and expected failures that its XML writes alike."""

import os
import posixpath
import shlex
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from lanes.core.disk import read_file
from lanes.core.errors import HarnessError
from lanes.kinds.external.reported import Reported

_PROGRAMS = ("lit", "lit.py", "llvm-lit", "llvm-lit.py")
_REMEDY = "Let the variable LIT_OPTS reach lit 9 or later, and leave out --use-unique-output-file-name."
_PLAIN_CODES = ("PASS", "FAIL", "UNSUPPORTED", "EXCLUDED", "SKIPPED")
_RETRY_CODES = ("FLAKYPASS", "FIXED")
_UNUSUAL_FAILURES = ("XPASS", "UNRESOLVED", "TIMEOUT")


class LitResult(msgspec.Struct, frozen=True):
    name: str
    code: str
    output: str | None = None


class _Results(msgspec.Struct):
    tests: list[LitResult]


def variables(environment: Mapping[str, str], path: str) -> dict[str, str]:
    """Makes any lit write its JSON to `path`, also one that a script or a build system starts."""
    return {"LIT_OPTS": f"{environment.get('LIT_OPTS', '')} {shlex.quote(f'--output={path}')}".lstrip()}


def read_lit_results(path: str, command: Sequence[str]) -> list[LitResult]:
    """Empty if the harness is not lit."""
    if not os.path.exists(path):
        if os.path.basename(command[0]) in _PROGRAMS:
            raise HarnessError("lit did not say which of its tests are expected failures.", _REMEDY)
        return []
    try:
        return msgspec.json.decode(read_file(path), type=_Results).tests
    except msgspec.DecodeError as error:
        raise HarnessError(f"Cannot read lit's JSON results: {error}.", _REMEDY) from None


def with_lit_codes(tests: Sequence[Reported], results: Sequence[LitResult]) -> list[Reported]:
    outputs: dict[str, dict[str, str]] = {}
    for result in results:  # the folders a.b and a_b have one name in JUnit
        outputs.setdefault(_junit_name(result.name), {})[result.code] = result.output or ""
    return [_with_code(test, outputs.get(test.name, {})) for test in tests]


def _junit_name(full_name: str) -> str:
    """`SUITE :: FOLDER/FILE`, as lit's XunitReport spells it."""
    suite, _, path = full_name.partition(" :: ")
    suite, (folder, name) = suite.replace(".", "-"), posixpath.split(path)
    return f"{suite}.{folder.replace('.', '_') or suite}.{name}"


def _with_code(test: Reported, outputs: Mapping[str, str]) -> Reported:
    """`outputs` are by lit's code."""
    codes = outputs.keys() - _PLAIN_CODES
    if test.status == "failed" and (unusual := codes.intersection(_UNUSUAL_FAILURES)):
        return replace(test, message=f"{min(unusual)} in lit")
    if test.status != "passed":
        return test
    if unknown := codes - {"XFAIL", *_RETRY_CODES, *_UNUSUAL_FAILURES}:
        return replace(test, status="unknown", message=f"it has the unknown status '{min(unknown)}' in lit")
    if retried := codes.intersection(_RETRY_CODES):
        return replace(test, status="flaky", message=f"{min(retried)} in lit")
    if "XFAIL" in codes:
        return replace(test, status="xfailed", message="XFAIL in lit", output=outputs["XFAIL"])
    return test
