"""Writes a qualification's record, and checks it later with nothing but its folder."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import msgspec
from msgspec.structs import replace

from lanes.commands.release.decision import Decision
from lanes.commands.release.model import FORMAT, Qualification
from lanes.commands.release.provenance import artifact_faults
from lanes.commands.release.requirements import describe_artifacts
from lanes.commands.release.signing import (
    BadSignatureError,
    is_record_signature,
    read_allowed_signers,
    sign,
    signer_of,
)
from lanes.core.disk import read_file, replace_file
from lanes.core.errors import Status, UsageError
from lanes.core.files import describe
from lanes.core.formats import check_version
from lanes.core.terminal_text import one_line, say
from lanes.report.folder import FILE_NAME as REPORT
from lanes.report.folder import read_report
from lanes.report.merging import folder_of, joined, stored_streams
from lanes.report.model import Report
from lanes.report.ownership import REPORT_FILES, not_ours, remove_old_run, subfolder, write_own, writing_to

RECORD = "qualification.json"
CHECKSUM = "qualification.sha256"
SIGNATURE = f"{RECORD}.sig"
_PAGES = ("index.html", "junit.xml", "summary.md")
_UNSIGNED = (
    "This check finds damage and edits, and that the answer follows from the "
    "reports.\nIt cannot show who made them or that they tell the truth: whoever can rewrite the folder can "
    "forge all of it.\nTo rule that out, compare the record's SHA-256 with a copy that you trust."
)


def forget_record(folder: Path, *, signing: bool = False) -> None:
    """Removes an older qualification, all but the reports of its lanes."""
    signature = folder / SIGNATURE
    with writing_to(folder):
        if signature.is_file() and not signature.is_symlink() and is_record_signature(read_file(signature)):
            signature.unlink()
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
    replace_file(folder / SIGNATURE, [sign(record, key)])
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
    record = _decode(data, folder)
    damage = [f"{RECORD} is not a record: {record}."] if isinstance(record, str) else []
    damage += _changed(folder, RECORD, _checksum(folder))
    if not isinstance(record, str):
        damage += [text for name, digest in record.files.items() for text in _changed(folder, name, digest)]
        damage = damage or list(_contradictions(folder, record))
    if damage or isinstance(record, str):
        return _conclude("NOT VERIFIED: the folder is not as it was written.", damage)
    try:
        origin = _origin(folder, data, signers)
    except BadSignatureError as error:
        return _conclude("NOT VERIFIED: no allowed signer has signed this record.", [error.problem])
    if not record.qualified:
        return _conclude("NOT QUALIFIED: the record is intact, and it says no.", record.reasons)
    named = tuple(dict.fromkeys(record.demand.artifacts + files))
    if wrong := list(dict.fromkeys(artifact_faults(replace(record.demand, artifacts=named)))):
        return _conclude("NOT VERIFIED: the record is intact, but it is not about that file.", wrong)
    for artifact in named:
        say(one_line(f"Artifact: {artifact.name}, SHA-256 {artifact.sha256}"))
    if compiler := record.demand.compiler:
        say(" ".join(["Compiler:", compiler.digest, *compiler.version.splitlines()[:1]]))
    say(f"Record: SHA-256 {hashlib.sha256(data).hexdigest()}\n{origin}")
    return _conclude(f"VERIFIED: qualified on {record.made}.", ())


def _origin(folder: Path, record: bytes, signers: str | None) -> str:
    """What is known of who made the record. With `signers`, one of them must have signed it."""
    signed = (folder / SIGNATURE).is_file()
    if signers is None:
        unchecked = "The record's signature was not checked: that takes --allowed-signers."
        return f"{unchecked if signed else 'The record is not signed.'} {_UNSIGNED}"
    if not signed:
        raise BadSignatureError(f"The record is not signed: {SIGNATURE} is missing.")
    return signer_of(record, read_file(folder / SIGNATURE), signers)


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
    return file.read_text("utf-8-sig", "replace")[:64] if file.is_file() else ""


def _changed(folder: Path, name: str, digest: str) -> Iterator[str]:
    parts, file = PurePosixPath(name).parts, folder / name
    if not digest:
        yield f"{CHECKSUM if name == RECORD else f'The hash of {name}'} is missing."
    elif name.startswith("/") or ".." in parts or "\0" in name:
        yield f"The record names {name}, which is outside its folder."
    elif not file.is_file():
        yield f"{name} is missing."
    elif describe(file, "").digest != digest:
        undone = file.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
        converted = hashlib.sha256(undone).hexdigest() == digest
        yield f"{name} was changed{': it was saved with CRLF line ends or a BOM' if converted else ''}."


def _contradictions(folder: Path, record: Qualification) -> Iterator[str]:
    """Catches an edit whose hashes were brought up to date. Reasons are not compared: wording may change."""
    if unhashed := [name for name in (REPORT, *record.reports) if name not in record.files]:
        yield f"The record has no hash of {unhashed[0]}."
        return
    try:
        merged, *reports = (read_report(folder / name) for name in (REPORT, *record.reports))
    except UsageError as error:
        yield error.problem
        return
    decision = Decision(record.demand, reports)
    if merged != joined(reports):
        yield f"{REPORT} is not the merge of the recorded reports."
    if (decision.ran, decision.waivers) != (record.ran, record.waivers):
        yield "The record's hosts, tools, skips or expected failures are not those of its reports."
    if record.qualified and (decision.faults or record.reasons):
        yield "The record says yes, but its reports say no:"
        yield from (fault.text for fault in decision.faults)
