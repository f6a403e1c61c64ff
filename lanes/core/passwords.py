"""Keeps the passwords in URLs out of messages and reports."""

import json
import os
import re
from collections.abc import Iterable
from typing import Any, TypeVar

MASK = "***"
T = TypeVar("T")

_USER = r'[^\s/:"<>\[\]]{0,256}'
# People leave @ and / in a password unescaped. Digits and a / may be a port, as in host:4873/@scope/name.
_PASSWORD = r'(?:[^\s/"<>]{0,4096}|(?!\d*[/?#])[^\s@"<>]{1,4096})'
# Over HTTP a name with no password is a token.
_TOKEN = r'(?:(?<=http://)|(?<=https://))[^\s/:?#"<>]{1,4096}'
_IN_URL = re.compile(rf"://(?P<login>{_USER}:{_PASSWORD}|{_TOKEN})@", re.IGNORECASE)
# No URL allows such a password, but people write them. `_mask_if_login` tells it from other text.
_LOOSE_IN_URL = re.compile(
    r'://(?P<user>[\w.%+-]{0,256}):(?P<password>(?:(?!://|",)[^\n@]){1,256})'
    r"@(?=(?!sha\d+:)(?P<host>[\w.-]+|\[[\w:]+\])(?P<after>:\d|/|))"
)
_HOST_NAME = re.compile(r"localhost|[\w.-]+\.[a-z]{2,}|\d+(?:\.\d+){3}|\[.*", re.IGNORECASE)
_HIGHEST_PORT = 65535
# With no scheme, only the port tells an address from mailto:me@host, npm:pkg@1.2 or image:tag@sha256:12.
_WITHOUT_SCHEME = re.compile(
    r'(?<![\w.%+/@-])[\w.%+-]{1,256}:(?!//)(?:(?!://|",)[^\s<>]){1,256}'
    r"@(?=(?!sha\d+:)(?:[\w.-]+|\[[\w:]+\]):\d{2,5}(?!\w|[:.]\d)|tcp\()"
)
_URL = re.compile(r"://\S+")
_SECRET_KEY = (
    r"(?:[\w.-]{0,64}(?:password|passwd|passphrase|secret|token|signature|(?:api|access|secret)[_-]?key)"
    r"|pwd|pw|pass|sig|auth)="
)
# A quote or a comma at the end belongs to the text around the URL.
_IN_QUERY = re.compile(
    rf"""([?&]{_SECRET_KEY})(?:(?!",)[^&])*[^&"',]|(;{_SECRET_KEY})(?:(?!",)[^;])*[^;"',]""", re.IGNORECASE
)
_HAS_SECRET_KEY = re.compile(rf"[?&;]{_SECRET_KEY}", re.IGNORECASE)
_BARE_ADDRESS = re.compile(r"(?P<login>[^\s/:@]+:(?!//).+)@[^@\s]+")
_WHOLE_ADDRESS = re.compile(rf"\b(?P<scheme>[a-z]+){_IN_URL.pattern}(?P<host>[\w.:\[\]-]*)", re.IGNORECASE)
# These say which test it was, or are compared with what users have stored.
_IDENTITIES = frozenset(
    {"case", "signature", "legacy_signature", "former_signature", "run_signatures"}
    | {"project", "lane", "suite", "suites", "target", "targets", "mode", "modes"}
)
# Shorter values, and plain words such as "postgres", also occur in text that is no secret.
_DISTINCTIVE = re.compile(r"(?![a-z]+\Z).{6,}", re.DOTALL)


