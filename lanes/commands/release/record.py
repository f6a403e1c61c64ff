"""Writes a qualification's record, and checks it later with nothing but its folder."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import msgspec
from msgspec.structs import replace

from lanes.commands.release.decision import Decision
from lanes.commands.release.model import FORMAT, Artifact, Qualification
from lanes.commands.release.older_records import decision_of, older_rules, upgraded
from lanes.commands.release.presentation import (
    policy_line,
    reasons_of,
    requirement_lines,
    scope_lines,
    waiver_lines,
)
from lanes.commands.release.requirements import describe_artifacts
from lanes.commands.release.signing import (
    BadSignatureError,
    is_record_signature,
    key_of,
    read_allowed_signers,
    sign,
    signer_of,
)
from lanes.core.disk import read_file
from lanes.core.errors import Status, UsageError
from lanes.core.files import describe
from lanes.core.formats import check_version
from lanes.core.saved_text import decode, unconverted
from lanes.core.terminal_text import one_line, say
from lanes.report.folder import FILE_NAME as REPORT
from lanes.report.folder import read_report
from lanes.report.manifest import Manifest
from lanes.report.merging import folder_of, joined, stored_streams
from lanes.report.model import Report
from lanes.report.ownership import REPORT_FILES, not_ours, remove_old_run, subfolder, write_own, writing_to
from lanes.report.signed_release import CHECKSUM, RECORD, SIGNATURE, set_aside_signed_release

_PAGES = ("index.html", "junit.xml", "summary.md")
_DAMAGED = "NOT VERIFIED: the folder is not as it was written."
_WITHOUT_A_SIGNER = (
    "This check finds damage and edits, and that the answer follows from the "
    "reports.\nIt cannot show who made them or that they tell the truth: whoever can rewrite the folder can "
    "forge all of it.\nTo rule that out, compare the record's SHA-256 with a copy that you trust."
)


def forget_record(folder: Path, *, signing: bool = False) -> None:
    """Removes an older qualification, all but the reports of its lanes."""
    signature = folder / SIGNATURE
    with writing_to(folder):
        set_aside_signed_release(folder)
        if signature.is_file() and not signature.is_symlink() and is_record_signature(read_file(signature)):
            Manifest(folder).clear(SIGNATURE)  # the user may have signed the old record with ssh-keygen
    remove_old_run(folder, (RECORD, CHECKSUM, *REPORT_FILES))
    subfolder(folder, "runs")
    if signing and os.path.lexists(signature):
        raise not_ours(signature)


def write_record(folder: Path, record: Qualification, merged: Report) -> tuple[str, bytes]:
    """Puts the hashes of the folder's files into the record. Returns its own SHA-256, and its bytes."""
    extras = [name for name in (*_PAGES, *stored_streams(merged)) if (folder / name).is_file()]
    files = {name: describe(folder / name, "").digest for name in (REPORT, *record.reports, *extras)}
    data = msgspec.json.format(msgspec.json.encode(replace(record, files=files)), indent=1)
    digest = hashlib.sha256(data + b"\n").hexdigest()
    write_own(folder / CHECKSUM, f"{digest}  {RECORD}\n".encode())
    write_own(folder / RECORD, data + b"\n")
    return digest, data + b"\n"


def sign_record(folder: Path, record: bytes, key: Path) -> Path:
    """The record has the hash of every other file, so its signature covers them all."""
    write_own(folder / SIGNATURE, sign(record, key))
    return folder / SIGNATURE


def verify(path: Path, artifacts: Sequence[Path] = (), allowed_signers: Path | None = None) -> Status:
    """What `inv verify` does."""
    folder, files = folder_of(path), describe_artifacts(artifacts)
    signers = read_allowed_signers(allowed_signers) if allowed_signers else None
    try:
        data = read_file(folder / RECORD)
    except OSError as error:
        raise UsageError(
            f"{folder / RECORD}: {error.strerror}.", "Name the folder that `qualify` wrote."
        ) from None
    stored = _decode(data, folder)
    damage = list(_damage(folder, stored))
    if damage or isinstance(stored, str):
        return _conclude(_DAMAGED, damage)
    try:
        merged, *reports = (read_report(folder / name) for name in (REPORT, *stored.reports))
    except UsageError as error:
        return _conclude(_DAMAGED, [error.problem])
    record = upgraded(stored, reports)
    decision = decision_of(record, reports)
    edits = list(_contradictions(record, decision, is_merge=merged == joined(reports)))
    # Reasons are not compared with those of the record: their wording may change.
    objections = [fault.text for fault in decision.faults] + list(record.reasons)
    if record.qualified and objections:
        return _conclude("NOT VERIFIED: the record says yes, but its reports say no.", edits + objections)
    if edits:
        return _conclude(_DAMAGED, edits)
    try:
        origin = _origin(folder, data, signers)
    except BadSignatureError as error:
        problem = "the signature does not fit" if signers is None else "no allowed signer has signed"
        return _conclude(f"NOT VERIFIED: {problem} this record.", [error.problem])
    for line in _contents(record, decision):
        say(one_line(line))
    say(f"Record: SHA-256 {hashlib.sha256(data).hexdigest()}\n{origin}")
    if not record.qualified:
        return _conclude("NOT QUALIFIED: the record is intact, and it says no.", reasons_of(record))
    if wrong := list(_unrecorded(files, record.demand.artifacts)):
        return _conclude("NOT VERIFIED: the record is intact, but it is not about that file.", wrong)
    return _conclude(f"VERIFIED: qualified on {record.made}.", ())


