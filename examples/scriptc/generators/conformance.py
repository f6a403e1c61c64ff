"""Prints, for a seed, a program that exercises the members that compat/fetch.toml calls static.

A member takes part in the scenarios that its row names. A row that names a scenario with no code for it
here is an error, so the profile cannot claim evidence that the program does not give.
"""

import argparse
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from random import Random

PROFILE = Path(__file__).parent.parent / "compat" / "fetch.toml"
VALUES = {
    "name": ['"a"', '"A"', '"X-Two"', '"x-two"', '"set-cookie"', '"Set-Cookie"', '"cookie"', '"b"'],
    "value": ['"1"', '"two"', '""', '" padded\\t"', '"a, b"', '"k=v"'],
    "any_name": ['"B"', '"MiXed"', '"!#$%"', "12", "true", "null", 'object("b")', '""', '"a b"', '"é"'],
    # No line ends around a value: they spoil all later steps (corpus/differences/header_newlines.ts).
    "any_text": ['" trimmed \\t"', '"\\t"', "-0", "1e21", "[1, 2]", 'object("v")', '"a\\nb"', '"€"'],
    "delay": ["60000", "60000.5", "-1", "NaN", '"5"', "null", "2 ** 32"],
    "reason": ['"stop"', '""', "0", "false", "null", 'new RangeError("late")'],
    "listener": ["first", "second", "third"],
    "options": ["false", "true", "{ once: true }", "{ capture: true }"],
    # Not `true`: Node ignores that when it removes a listener (corpus/differences/capture_flag.ts).
    "flag": ["false", "{ capture: false }", "{ capture: true }"],
}
# For each scenario, one step for each member. `<kind>` stands for a value of VALUES.
STEPS = {
    "arguments": {
        "Headers.append": (
            "headers.append(loose(1, <any_name>), loose(2, <any_text>)); return list(headers);"
        ),
        "Headers.set": "headers.set(loose(1, <any_name>), loose(2, <any_text>)); return list(headers);",
        "Headers.get": 'return headers.get(loose(1, <any_name>)) ?? "null";',
        "Headers.has": "return `${headers.has(loose(1, <any_name>))}`;",
        "Headers.delete": "headers.delete(loose(1, <any_name>)); return list(headers);",
        "AbortSignal.static.abort": "return state(AbortSignal.abort(<reason>));",
        "AbortSignal.static.any": "return state(AbortSignal.any([link(1, signal), link(2, stopped)]));",
        "AbortSignal.static.timeout": "return state(AbortSignal.timeout(loose(1, <delay>)));",
    },
    "abort-events": {
        "AbortController.constructor": "return state(new AbortController().signal);",
        "AbortController.signal": "return `${controller.signal === signal}`;",
        "AbortSignal.addEventListener": 'signal.addEventListener("abort", <listener>, <options>);',
        "AbortSignal.removeEventListener": 'signal.removeEventListener("abort", <listener>, <flag>);',
        "AbortSignal.onabort": "signal.onabort = <listener>;",
        "AbortSignal.dispatchEvent": "relay(signal);",
        "AbortController.abort": "controller.abort(<reason>); return state(signal);",
        "AbortSignal.aborted": "return `${signal.aborted}`;",
        "AbortSignal.reason": "return describe(signal.reason);",
        "AbortSignal.throwIfAborted": "signal.throwIfAborted();",
    },
    "traces": {
        "Headers.append": "headers.append(<name>, <value>); return list(headers);",
        "Headers.set": "headers.set(<name>, <value>); return list(headers);",
        "Headers.delete": "headers.delete(<name>); return list(headers);",
        "Headers.get": 'return headers.get(<name>) ?? "null";',
        "Headers.has": "return `${headers.has(<name>)}`;",
        "Headers.getSetCookie": "return JSON.stringify(headers.getSetCookie());",
        "Headers.forEach": "return list(headers);",
        "AbortController.abort": "controller.abort(<reason>); return state(signal);",
        "AbortSignal.addEventListener": 'signal.addEventListener("abort", <listener>, <options>);',
        "AbortSignal.removeEventListener": 'signal.removeEventListener("abort", <listener>, <flag>);',
        "AbortSignal.throwIfAborted": "signal.throwIfAborted();",
    },
}
PRELUDE = """\
function loose(place: number, value: unknown): unknown { console.log(`argument ${place}`); return value; }
function object(text: string): unknown {
  return { toString: () => { console.log(`converted ${text}`); return text; } };
}
function link(place: number, to: AbortSignal): AbortSignal { console.log(`argument ${place}`); return to; }
function first(event: Event): void { console.log(`listener first ${event.type}`); }
function second(event: Event): void { console.log(`listener second ${event.type}`); }
function third(event: Event): void { console.log(`listener third ${event.type}`); }
function describe(value: unknown): string {
  return value instanceof Error ? value.name : `${typeof value} ${String(value)}`;
}
function state(signal: AbortSignal): string { return `${signal.aborted} ${describe(signal.reason)}`; }
function list(headers: Headers): string {
  const pairs: string[] = [];
  // Two cookies would show corpus/differences/joined_cookies.ts in most traces, so getSetCookie covers them.
  headers.forEach((value, name) => { if (name !== "set-cookie") pairs.push(`${name}=${value}`); });
  return JSON.stringify(pairs);
}
function step(member: string, action: () => string): void {
  try {
    console.log(`${member} -> ${action()}`);
  } catch (error) {
    console.log(`${member} -> throws ${error instanceof Error ? error.name : "a value"}`);
  }
}
// The static build has no `new Event`, so this passes on one that another signal has fired.
function relay(signal: AbortSignal): void {
  const other = new AbortController();
  const fired: Event[] = [];
  other.signal.addEventListener("abort", (event) => { fired.push(event); });
  other.abort();
  console.log(`dispatched ${signal.dispatchEvent(fired[0])}`);
}
const stopped = AbortSignal.abort("early");
"""
# The static build has no `new Headers`, so they come from a response.
FRESH = """\
{
  const headers = new Response(null, { headers: { b: "0" } }).headers;
  const controller = new AbortController();
  const signal = controller.signal;"""


