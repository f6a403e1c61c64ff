"""The JSON Schema of `lanes.toml`, made from the settings' types. It gathers those of every layer below."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from lanes.commands import bench
from lanes.commands.release.policy import Release
from lanes.config.presets import load_preset, preset_names
from lanes.config.schema import LaneSettings, ProjectSettings, SuiteSettings, Tool
from lanes.core.documents import read_toml
from lanes.core.targets import Target
from lanes.discover.command_generator import CommandSettings
from lanes.discover.foreign_directives import ForeignDirective
from lanes.kinds.built_in import shipped_kinds
from lanes.kinds.compat.profile import CompatSettings
from lanes.kinds.contract.drivers import ContractSettings
from lanes.kinds.library.table import Library
from lanes.triage import check, revision

Schema = dict[str, Any]

DESCRIPTIONS = Path(__file__).with_name("descriptions.toml")
# The tables that are loaded as plain data, and checked later by the feature that reads them.
_TOOLS: dict[str, Any] = {"compiler": Tool, "oracle": Tool}
_CHECKED_LATER: dict[type, dict[str, Any]] = {
    ProjectSettings: {
        **_TOOLS,
        "suites": dict[str, SuiteSettings],
        "targets": dict[str, Target],
        "libraries": dict[str, Library],
        "release": Release,
        "compat": CompatSettings,
        "bench": bench.Settings,
        "reduce": check.Settings,
        "bisect": revision.Settings,
    },
    LaneSettings: _TOOLS,
    SuiteSettings: {**_TOOLS, "directives": dict[str, ForeignDirective]},
}
_NAMES: dict[type, str] = {Tool: "tool", ForeignDirective: "foreign_directives"}
_ANYTHING = {"additionalProperties": True}  # Tombi takes a bare {} for a table without keys
_SCALARS = {
    inspect.StrType: "string",
    inspect.BoolType: "boolean",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
}
_KEYWORDS = {
    "gt": "exclusiveMinimum",
    "ge": "minimum",
    "lt": "exclusiveMaximum",
    "le": "maximum",
    "pattern": "pattern",
}


def schema_text() -> str:
    """In draft 7, the latest that Taplo reads."""
    builder = _Builder()
    heading = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Crosslane's lanes.toml"}
    root = builder.table(ProjectSettings, "project")
    return json.dumps(heading | root | {"definitions": builder.definitions}, indent=1) + "\n"


class _Builder:
    """Each table is named after the first key that holds it, in `definitions` and among the descriptions."""

    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self._names: dict[type, str] = {}
        self._descriptions = read_toml(DESCRIPTIONS)

    def table(self, record: type, name: str) -> Schema:
        shape = inspect.type_info(record)
        assert isinstance(shape, inspect.StructType)
        later, described = _CHECKED_LATER.get(record, {}), self._descriptions.get(name, {})
        properties = {}
        for field in shape.fields:
            key = field.encode_name
            value = self._value(inspect.type_info(later[key]) if key in later else field.type, key)
            notes = {"description": described.get(key), "default": field.default}
            notes = {word: note for word, note in notes.items() if note and note is not msgspec.NODEFAULT}
            # Whatever stands beside a reference is ignored.
            properties[key] = ({"allOf": [value]} if "$ref" in value else value) | notes
        required = [field.encode_name for field in shape.fields if field.required]
        table = {"type": "object", "properties": properties, "additionalProperties": False}
        return table | ({"required": required} if required else {})

    def _value(self, shape: inspect.Type, key: str) -> Schema:
        match shape:
            case inspect.Metadata():
                return self._value(shape.type, key)
            case inspect.UnionType():  # TOML has no null
                return _any_of(
                    [self._value(one, key) for one in shape.types if not isinstance(one, inspect.NoneType)]
                )
            case inspect.LiteralType():
                return {"enum": list(shape.values)}
            case inspect.CollectionType():
                least = {"minItems": shape.min_length} if shape.min_length else {}
                return {"type": "array", "items": self._value(shape.item_type, key), **least}
            case inspect.DictType():
                return _mapping(self._value(shape.key_type, key), self._value(shape.value_type, key))
            case inspect.StructType():
                return self._reference(shape.cls, key)
            case inspect.AnyType():
                return {}
        limits = {
            word: limit
            for name, word in _KEYWORDS.items()
            if (limit := getattr(shape, name, None)) is not None
        }
        return {"type": _SCALARS[type(shape)], **limits}

    def _reference(self, record: type, key: str) -> Schema:
        if record not in self._names:
            name = _NAMES.get(record, key)
            while name in self._names.values():
                name += "_"
            self._names[record] = name
            special: dict[type, Callable[[], Schema]] = {SuiteSettings: self._suite, Target: self._target}
            self.definitions[name] = special[record]() if record in special else self.table(record, name)
        return {"$ref": f"#/definitions/{self._names[record]}"}

    def _target(self) -> Schema:
        """It may change a shipped target, so no key is required. An unquoted `gnu.2.36` is three tables."""
        table = self.table(Target, "targets")
        del table["required"], table["properties"]["triple"]
        return table | {"patternProperties": {"^[0-9]+$": self._reference(Target, "targets")}}

    def _suite(self) -> Schema:
        """Editors complete from `properties`, which has the keys of all kinds. The rules narrow it to one."""
        shared, kinds = self.table(SuiteSettings, "suites")["properties"], shipped_kinds()
        presets = {
            name: load_preset(name, None, "").keys.get("kind", "differential") for name in preset_names(None)
        }
        shared["kind"] |= {"anyOf": [{"enum": list(kinds)}, {"pattern": ":"}]}
        shared["preset"] |= {"anyOf": [{"enum": list(presets)}, {"type": "string"}]}
        rules: list[Schema] = []
        forms: dict[str, list[Schema]] = {}
        for name, kind in kinds.items():
            table = self.table(kind.Settings, name)
            own = {key: value for key, value in table["properties"].items() if key not in shared}
            for key, value in own.items():
                forms.setdefault(key, []).append(value)
            generator = self.table(ContractSettings if name == "contract" else CommandSettings, "generator")
            del generator["required"]  # a preset may give some of its keys
            own["generator"] = generator if name == "contract" else self._shared("generator", generator)
            rules += _rules(name, {key: {} for key in shared} | own, table.get("required"), presets)
        generators = [
            self.table(one, "generator")["properties"] for one in (ContractSettings, CommandSettings)
        ]
        shared["generator"]["properties"] = generators[0] | generators[1]
        # A project's own kind may use one of these names for something else.
        offered = {key: {"anyOf": [*_distinct(values), _ANYTHING]} for key, values in forms.items()}
        return {
            "type": "object",
            "properties": shared | offered,
            "additionalProperties": True,
            "allOf": rules,
        }

    def _shared(self, name: str, schema: Schema) -> Schema:
        self.definitions[name] = schema
        return {"$ref": f"#/definitions/{name}"}


def _rules(
    kind: str, properties: Schema, required: list[str] | None, presets: dict[str, str]
) -> Iterator[Schema]:
    """A suite names its kind, or has that of its preset, or has the default."""
    named = {"required": ["kind"], "properties": {"kind": {"const": kind}}}
    unnamed, no_preset = {"not": {"required": ["kind"]}}, {"not": {"required": ["preset"]}}
    ways: list[Schema] = [named]
    if own := [name for name, its_kind in presets.items() if its_kind == kind]:
        ways.append({"required": ["preset"], "properties": {"preset": {"enum": own}}, **unnamed})
    if kind == "differential":
        ways.append({"allOf": [unnamed, no_preset]})
    yield {"if": _any_of(ways), "then": {"properties": properties, "additionalProperties": False}}
    if required:
        yield {"if": named | no_preset, "then": {"required": required}}


def _mapping(names: Schema, values: Schema) -> Schema:
    if "enum" in names:
        return {
            "type": "object",
            "properties": dict.fromkeys(names["enum"], values),
            "additionalProperties": False,
        }
    table = {"type": "object", "additionalProperties": values or True}
    return table if names == {"type": "string"} else table | {"propertyNames": names}


def _any_of(schemas: list[Schema]) -> Schema:
    return {"anyOf": schemas} if schemas[1:] else dict(schemas[0])


def _distinct(schemas: list[Schema]) -> list[Schema]:
    """By what they accept, whatever their descriptions."""
    return list(
        {
            json.dumps(schema | {"description": ""}, sort_keys=True): schema for schema in reversed(schemas)
        }.values()
    )
