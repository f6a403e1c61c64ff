"""The stated exception to comparing raw bytes: a suite's named rules, applied to both sides."""

import re
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from lanes.config.project import Project
from lanes.config.schema import RuleSettings
from lanes.core.documents import Table, load_toml
from lanes.core.errors import UsageError, suggest
from lanes.core.folders import definitions
from lanes.core.observation import Observation, Output
from lanes.core.patterns import Pattern, compile_pattern


class _RuleSet(Table, frozen=True):
    rules: tuple[RuleSettings, ...]


class Rule(msgspec.Struct, frozen=True):
    settings: RuleSettings
    pattern: Pattern[bytes]


def load_rules(listed: Sequence[str | RuleSettings], project: Project, key: str) -> tuple[Rule, ...]:
    """A name stands for the rules in `normalizations/NAME.toml`."""
    rules = []
    for item in listed:
        sets = definitions("normalizations", project.root)
        if isinstance(item, str) and item not in sets:
            raise UsageError(
                f"{project.where(key)} names the unknown rule set '{item}'.", suggest(item, sets)
            )
        for settings in load_toml(sets[item], _RuleSet).rules if isinstance(item, str) else [item]:
            where = f"{project.where(key)}: the rule '{settings.name}'"
            pattern = compile_pattern(settings.pattern.encode(), where)
            try:
                pattern.sub(settings.replace.encode(), b"")
            except (re.error, IndexError) as error:
                raise UsageError(
                    f"{where} has a bad `replace`: {error}.", r"Groups are \1 or \g<name>."
                ) from None
            rules.append(Rule(settings, pattern))
    return tuple(rules)


def rewrite(data: bytes, rules: Sequence[Rule]) -> bytes:
    """Applies every rule, whatever its stream, as a compiler's log holds both."""
    for rule in rules:
        data = rule.pattern.sub(rule.settings.replace.encode(), data)
    return data


def _erasers(seen: Observation, rules: Sequence[Rule]) -> tuple[str, ...]:
    """The rules that between them match all of stdout, or all of stderr where stdout is empty."""
    stream = "stdout" if seen.stdout.size else "stderr"
    left, names = getattr(seen, stream).read(), []
    for rule in rules:
        if rule.settings.stream in (stream, "both"):
            before, left = left, rule.pattern.sub(b"", left)
            names += [rule.settings.name] if left != before else []
    return () if left.strip() else tuple(names)


def normalize(seen: Observation, rules: Sequence[Rule]) -> Observation:
    """Where a rule changes anything, the result names it and keeps the raw observation."""
    if not rules:
        return seen
    applied: dict[str, None] = {}

    def rewritten(output: Output, stream: str) -> Output:
        data = output.read()
        for rule in rules:
            if rule.settings.stream in (stream, "both"):
                before, data = data, rule.pattern.sub(rule.settings.replace.encode(), data)
                applied.update({rule.settings.name: None} if data != before else {})
        return Output(data)

    stdout, stderr = rewritten(seen.stdout, "stdout"), rewritten(seen.stderr, "stderr")
    driver = seen.driver and normalize(seen.driver, rules)
    names = (*applied, *(name for name in (driver.rules if driver else ()) if name not in applied))
    if not names:
        return seen
    return replace(
        seen, stdout=stdout, stderr=stderr, driver=driver, raw=seen, rules=names, erased=_erasers(seen, rules)
    )
