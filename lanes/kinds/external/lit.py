"""Tells lit's expected failures from its passes, which its JUnit file writes alike. Its JSON has both."""

import os
import posixpath
import shlex
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from lanes.core.disk import read_file
from lanes.core.errors import HarnessError
from lanes.kinds.external.junit import Reported

_PROGRAMS = ("lit", "lit.py", "llvm-lit", "llvm-lit.py")
_REMEDY = "Let the variable LIT_OPTS reach lit 9 or later, and leave out --use-unique-output-file-name."


class _Test(msgspec.Struct):
    name: str
    code: str


class _Results(msgspec.Struct):
    tests: list[_Test]


def variables(environment: Mapping[str, str], path: str) -> dict[str, str]:
    """Makes any lit write its JSON to `path`, also one that a script or a build system starts."""
    return {"LIT_OPTS": f"{environment.get('LIT_OPTS', '')} {shlex.quote(f'--output={path}')}".lstrip()}


def with_lit_codes(tests: list[Reported], path: str, command: Sequence[str]) -> list[Reported]:
    if not os.path.exists(path):
        if os.path.basename(command[0]) in _PROGRAMS:
            raise HarnessError("lit did not say which of its tests are expected failures.", _REMEDY)
        return tests
    try:
        results = msgspec.json.decode(read_file(path), type=_Results).tests
    except msgspec.DecodeError as error:
        raise HarnessError(f"Cannot read lit's JSON results: {error}.", _REMEDY) from None
    codes: dict[str, set[str]] = {}
    for result in results:  # the folders a.b and a_b have one name in JUnit
        codes.setdefault(_junit_name(result.name), set()).add(result.code)
    return [_with_code(test, codes.get(test.name, set())) for test in tests]


def _junit_name(full_name: str) -> str:
    """`SUITE :: FOLDER/FILE`, as lit's XunitReport spells it."""
    suite, _, path = full_name.partition(" :: ")
    suite, (folder, name) = suite.replace(".", "-"), posixpath.split(path)
    return f"{suite}.{folder.replace('.', '_') or suite}.{name}"


def _with_code(test: Reported, codes: set[str]) -> Reported:
    if test.status == "passed" and "XFAIL" in codes:
        return replace(test, status="xfailed", message="XFAIL in lit")
    if test.status == "passed" and "FLAKYPASS" in codes:
        return replace(test, message="it passed on a retry")
    if test.status == "failed" and (unusual := codes & {"XPASS", "UNRESOLVED", "TIMEOUT"}):
        return replace(test, message=f"{min(unusual)} in lit")
    return test
