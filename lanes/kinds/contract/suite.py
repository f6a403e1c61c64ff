"""The suite kind `contract`: reads the annotations, and holds each generated call to its contract."""

import difflib
import json
import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from lanes.discover.case import Case, Suite
from lanes.core.errors import UsageError
from lanes.kinds.contract.arguments import Value
from lanes.kinds.contract.shapes import Shape, parse_signature
from lanes.judge.finding import Finding
from lanes.core.observation import Observation

_TAGGED = re.compile(r"^[^\w\n]*@(\w+)(.*)", re.MULTILINE)
_CONTRACT = re.compile(r"\s+([^\s:()]+)\s*:(.*?)(?:\*[/)]|-->)?\s*")
_FORM = (
    "Write @contract NAME: (int, string) -> bool. "
    "The types are int, 0..255, float, bool, string, null, [T], {T} and A | B; a result may add | throws."
)


class Contract(msgspec.Struct, frozen=True):
    function: str
    text: str
    parameters: tuple[Shape, ...]
    result: Shape
    body: str  # from its annotation to the next


class Call(msgspec.Struct, frozen=True):
    contract: Contract
    arguments: list[Value]
    number: int

    @property
    def function(self) -> str:
        return self.contract.function

    @property
    def written(self) -> str:
        return f"{self.function}({', '.join(json.dumps(value.plain()) for value in self.arguments)})"

    @property
    def label(self) -> str:
        return f"{self.written} #{self.number}"


def read_contracts(source: str, name: str) -> list[Contract]:
    tags = [
        tag for tag in _TAGGED.finditer(source) if difflib.get_close_matches(tag[1], ["contract"], 1, 0.8)
    ]
    if not tags:
        raise UsageError(f"{name} has no contract.", _FORM)
    contracts = []
    for tag, end in zip(tags, [*(tag.start() for tag in tags[1:]), len(source)], strict=True):
        try:
            if tag[1] != "contract" or not (match := _CONTRACT.fullmatch(tag[2])):
                raise ValueError("it is not in the form of one")
            contracts.append(
                Contract(match[1], match[2].strip(), *parse_signature(match[2]), source[tag.end() : end])
            )
        except ValueError as error:
            line = source.count("\n", 0, tag.start()) + 1
            raise UsageError(f"{name}:{line}: cannot read the contract: {error}.", _FORM) from None
    return contracts


def call_numbers(program: bytes) -> set[int]:
    """Of the calls whose labels stand in a program."""
    return set(map(int, re.findall(rb"\) #(\d{1,9})", program)))


class ContractSuite(Suite):
    def own_cases(self, worth_reading: Callable[[str], bool]) -> None:
        if not self.settings.generator:
            where = self.project.where(f"suites.{self.name}")
            raise UsageError(f"{where} has no template.", 'Add generator = { template = "FILE" }.')

    def check(self, case: Case, binary: Observation) -> Finding | None:
        """Each call printed a result of its type, and the same one each time that it was made."""
        # A reducer may have deleted calls. Only those that are still in the program must answer.
        numbers = call_numbers(Path(case.source.origin).read_bytes())
        calls: list[Call] = [call for call in case.detail if call.number in numbers] or case.detail
        lines = (line.decode(errors="replace") for line in binary.stdout.read().splitlines())
        parts = (re.split(r"(\) #\d+) -> ", line, maxsplit=1) for line in lines)
        printed = {"".join(part[:2]): part[2] for part in parts if part[1:]}
        earlier: dict[str, str] = {}
        for call in calls:
            if (result := printed.get(call.label)) is None:
                return _broken(call, "no result", f"{call.label} printed no result")
            if not _allowed(call.contract.result, result):
                reason = f"{call.written} gave {result[:200]}, against its contract {call.contract.text}"
                return _broken(call, "return type", reason)
            if (first := earlier.setdefault(call.written, result)) != result:
                reason = f"{call.written} gave {first[:200]}, then {result[:200]}: the state is not clean"
                return _broken(call, "state", reason)
        return None


def _allowed(shape: Shape, result: str) -> bool:
    if result.partition(" ")[0] == "throws":
        return shape.throws
    try:
        return shape.holds(json.loads(result))
    except (ValueError, RecursionError):
        return False


def _broken(call: Call, fault: str, reason: str) -> Finding:
    return Finding("diverged", reason, f"contract of {call.function}: {fault}", (reason,))
