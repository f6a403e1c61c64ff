"""Makes the probes of one seed, mostly from those that both sides have accepted."""

from collections.abc import Sequence
from random import Random

from lanes.core.syntax import Syntax
from lanes.triage.mutation.literals import other_number, other_string
from lanes.triage.mutation.vocabulary import HOLE, Probe, Vocabulary
from lanes.triage.tokens import tokens

_MOST_VALUES, _MOST_NAMES, _MOST_ORIGINALS = 100, 30, 8
_LONGEST_RESULT = 50  # bytes, of a probe that becomes an operand of others
_MOST_OPERANDS = 8


class Probes:
    """First try each of `candidates`, and pass those that both sides show alike to `add_value`."""

    def __init__(
        self, random: Random, sources: Sequence[Vocabulary], syntax: Syntax, printing: bytes
    ) -> None:
        """What has the text `printing` is left out, as a probe is to print only its value."""
        self._random, self.syntax = random, syntax
        values = list(dict.fromkeys(value for source in sources for value in source.values))
        values = [value for value in values if printing not in value]
        self.candidates = random.sample(values, min(len(values), _MOST_VALUES))
        found: dict[bytes, list[Probe]] = {}
        for probe in (probe for source in sources for probe in source.probes):
            if printing not in probe.text:
                found.setdefault(probe.name, []).append(probe)
        self._found = dict(random.sample(list(found.items()), min(len(found), _MOST_NAMES)))
        self._accepted: dict[bytes, list[Probe]] = {}
        # By their first token's kind, so that a few lists are not lost among many numbers.
        self._values: dict[bytes, list[bytes]] = {b"number": [b"0", b"1"]}
        self._literals: dict[str, list[bytes]] = {"number": [], "string": []}
        self._results: list[bytes] = []
        self._avoided: list[bytes] = []
        self._texts: set[bytes] = set()

    def originals(self) -> list[Probe]:
        """Those that stand whole in the corpus."""
        whole = ([one for one in probes if all(one.operands)] for probes in self._found.values())
        return [one for probes in whole for one in probes[:_MOST_ORIGINALS] if self.wants(one)]

    def add_value(self, value: bytes) -> None:
        found = tokens(value, self.syntax)
        kind = found[0].text if found[0].kind == "bracket" else found[0].kind.encode()
        self._values.setdefault(kind, []).append(value)
        for token in found:
            self._literals.get(token.kind, []).append(token.text)

    def accept(self, probe: Probe) -> None:
        """Both sides gave it the same value."""
        self._accepted.setdefault(probe.name, []).append(probe)
        if len(probe.text) <= _LONGEST_RESULT:
            self._results.append(probe.text if probe.is_call else b"(%s)" % probe.text)

    def drop(self, name: bytes) -> None:
        self._found.pop(name, None)

    def avoid(self, text: bytes) -> None:
        """For a part that makes the sides differ wherever it stands."""
        self._avoided.append(text)

    def wants(self, probe: Probe) -> bool:
        text = probe.text
        return probe.name in self._found and not any(avoided in text for avoided in self._avoided)

    def parts_of(self, probe: Probe) -> list[bytes]:
        """Its operands and their numbers, the shortest first."""
        numbers = [one.text for one in tokens(probe.text, self.syntax) if one.kind == "number"]
        return sorted(dict.fromkeys([*numbers, *probe.operands]), key=len)

    def batch(self, size: int) -> list[Probe]:
        """Up to so many new ones."""
        names = list(self._found)
        weights = [4 if name in self._accepted else 1 for name in names]
        made = [self._probe(name) for name in self._random.choices(names, weights, k=size)] if names else []
        new = {probe.text: probe for probe in made if probe.text not in self._texts and self.wants(probe)}
        self._texts.update(new)
        return list(new.values())

    def _probe(self, name: bytes) -> Probe:
        random = self._random
        is_fresh = name not in self._accepted or random.random() < 0.3
        probe = random.choice(self._found[name] if is_fresh else self._accepted[name])
        operands = [one or self._value() for one in probe.operands]
        for _ in range(random.choice((0, 1, 1) if is_fresh else (1, 1, 2))):
            chance = random.random() if probe.is_call else 1
            if not operands or (chance < 0.15 and len(operands) < _MOST_OPERANDS):
                operands.append(self._value())
            elif chance < 0.22 and len(operands) > probe.form.count(HOLE):
                operands.pop()
            else:
                at = random.randrange(len(operands))
                operands[at] = self._varied(operands[at]) if random.random() < 0.6 else self._value()
        return probe._replace(operands=tuple(operands))

    def _value(self) -> bytes:
        random, chance = self._random, self._random.random()
        if chance < 0.25:
            return self._varied(b"1")
        if chance < 0.35 and self._results:
            return random.choice(self._results)
        value = random.choice(random.choice(list(self._values.values())))
        return self._varied(value) if chance < 0.5 else value

    def _varied(self, value: bytes) -> bytes:
        """With another literal in place of one of its own."""
        literals = [one for one in tokens(value, self.syntax) if one.kind in self._literals]
        if not literals:
            return self._value()
        old = self._random.choice(literals)
        if old.kind == "number":
            new = other_number(self._random, old.text, self._literals["number"])
            may_negate = value[: old.start].rstrip()[-1:] in b"([,:" and value[old.end :][:1] in b")],"
            new = b"-" + new if may_negate and self._random.random() < 0.3 else new
        elif old.text[:1] in b"'\"" and old.text[:3] not in (b"'''", b'"""'):
            quoted = [one for one in self._literals["string"] if one[:1] in b"'\"" and one.isascii()]
            new = other_string(self._random, old.text, quoted)
        else:
            return self._value()
        return value[: old.start] + new + value[old.end :]
