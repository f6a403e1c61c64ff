"""Keeps the passwords in URLs out of messages and reports."""

import os
import re
from typing import Any, TypeVar

import msgspec

MASK = "***"
T = TypeVar("T")

_USER = r'[^\s/:"<>\[\]]{0,256}'
# People leave @ and / in a password unescaped. Digits and then a / are a port, as in host:4873/@scope/name.
_PASSWORD = r'(?:[^\s/"<>]{0,4096}|(?!\d*[/?#])[^\s@"<>]{1,4096})'
# Over HTTP a name with no password is a token.
_TOKEN = r'(?:(?<=http://)|(?<=https://))[^\s/:?#"<>]{1,4096}'
_IN_URL = re.compile(rf"://(?P<login>{_USER}:{_PASSWORD}|{_TOKEN})@", re.IGNORECASE)
_BARE_ADDRESS = re.compile(r"(?P<login>[^\s/:@]+:(?!//).+)@[^@\s]+")
_WHOLE_ADDRESS = re.compile(rf"\b(?P<scheme>[a-z]+){_IN_URL.pattern}(?P<host>[\w.:\[\]-]*)", re.IGNORECASE)
# These say which test it was, or are compared with what users have stored.
_IDENTITIES = frozenset({"case", "signature", "legacy_signature", "run_signatures"})


def without_passwords(text: str) -> str:
    """The text with `***` for the login of each URL."""
    if "@" not in text:
        return text
    for login in _logins_in_environment():
        text = text.replace(f"{login}@", f"{MASK}@")
    return _IN_URL.sub(f"://{MASK}@", text)


def _logins_in_environment() -> list[str]:
    """Proxies and Docker take an address with no scheme, and libraries quote an address without its own."""
    logins = []
    for name, value in os.environ.items():
        if name.upper().endswith(("_PROXY", "_HOST", "_URL", "_REGISTRY")):
            match = _BARE_ADDRESS.fullmatch(value.split("://", 1)[-1])
            if match and not re.match(r"[^:]*:\d+/", match["login"]):
                logins.append(match["login"])
    return logins


def bytes_without_passwords(data: bytes) -> bytes:
    return without_passwords(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def redacted(record: T) -> T:
    """A record with no password in any of its strings. Its bytes, which are a program's output, stay."""
    try:
        whole = msgspec.json.encode(record)
    except (UnicodeEncodeError, TypeError):
        whole = None
    if whole and (b"@" not in whole or bytes_without_passwords(whole) == whole):
        return record
    result: T = _redacted_parts(record)
    return result


def _redacted_parts(value: Any) -> Any:
    if isinstance(value, str):
        return without_passwords(value)
    if isinstance(value, msgspec.Struct):
        names = (name for name in value.__struct_fields__ if name not in _IDENTITIES)
        return msgspec.structs.replace(value, **{name: redacted(getattr(value, name)) for name in names})
    if isinstance(value, dict):
        return {redacted(key): redacted(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(redacted, value))
    return value


def with_passwords(text: str) -> str:
    """Puts back each masked login for which the environment has one URL with the same scheme and host."""
    logins: dict[tuple[str, str], set[str]] = {}
    for value in os.environ.values() if f"://{MASK}@" in text else ():
        for match in _WHOLE_ADDRESS.finditer(value):
            logins.setdefault((match["scheme"], match["host"]), set()).add(match["login"])

    def restore(match: re.Match[str]) -> str:
        known = logins.get((match["scheme"], match["host"]), set()) - {MASK}
        if match["login"] != MASK or len(known) != 1:
            return match[0]
        return f"{match['scheme']}://{known.pop()}@{match['host']}"

    return _WHOLE_ADDRESS.sub(restore, text)