class _SecretParameters:
    """The parameters that a project puts in a URL as its password. Nothing in their values shows that."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self._patterns: dict[tuple[str, str], re.Pattern[str]] = {}

    def add(self, name: str, value: str) -> None:
        self.names = self.names | {name}  # other threads may be reading both
        if value in ("", MASK):
            return
        in_quotes = json.dumps(value.encode(errors="replace").decode(), ensure_ascii=False)[1:-1]
        spellings = "|".join(map(re.escape, (in_quotes, value.replace("'", "'\"'\"'"), value)))
        before = rf"""(?<![\w-]){re.escape(name)}["']? ?= ?["']?|:(?=(?:{spellings})@)"""
        if _DISTINCTIVE.fullmatch(value):
            before += r"|(?<![^\W_])"
        pattern = re.compile(rf"({before})(?:{spellings})(?![^\W_])")
        longest_first = sorted(
            {**self._patterns, (name, value): pattern}.items(), key=lambda item: -len(item[0][1])
        )
        self._patterns = dict(longest_first)

    def masked(self, text: str) -> str:
        name, _, value = text.partition("=")
        if name in self.names and value and "\n" not in value:
            return f"{name}={MASK}"
        for pattern in self._patterns.values():
            text = pattern.sub(rf"\1{MASK}", text)
        return text


_parameters = _SecretParameters()


def hide_parameter(name: str, value: str) -> None:
    """From now on, this process masks the parameter's value."""
    _parameters.add(name, value)


def is_hidden_parameter(name: str) -> bool:
    return name in _parameters.names


def without_passwords(text: str) -> str:
    """The text with `***` for each URL's login and secret query values, and for each hidden parameter."""
    return without_url_passwords(_parameters.masked(text) if _parameters.names else text)


def without_url_passwords(text: str) -> str:
    if "@" in text:
        for login in _logins_in_environment():
            text = text.replace(f"{login}@", f"{MASK}@")
        text = _IN_URL.sub(f"://{MASK}@", text)
        text = _LOOSE_IN_URL.sub(_mask_if_login, text)
        text = _WITHOUT_SCHEME.sub(f"{MASK}@", text)
    if "://" in text:
        text = _URL.sub(lambda url: _IN_QUERY.sub(rf"\1\2{MASK}", url[0]), text)
    return text


def _mask_if_login(match: re.Match[str]) -> str:
    """What looks like user:password may be host:port, with an @ later in the path or the sentence."""
    password, has_port = match["password"], match["after"].startswith(":")
    port = re.match(r"\d+\b", password)
    if password[0] in " /\\{$" and not has_port:
        is_login = False
    elif not port or int(port[0]) > _HIGHEST_PORT:
        is_login = True
    elif password.endswith(("/", "=")):
        is_login = False
    elif _HOST_NAME.fullmatch(match["user"]):
        is_login = has_port and " " not in password
    elif re.search(r"[\s?]", password):
        is_login = bool(match["after"])
    else:
        is_login = has_port or bool(_HOST_NAME.fullmatch(match["host"]))
    return f"://{MASK}@" if is_login else match[0]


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
    import msgspec  # here, since every error imports this module, and listing the tasks must stay quick

    try:
        whole = msgspec.json.encode(record)
    except (UnicodeEncodeError, TypeError):
        whole = None
    if whole and not _may_have_password(whole.decode()):
        return record
    result: T = _redacted_parts(record)
    return result


def _may_have_password(encoded: str) -> bool:
    if "@" in encoded or any(f'"{name}' in encoded for name in _parameters.names):
        return True
    has_query = "://" in encoded and bool(_HAS_SECRET_KEY.search(encoded))
    return has_query or _parameters.masked(encoded) != encoded


def _is_identity(field: str, value: object) -> bool:
    """A run's `targets` are records and not names, and may hold a password."""
    parts = value if isinstance(value, tuple | list) else [value]
    return field in _IDENTITIES and all(isinstance(part, str) for part in parts)


def _redacted_parts(value: Any) -> Any:
    if isinstance(value, str):
        return without_passwords(value)
    import msgspec

    if isinstance(value, msgspec.Struct):
        names = (name for name in value.__struct_fields__ if not _is_identity(name, getattr(value, name)))
        return msgspec.structs.replace(value, **{name: redacted(getattr(value, name)) for name in names})
    if isinstance(value, dict):
        hidden = {key for key in _parameters.names if isinstance(value.get(key), str) and value[key]}
        return {redacted(key): MASK if key in hidden else redacted(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(redacted, value))
    return value


def with_passwords(text: str) -> str:
    """Puts back what was masked, where the environment has just one address that fits."""
    if MASK not in text:
        return text
    for masked, whole in _whole_addresses(os.environ.values()).items():
        text = re.sub(rf"(?<![^\s=]){re.escape(masked)}(?!\S)", whole.replace("\\", r"\\"), text)
    return _with_logins(text)


def is_masked(text: str) -> bool:
    return f"{MASK}@" in text or ("://" in text and f"={MASK}" in text)


def _whole_addresses(values: Iterable[str]) -> dict[str, str]:
    """Each value that has a password, by its masked form, unless another has the same."""
    found: dict[str, set[str]] = {}
    for value in values:
        masked = without_url_passwords(value)
        if masked != value:
            found.setdefault(masked, set()).add(value)
    return {masked: wholes.pop() for masked, wholes in found.items() if len(wholes) == 1}


def _with_logins(text: str) -> str:
    """A login comes from any URL with the same scheme and host."""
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