def members_by_scenario() -> dict[str, list[str]]:
    members: dict[str, list[str]] = {scenario: [] for scenario in STEPS}
    for member, row in tomllib.loads(PROFILE.read_text(encoding="utf-8-sig"))["members"].items():
        for suite, _, scenario in (name.partition(":") for name in row.get("scenarios", ())):
            if suite == "conformance" and row["status"] == "static":
                if member not in STEPS.get(scenario, ()):
                    raise SystemExit(f"The scenario '{scenario}' has no step for {member}.")
                members[scenario].append(member)
    return {scenario: names for scenario, names in members.items() if names}


def sequences(random: Random, scenario: str, members: list[str], traces: int) -> Iterator[list[str]]:
    """Every member is in each scenario at least once, whatever the seed."""
    if scenario == "traces":
        yield random.sample(members, len(members))
        yield from (random.choices(members, k=10) for _ in range(traces - 1))
    else:
        in_order = [member for member in STEPS[scenario] if member in members]
        yield [member for member in in_order for _ in range(4)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--traces", type=int, default=12)
    flags = parser.parse_args()
    random, scenarios = Random(flags.seed), members_by_scenario()
    # Type checks are off, since the point is to pass what the declarations do not allow.
    lines = ["// @ts-nocheck", *(f"// @scenario: {scenario}" for scenario in scenarios), PRELUDE]
    for scenario, members in scenarios.items():
        for sequence in sequences(random, scenario, members, flags.traces):
            lines.append(FRESH)
            for member in sequence:
                code = re.sub(
                    r"<(\w+)>", lambda kind: random.choice(VALUES[kind[1]]), STEPS[scenario][member]
                )
                code += "" if "return" in code else ' return "done";'
                lines.append(f'  step("{member}", () => {{ {code} }});')
            lines.append("}")
    print("\n".join(lines).encode("ascii", "backslashreplace").decode())


main()
