"""Reads quoting and regular expressions as other test harnesses write them."""

import re

from lanes.kinds.diagnostics.settings import Dialect

_TCL_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"(?!\S)|((?!["{])(?:[^\s\\]|\\.)+)', re.DOTALL)
_TCL_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_TCL_SUBSTITUTION = re.compile(
    r"\\(?:x(?P<hex>[\da-fA-F]{1,2})|u(?P<wide>[\da-fA-F]{1,4})|(?P<octal>[0-3][0-7]{2}|[0-7]{1,2})|(?P<other>.))"
    r"|\[|\$[\w{(]|\$::",
    re.DOTALL,
)
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_SPACE = re.compile(r"\s*")
_REGEX_TOKEN = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\\.|\[(\^?+)(\]?+(?:\[:\w+:\]|\\.|[^]\\])*)\]|\$", re.DOTALL)
_SET_MEMBER = re.compile(r"\[:(\w+):\]|\\.|[\[&|~]", re.DOTALL)
_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\s",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}
_RESPELLED = {
    "re2": {r"\z": r"\Z", "$": r"\Z"},
    "tcl": {
        r"\m": r"\b(?=\w)",
        r"\M": r"\b(?<=\w)",
        r"\y": r"\b",
        r"\Y": r"\B",
        r"\b": r"\x08",
        r"\B": r"\\",
    },
}


def tcl_words(text: str) -> list[str]:
    """Splits as Tcl does. Raises ValueError where that would take an interpreter."""
    words, at = [], _skip_space(text, 0)
    while at < len(text):
        if text[at] == "{":
            end = _closing_brace(text, at)
            words.append(text[at + 1 : end - 1])
        elif word := _TCL_WORD.match(text, at):
            end = word.end()
            words.append(_TCL_SUBSTITUTION.sub(_substitute, word[2] or word[1]))
        else:
            raise ValueError("its quotes do not pair up")
        at = _skip_space(text, end)
    return words


def _skip_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _closing_brace(text: str, start: int) -> int:
    depth = 0
    for token in _TCL_BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            if text[token.end() : token.end() + 1].strip():
                break
            return token.end()
    raise ValueError("its braces do not pair up")


def _substitute(token: re.Match[str]) -> str:
    if not token[0].startswith("\\"):
        raise ValueError("it substitutes a Tcl command or variable")
    if token["other"]:
        return _CONTROLS.get(token["other"], token["other"])
    return chr(int(token["octal"], 8) if token["octal"] else int(token["hex"] or token["wide"], 16))


def python_regex(pattern: str, dialect: Dialect) -> str:
    """The same pattern for `re`. What has no translation is left for `re` to refuse."""
    if dialect == "python":
        return pattern

    def translate(token: re.Match[str]) -> str:
        if token[1] is not None and dialect == "re2":
            return re.escape(token[1])
        if token[3] is not None:
            return f"[{token[2]}{_SET_MEMBER.sub(_set_member, token[3])}]"
        return _RESPELLED[dialect].get(token[0], token[0])

    flags = "(?s)" if dialect == "tcl" else ""  # there, a dot matches a line break
    return flags + _REGEX_TOKEN.sub(translate, pattern)


def _set_member(token: re.Match[str]) -> str:
    if token[1]:
        if token[1] not in _CLASSES:
            raise ValueError(f"it has the unknown class {token[0]}")
        return _CLASSES[token[1]]
    return token[0] if token[0].startswith("\\") else f"\\{token[0]}"
