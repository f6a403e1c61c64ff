"""A short name for one particular failure, the same in another checkout, run and machine."""

import hashlib
import re
from collections.abc import Iterator, Mapping

from lanes.judge.finding import Finding
from lanes.observation import Output

# What changes from run to run in a diagnostic: addresses, process ids and an emulator's own line.
_NOISE = re.compile(
    rb"0x[0-9a-fA-F]{5,}|==\d+==|\((?:node|pid):? ?\d+\)|(?:pid|thread) \d+|^(?:qemu|wine): .*\n?",
    re.MULTILINE,
)
_DIAGNOSTIC_BYTES = 1 << 16


def diagnostic(output: Output) -> Output:
    """What a dying program or a failing compiler said, without the noise."""
    return Output(_NOISE.sub(b"", output.read(0, _DIAGNOSTIC_BYTES)))


def masked(output: Output, paths: Mapping[str, str]) -> Iterator[bytes]:
    """The output in pieces, with each path, spelt with either slash, replaced by its name."""
    names = {
        path.replace("/", slash).encode(errors="surrogateescape"): name.encode()
        for path, name in paths.items()
        for slash in ("/", "\\", "\\\\")
        if len(path) > 1
    }
    if not names:
        yield from output.chunks()
        return
    pattern = re.compile(b"|".join(map(re.escape, sorted(names, key=len, reverse=True))))
    held, longest = b"", max(map(len, names))
    for chunk in output.chunks():
        text = held + chunk
        safe, done = len(text) - longest, 0  # a path that starts past `safe` may go on in the next chunk
        for match in pattern.finditer(text):
            if match.start() > safe:
                break
            yield text[done : match.start()] + names[match[0]]
            done = match.end()
        yield text[done : max(done, safe)]
        held = text[max(done, safe) :]
    yield pattern.sub(lambda match: names[match[0]], held)


def masked_digest(output: Output, paths: Mapping[str, str]) -> bytes:
    digest = hashlib.sha256()
    for piece in masked(output, paths):
        digest.update(piece)
    return digest.digest()


def signature(finding: Finding, paths: Mapping[str, str]) -> str:
    """Users commit these: a change to what goes into one breaks their expectations."""
    digest = hashlib.sha256()
    for fact in finding.facts:
        digest.update(masked_digest(Output(fact.encode()) if isinstance(fact, str) else fact, paths))
    # Which engines are there to vote depends on the machine. The failure is the same.
    verdict = "diverged" if finding.verdict == "oracle-suspect" else finding.verdict
    return f"{verdict}:{digest.hexdigest()[:12]}"
