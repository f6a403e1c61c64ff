"""Prints, for a seed, a program that tries the language and its library with awkward arguments.

Each line of the program is one try from explore.toml, and needs no other line. What it prints starts with the
try's name, by which `fuzz` tells one finding from another.
"""

import re
import sys
import tomllib
from pathlib import Path
from random import Random

LINES = 30
TABLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
VALUES: dict[str, list[str]] = TABLES["values"]
TRIES: dict[str, str] = TABLES["tries"]


def value(random: Random, kind: str) -> str:
    if kind in VALUES:
        return random.choice(VALUES[kind])
    values = VALUES[kind.removesuffix("s")]
    if chosen := random.choices(values, k=random.randrange(6)):
        return f"[{', '.join(chosen)}]"
    return "([] as string[])" if values[0][0] == '"' else "([] as number[])"


def line(random: Random, name: str, number: int) -> str:
    text = re.sub(
        r"«(\w+)»", lambda hole: str(number) if hole[1] == "id" else value(random, hole[1]), TRIES[name]
    )
    declarations, _, code = text.rpartition(" ¶ ")
    code = code if "print(" in code else f"print({code});"
    caught = 'if (e instanceof Error) print("throws", e.name);'
    whole = f"{declarations} try {{ {code} }} catch (e) {{ {caught} }}".lstrip()
    return whole.replace("print(", f'console.log("{name}", ').replace("json(", "JSON.stringify(")


def main() -> None:
    random = Random(int(sys.argv[1]))
    for number, name in enumerate(random.sample(list(TRIES), LINES)):
        print(line(random, name, number))


sys.stdout.reconfigure(encoding="utf-8")
main()
