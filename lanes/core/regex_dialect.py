"""Rewrites a pattern of Python's `re` so that the library `regex`, which has a deadline, reads it alike.

Left as they are, `a{e}` would match fuzzily, `[[:alpha:]]` would be a POSIX class, and the classes of
word characters and spaces would have other members.
"""

import re
from collections.abc import Iterator

# Version 1 of the library's syntax has nested sets. Its full case folding is turned off.
_PREAMBLE = "(?V1)(?-f)"
_ESCAPE = r"\\(?:x..|u....|U.{8}|N\{[^}]*\}|[0-7]{1,3}|.)"
_TOKEN = re.compile(
    rf"""(?P<escape>{_ESCAPE})
    | \[(?P<negated>\^?+)(?P<members>\]?+(?:\\.|[^]\\])*)\]
    | (?P<comment>\(\?\#(?:\\.|[^)\\])*\))
    | \(\?(?P<on>[aiLmsux]*)(?:-(?P<off>[imsx]+))?(?P<scope>[:)])
    | \{{(?:[0-9]+|[0-9]*,[0-9]*)\}}
    | .""",
    re.VERBOSE | re.DOTALL,
)
_LINE_COMMENT = re.compile(r"(?:\\.|[^\n\\])*", re.DOTALL)
_MEMBER = re.compile(rf"({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", re.DOTALL)
_ASCII = {"w": "a-zA-Z0-9_", "s": r"\t-\r\x20", "d": "0-9"}
_UNICODE = {"w": r"\p{L}\p{N}_", "s": r"\s\x1c-\x1f", "d": r"\d"}
_NOT_IF_EMPTY = "" if re.search(r"\B", "") else r"(?!\A\Z)"  # it depends on the version of Python


def for_regex(pattern: str, *, is_bytes: bool) -> str:
    """`pattern` is valid for `re`. One of bytes is given as Latin-1."""
    return "".join([_PREAMBLE, *_pieces(pattern, {"a"} if is_bytes else set())])


def _pieces(pattern: str, outermost: set[str]) -> Iterator[str]:
    scopes, at = [outermost], 0  # the flags of each group that is open
    while token := _TOKEN.match(pattern, at):
        text, flags, at = token[0], scopes[-1], token.end()
        classes = _ASCII if "a" in flags else _UNICODE
        if token["escape"]:
            text = _boundary(text, classes) if text in (r"\b", r"\B") else _class(text, classes)
        elif token["members"]:
            members = (filter(None, ends) for ends in _MEMBER.findall(token["members"]))
            text = "".join("-".join(_member(end, classes) for end in ends) for ends in members)
            text = f"[{token['negated']}{text}]"
        elif token["comment"]:
            text = "(?#)"
        elif token["scope"]:
            off = {*(token["off"] or ""), *("a" if "u" in token["on"] else "")}
            scopes[len(scopes) if token["scope"] == ":" else -1 :] = [(flags | set(token["on"])) - off]
        elif text == "(":
            scopes.append(flags)
        elif text == ")":
            scopes.pop()
        elif text == "#" and "x" in flags and (comment := _LINE_COMMENT.match(pattern, at)):
            text, at = "", comment.end()
        elif text == "{" or (text.isspace() and text not in " \t\n\r\v\f"):
            text = f"\\{text}"
        yield text


def _class(escape: str, classes: dict[str, str]) -> str:
    members = classes.get(escape[1:].lower())
    return f"[{'^' if escape.isupper() else ''}{members}]" if members else escape


def _member(text: str, classes: dict[str, str]) -> str:
    if len(text) > 1:
        return _class(text, classes)
    return f"\\{text}" if text in "[]^-&|~:" else text


def _boundary(escape: str, classes: dict[str, str]) -> str:
    if classes is _ASCII:  # here the library's own agrees with `re`, and is many times faster
        return r"(?a:\b)" if escape == r"\b" else rf"(?a:\B{_NOT_IF_EMPTY})"
    word = f"[{classes['w']}]"
    if escape == r"\b":
        return f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))"
    return f"(?:(?<={word})(?={word})|(?<!{word})(?!{word}){_NOT_IF_EMPTY})"
