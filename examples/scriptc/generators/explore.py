"""Prints, for a seed, a program that tries strings, numbers and collections with awkward arguments.

Each line of its output starts with the operation's name, by which `fuzz` tells one finding from another.
"""

import re
import sys
from random import Random

STATEMENTS = 24
VALUES = {
    "index": ["0", "1", "2", "3", "5", "-1", "-2", "-9", "99", "1.5", "-0.5", "NaN", "Infinity", "-Infinity"],
    "small": ["0", "1", "2", "3", "7", "12", "2.9", "20"],
    "number": [
        *(
            "0",
            "-0",
            "1",
            "-1",
            "0.5",
            "-0.5",
            "1.5",
            "2.5",
            "-2.5",
            "0.1",
            "1.005",
            "123.456",
            "1e-7",
            "1e21",
        ),
        *("255", "2147483647", "2147483648", "-2147483649", "4294967296", "9007199254740991", "5e-324"),
        *("0.49999999999999994", "1.7976931348623157e308", "NaN", "Infinity", "-Infinity"),
    ],
    "text": [
        *(
            '""',
            '" "',
            '"a"',
            '"b"',
            '"abc"',
            '"a,b,,c"',
            '","',
            '"aXbxa"',
            '" \\t pad\\u00a0\\ufeff"',
            '"$&"',
        ),
        *('"café"', '"straße"', '"İstanbul"', '"ΟΔΟΣ"', '"ǅ"', '"a\\0b"', '"日本語"', '"\\uff5e"', '"a😀b"'),
    ],
    "numeral": [
        *('""', '" 12 "', '"-0"', '"0x1f"', '"-0x1f"', '"0b11"', '"0o17"', '"017"', '"1e3"', '"1e"', '".5"'),
        *('"5."', '"+7px"', '"1_000"', '"Infinity"', '"infinity"', '"1e400"', '"9007199254740993"', '"\\n3"'),
    ],
    "pattern": [
        "/a/",
        "/b*/g",
        "/(a)|(b)/",
        "/^|$/g",
        "/\\s+/g",
        "/./gu",
        "/./g",
        "/[^a]/gi",
        "/(?<=a)/g",
        "/ß/i",
    ],
    "json": [
        *("'[1,]'", """'{"b":1,"2":2,"1":3}'""", """'{"a":1,"a":2}'""", "'-0'", "'1E2'", "' null '", "'01'"),
        *(r"""'"\\ud800"'""", r"""'"\\u2028\\/"'""", """'{"__proto__":1}'""", "'[[],{}]'", "'1e999'"),
    ],
    "date": [
        *('"2020-02-30"', '"2020-02-29T24:00:00Z"', '"2020-13-01"', '"+275760-09-13T00:00:00Z"', '"2020-01"'),
        *('"2001-02-03T04:05:06.789+01:30"', '"March 7, 2021 10:00 GMT"', '"-000000-01-01"', '"1999"'),
    ],
    "escaped": [
        '"%"',
        '"%41%c3%a9"',
        '"%C0%80"',
        '"%ED%A0%80"',
        '"a+b%20"',
        '"%F0%9F%98%80"',
        '"YQ"',
        '"YQ= ="',
    ],
    "radix": ["0", "1", "2", "8", "10", "16", "36", "37"],
}
# `<kind>` stands for a value of VALUES, and `<kinds>` for an array of them.
OPERATIONS = {
    **{f"string.{name}": f"<text>.{name}(<index>)" for name in ("charAt", "charCodeAt")},
    "string.at": "<text>.at(<index>) ?? 'none'",
    **{f"string.{name}": f"<text>.{name}(<index>, <index>)" for name in ("slice", "substring")},
    **{
        f"string.{name}": f"<text>.{name}(<text>, <index>)"
        for name in ("indexOf", "includes", "startsWith", "endsWith")
    },
    **{f"string.{name}": f"<text>.{name}(<small>, <text>)" for name in ("padStart", "padEnd")},
    **{
        f"string.{name}": f"<text>.{name}()"
        for name in ("trim", "trimStart", "trimEnd", "toUpperCase", "toLowerCase")
    },
    "string.split": "<text>.split(<text>, <index>)",
    "string.repeat": "<text>.repeat(<small>)",
    "string.compare": "<text> < <text>",
    "string.spread": "[...<text>]",
    "string.fromCharCode": "String.fromCharCode(<number>)",
    "string.encode": "encodeURIComponent(<text>)",
    "string.decode": "decodeURIComponent(<escaped>)",
    "string.atob": "atob(<escaped>)",
    "string.lastIndexOf": "<text>.lastIndexOf(<text>)",
    "string.localeCompare": "<text>.localeCompare(<text>)",
    "string.codePointAt": "<text>.codePointAt(<index>) ?? -1",
    "regexp.replace": "<text>.replace(<pattern>, <text>)",
    "regexp.split": "<text>.split(<pattern>)",
    "regexp.search": "<text>.search(<pattern>)",
    "date.parse": "Date.parse(<date>)",
    "date.UTC": "Date.UTC(<index>, <index>, <number>)",
    "date.toISOString": "new Date(<number>).toISOString()",
    "number.toExponential": "<number>.toExponential()",
    "bigint.convert": "`${BigInt(<numeral>)}`",
    "bigint.divide": "`${BigInt(<number>) / BigInt(<index>)}`",
    "number.convert": "Number(<numeral>)",
    "number.parseFloat": "parseFloat(<numeral>)",
    "number.parseInt": "parseInt(<numeral>, <radix>)",
    "number.toFixed": "<number>.toFixed(<small>)",
    "number.text": "`${<number> * <number>}`",
    "number.remainder": "<number> % <number>",
    "number.power": "<number> ** <number>",
    "number.shift": "[<number> << <number>, <number> >> <index>, <number> >>> <index>]",
    "number.bits": "[<number> & <number>, <number> ^ <number>, ~<number>]",
    **{
        f"Math.{name}": f"Math.{name}(<number>)"
        for name in (
            "round",
            "trunc",
            "ceil",
            "sign",
            "fround",
            "clz32",
            "sqrt",
            "cbrt",
            "exp",
            "log2",
            "sin",
        )
    },
    **{
        f"Math.{name}": f"Math.{name}(<number>, <number>)"
        for name in ("max", "min", "imul", "hypot", "atan2")
    },
    "array.at": "<numbers>.at(<index>) ?? 'none'",
    "array.slice": "<numbers>.slice(<index>, <index>)",
    "array.splice": "<numbers>.splice(<index>, <index>)",
    "array.toSpliced": "<texts>.toSpliced(<index>, <index>, <text>)",
    "array.with": "<numbers>.with(<index>, <number>)",
    "array.fill": "<numbers>.fill(<number>, <index>, <index>)",
    "array.copyWithin": "<numbers>.copyWithin(<index>, <index>, <index>)",
    **{
        f"array.{name}": f"<numbers>.{name}(<number>, <index>)"
        for name in ("indexOf", "lastIndexOf", "includes")
    },
    "array.from": "Array.from({ length: Math.min(<index>, 9) }, (_, at) => at)",
    "array.pop": "<numbers>.pop() ?? 'none'",
    "array.index": "<numbers>[<index>] ?? -7",
    "array.max": "Math.max(...<numbers>)",
    "bytes.slice": "new Uint8Array(<smalls>).slice(<index>, <index>).join(',')",
    "bytes.decode": "new TextDecoder().decode(new Uint8Array(<numbers>))",
    "array.join": "<numbers>.join(<text>)",
    "array.sort": "<texts>.sort()",
    "array.toSorted": "<smalls>.toSorted((a, b) => Math.floor(a) % 3 - Math.floor(b) % 3)",
    "array.reduce": "<numbers>.reduce((a, b) => a - b)",
    "bytes.convert": "new Uint8Array(<numbers>).join(',')",
    "set.order": "[...new Set(<numbers>)].map((value) => `${1 / value}`)",
    "set.union": "[...new Set(<texts>).union(new Set(<texts>))]",
    "set.intersection": "[...new Set(<smalls>).intersection(new Set(<smalls>))]",
    "map.order": "tally(<numbers>)",
    "object.order": "keysOf([...<numerals>, ...<texts>, `${<small>}`])",
    "json.parse": "JSON.stringify(JSON.parse(<json>))",
    "json.stringify": "JSON.stringify(<texts>, null, 1)",
}
PRELUDE = """\
function show(value: unknown): string {
  if (typeof value === "number") return Object.is(value, -0) ? "-0" : `${value}`;
  return JSON.stringify(value);
}
function attempt(label: string, operation: () => string): void {
  try {
    console.log(`${label} -> ${operation()}`);
  } catch (error) {
    console.log(`${label} -> throws ${error instanceof Error ? error.name : "a value"}`);
  }
}
function number(value: number): number { return value; }
function text(value: string): string { return value; }
function numbers(values: number[]): number[] { return values; }
function texts(values: string[]): string[] { return values; }
function tally(values: number[]): string[] {
  const counts = new Map<number, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  const lines: string[] = [];
  counts.forEach((count, value) => { lines.push(`${1 / value}:${count}`); });
  return lines;
}
function keysOf(names: string[]): string[] {
  const record: Record<string, number> = {};
  for (const name of names) record[name] = 1;
  return Object.keys(record);
}
"""


def value(random: Random, kind: str) -> str:
    """It passes through a function, so that it has a wide type and is no constant to the front end."""
    single = kind.removesuffix("s")
    if kind == "pattern":
        return random.choice(VALUES[kind])
    wrapper = "text" if VALUES[single][0][0] in "'\"" else "number"
    if kind == single:
        return f"{wrapper}({random.choice(VALUES[kind])})"
    return f"{wrapper}s([{', '.join(random.choices(VALUES[single], k=random.randrange(7)))}])"


def main() -> None:
    random = Random(int(sys.argv[1]))
    print(PRELUDE)
    for name in random.choices(list(OPERATIONS), k=STATEMENTS):
        code = re.sub(r"<([a-z]+)>", lambda kind: value(random, kind[1]), OPERATIONS[name])
        print(f'attempt("{name}", () => show({code}));')


sys.stdout.reconfigure(encoding="utf-8")
main()
