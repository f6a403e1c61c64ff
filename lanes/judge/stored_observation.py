"""An observation as JSON that is fit to commit: readable where it is text, and checked by SHA-256."""

import msgspec

from lanes.core.observation import Ending, FileChange, Observation, Output
from lanes.judge.signature import masked_digest


class StoredOutput(msgspec.Struct, frozen=True, omit_defaults=True):
    sha256: str
    lines: tuple[str, ...] = ()
    base64: bytes = b""  # in place of `lines`, for bytes that are not UTF-8


class StoredObservation(msgspec.Struct, frozen=True, omit_defaults=True):
    ending: Ending
    stdout: StoredOutput
    stderr: StoredOutput
    effects: tuple[FileChange, ...] | None = None
    driver: "StoredObservation | None" = None


def outputs(seen: Observation) -> list[Output]:
    """All the bytes that `store` would keep."""
    effects = Output("".join(map(ascii, seen.effects or ())).encode())
    return [seen.stdout, seen.stderr, effects, *(outputs(seen.driver) if seen.driver else ())]


def mentions(seen: Observation, path: str) -> bool:
    """What holds the path of one run is of no use to another."""
    return any(masked_digest(output, {path: ""}).hex() != output.digest for output in outputs(seen))


def store(seen: Observation) -> StoredObservation:
    driver = store(seen.driver) if seen.driver else None
    return StoredObservation(seen.ending, _store(seen.stdout), _store(seen.stderr), seen.effects, driver)


def restore(stored: StoredObservation) -> Observation:
    """Raises ValueError if the bytes are not those that were stored."""
    driver = restore(stored.driver) if stored.driver else None
    return Observation(
        _restore(stored.stdout), _restore(stored.stderr), stored.ending, 0.0, stored.effects, driver
    )


def _store(output: Output) -> StoredOutput:
    data = output.read()
    try:
        return StoredOutput(output.digest, tuple(line.decode() for line in data.splitlines(keepends=True)))
    except UnicodeDecodeError:
        return StoredOutput(output.digest, base64=data)


def _restore(stored: StoredOutput) -> Output:
    output = Output(stored.base64 or "".join(stored.lines).encode())
    if output.digest != stored.sha256:
        raise ValueError("its bytes do not match their SHA-256")
    return output