def _contents(record: Qualification, decision: Decision) -> Iterator[str]:
    """All that the answer rests on: the hosts, the waivers, what was allowed, and what was qualified."""
    yield from waiver_lines(record)  # first, since there may be thousands
    yield from requirement_lines(record, decision)
    yield from scope_lines(record, decision)
    yield policy_line(record)
    yield from older_rules(record)
    for artifact in record.demand.artifacts:
        yield f"Artifact: {artifact.name}, SHA-256 {artifact.sha256}"
    if (compiler := record.demand.compiler) and not record.builders:
        yield " ".join(["Compiler:", compiler.digest, *compiler.version.splitlines()[:1]])


def _unrecorded(files: Sequence[Artifact], recorded: Sequence[Artifact]) -> Iterator[str]:
    """Only the hash counts. To be a pack of the compiler is not enough: so may be the one that built it."""
    known = {artifact.sha256 for artifact in recorded}
    names = ", ".join(f"{artifact.name} (SHA-256 {artifact.sha256[:12]})" for artifact in recorded)
    has = f"The record has {names}." if recorded else "The record has none: `qualify --artifact` records one."
    for file in files:
        if file.sha256 not in known:
            yield f"{file.name} (SHA-256 {file.sha256[:12]}) is not a recorded artifact. {has}"


def _origin(folder: Path, record: bytes, signers: str | None) -> str:
    """What is known of who made the record. With `signers`, one of them must have signed it."""
    file = folder / SIGNATURE
    if not os.path.lexists(file):
        if signers is None:
            return f"The record is not signed. {_WITHOUT_A_SIGNER}"
        raise BadSignatureError(f"The record is not signed: {SIGNATURE} is missing.")
    if not file.is_file():
        raise BadSignatureError(f"{SIGNATURE} is not a file.")
    if signers is not None:
        return signer_of(record, read_file(file), signers)
    unchecked = "Whose key that is was not checked: that takes --allowed-signers."
    return f"{key_of(record, read_file(file))}\n{unchecked} {_WITHOUT_A_SIGNER}"


def _conclude(answer: str, reasons: Sequence[str]) -> Status:
    for reason in reasons:
        say(f"- {one_line(reason)}")
    say(answer)
    return Status.FINE if answer.startswith("VERIFIED") else Status.FAILED


def _decode(data: bytes, folder: Path) -> Qualification | str:
    try:
        check_version(folder / RECORD, data, "format", FORMAT)
        return msgspec.json.decode(data, type=Qualification)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        return str(error)


def _checksum(folder: Path) -> str:
    file = folder / CHECKSUM
    return decode(file.read_bytes(), errors="replace")[:64] if file.is_file() else ""


def _damage(folder: Path, record: Qualification | str) -> Iterator[str]:
    """The files that are not as they were hashed. A `record` that is text says why it could not be read."""
    yield from _changed(folder, RECORD, _checksum(folder))
    if isinstance(record, str):
        yield f"{RECORD} is not a record: {record}."
        return
    for name, digest in record.files.items():
        yield from _changed(folder, name, digest)
    for name in (REPORT, *record.reports):
        if name not in record.files:
            yield f"The record has no hash of {name}."


def _changed(folder: Path, name: str, digest: str) -> Iterator[str]:
    parts, file = PurePosixPath(name).parts, folder / name
    if not digest:
        yield f"{CHECKSUM if name == RECORD else f'The hash of {name}'} is missing."
    elif name.startswith("/") or ".." in parts or "\0" in name:
        yield f"The record names {name}, which is outside its folder."
    elif not file.is_file():
        yield f"{name} is missing."
    elif describe(file, "").digest != digest:
        undone = unconverted(file.read_bytes())
        converted = hashlib.sha256(undone).hexdigest() == digest
        yield f"{name} was changed{': it was saved with CRLF line ends or a BOM' if converted else ''}."


def _contradictions(record: Qualification, decision: Decision, *, is_merge: bool) -> Iterator[str]:
    """Catches an edit whose hashes were brought up to date."""
    if not is_merge:
        yield f"{REPORT} is not the merge of the recorded reports."
    if (decision.ran, decision.waivers, decision.builders) != (record.ran, record.waivers, record.builders):
        yield "The record's hosts, tools, skips or expected failures are not those of its reports."
