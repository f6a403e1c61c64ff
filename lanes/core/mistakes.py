"""Says where a TOML document does not fit its type, and what would fit, in TOML's words."""

import json
import operator
import re
from collections.abc import Iterator
from typing import Any

from msgspec import inspect

from lanes.core.errors import suggest

Mistakes = Iterator[tuple[str, str]]  # each with its remedy

_LIMITS = {
    "gt": (operator.gt, "above"),
    "ge": (operator.ge, "at least"),
    "lt": (operator.lt, "below"),
    "le": (operator.le, "at most"),
}
# What each type is called, alone and in a list, and the values that TOML has for it.
_FORMS: dict[type[inspect.Type], tuple[str, str, tuple[type, ...]]] = {
    inspect.StrType: ("a string in quotes", "strings", (str,)),
    inspect.BoolType: ("true or false", "booleans", (bool,)),
    inspect.IntType: ("a whole number", "whole numbers", (int,)),
    inspect.FloatType: ("a number", "numbers", (int, float)),
    inspect.VarTupleType: ("a list", "lists", (list, tuple)),
    inspect.ListType: ("a list", "lists", (list, tuple)),
    inspect.DictType: ("a table", "tables", (dict,)),
    inspect.StructType: ("a table", "tables", (dict,)),
}
_WIDTH = 60


def mistakes(data: Any, shape: inspect.Type, key: str) -> Mistakes:
    """msgspec's own errors lack the key's full name and the valid values."""
    members = _members(shape)
    member = next((one for one in members if _has_form(data, _bare(one))), None)
    subject = f"'{key}' cannot be {_shown(data)}"
    match member and _bare(member):
        case None:
            yield subject, _remedy(data, members)
        case inspect.StructType() as record:
            yield from _in_record(data, record, key)
        case inspect.DictType(key_type=names, value_type=values, min_length=least):
            yield from [(f"'{key}' is empty", "Add an entry.")] if least and not data else []
            for name, item in data.items():
                for _, remedy in mistakes(name, names, key):
                    yield f"'{key}' cannot have the key {_shown(name)}", remedy
                yield from mistakes(item, values, _joined(key, name))
        case inspect.CollectionType(item_type=items, min_length=least):
            yield from [(f"'{key}' is empty", "Add an item.")] if least and not data else []
            for number, item in enumerate(data, 1):
                yield from mistakes(item, items, f"{key}[{number}]")
        case inspect.StrType(pattern=str(pattern)) if not re.search(pattern, data):
            extra = (member.extra if isinstance(member, inspect.Metadata) else None) or {}
            yield subject, f"It must {extra.get('must', f'match {pattern}')}."
        case inspect.IntType() | inspect.FloatType() as number:
            if not all(_LIMITS[name][0](data, limit) for name, limit in _limits(number).items()):
                yield subject, f"Write it as {_described(number)}."


def _in_record(data: dict[str, object], shape: inspect.StructType, key: str) -> Mistakes:
    fields = {field.encode_name: field for field in shape.fields}
    for name, item in data.items():
        if name in fields:
            yield from mistakes(item, fields[name].type, _joined(key, name))
        elif shape.forbid_unknown_fields:
            yield f"unknown key '{_joined(key, name)}'", suggest(name, fields)
    for name, field in fields.items():
        if field.required and name not in data:
            forms = ", or ".join(_described(_bare(one)) for one in _members(field.type))
            yield f"'{_joined(key, name)}' is missing", f"Add it, as {forms}."


def _joined(key: str, name: str) -> str:
    return f"{key}.{name}" if key else name


def _bare(shape: inspect.Type) -> inspect.Type:
    return shape.type if isinstance(shape, inspect.Metadata) else shape


def _members(shape: inspect.Type) -> list[inspect.Type]:
    """TOML has no null: an optional key is left out."""
    members = shape.types if isinstance(shape, inspect.UnionType) else (shape,)
    return [member for member in members if not isinstance(member, inspect.NoneType)]


def _has_form(data: object, shape: inspect.Type) -> bool:
    if isinstance(shape, inspect.LiteralType):
        return any(type(data) is type(value) and data == value for value in shape.values)
    return type(shape) not in _FORMS or type(data) in _FORMS[type(shape)][2]


def _remedy(data: object, members: list[inspect.Type]) -> str:
    shapes = [_bare(member) for member in members]
    if len(shapes) == 1 and isinstance(shapes[0], inspect.LiteralType):
        return suggest(data if isinstance(data, str) else "", map(str, shapes[0].values))
    remedy = f"Write it as {', or '.join(map(_described, shapes))}"
    if isinstance(data, str) and 0 < len(data) <= _WIDTH and "list of strings" in remedy:
        return f"{remedy}, such as {json.dumps(data.split(), ensure_ascii=False)}."
    return f"{remedy}."


def _described(shape: inspect.Type) -> str:
    if isinstance(shape, inspect.LiteralType):
        return f"one of {', '.join(map(_shown, shape.values))}"
    name = _FORMS[type(shape)][0] if type(shape) in _FORMS else "any value"
    if isinstance(shape, inspect.CollectionType):
        items = (_FORMS.get(type(_bare(member))) for member in _members(shape.item_type))
        return " of ".join(filter(None, (name, " or of ".join(form[1] for form in items if form))))
    limits = " and ".join(f"{_LIMITS[kind][1]} {limit}" for kind, limit in _limits(shape).items())
    return f"{name} that is {limits}" if limits else name


def _limits(shape: inspect.Type) -> dict[str, float]:
    return {name: limit for name in _LIMITS if (limit := getattr(shape, name, None)) is not None}


def _shown(data: object) -> str:
    if isinstance(data, dict | list | tuple):
        return "a table" if isinstance(data, dict) else "a list"
    text = json.dumps(data, ensure_ascii=False) if isinstance(data, str | bool) else str(data)
    return text if len(text) <= _WIDTH else f"{text[:_WIDTH]}..."
