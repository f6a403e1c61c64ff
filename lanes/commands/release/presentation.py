"""Puts a qualification into words and tables, for the page and the terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator

from lanes.commands.release.decision import Decision
from lanes.commands.release.model import Qualification, Requirement, Sources
from lanes.core.terminal_text import shell_line, some
from lanes.report.model import ToolRecord
from lanes.report.overview import Headline, Listing, tally


def headline(record: Qualification, decision: Decision) -> Headline:
    return Headline(
        title="Release qualification",
        answer="Qualified" if record.qualified else "Not qualified",
        fine=record.qualified,
        reasons=record.reasons,
        listings=tuple(listing for listing in _listings(record, decision) if listing.rows),
    )


def requirement_rows(record: Qualification, decision: Decision) -> Iterator[tuple[str, ...]]:
    for requirement in record.demand.needs:
        for place in requirement.places:
            ran = (ran for ran in record.ran if (ran.lane, ran.target) == (requirement.lane, place.triple))
            hosts = dict.fromkeys(str(one.host or "build only") for one in ran)
            counts = Counter(result.verdict for result in decision.results(requirement, place))
            yield _lane(requirement), place.triple, tally(counts), "; ".join(hosts)


def caveats(record: Qualification, decision: Decision) -> list[str]:
    """What a reader should know even when the release qualifies."""
    found: dict[tuple[str, str], dict[str, None]] = {}
    for requirement in record.demand.needs:
        for cases in requirement.cases:
            texts = ["it has a build of its own, not that of [compiler]"] if cases.own_build else []
            texts += [f"{cases.undeclared}, so the digests may miss a file"] if cases.undeclared else []
            for text in texts:
                found.setdefault((requirement.lane, text), {})[cases.suite] = None
    erased: dict[tuple[str, str], dict[str, None]] = {}
    for result in decision.required:
        for rule in result.erased:
            erased.setdefault((result.lane, f"the rule '{rule}' erased the whole output"), {})[
                result.case
            ] = None
    lines = [f"Caveat for {', '.join(suites)} ({lane}): {text}." for (lane, text), suites in found.items()]
    lines += [f"Caveat for {some(cases)} ({lane}): {text}." for (lane, text), cases in erased.items()]
    return lines + [
        f"Caveat for the {lane} lane: it has no `canary`, so nothing shows that its builds are instrumented."
        for lane in dict.fromkeys(
            requirement.lane for requirement in record.demand.needs if requirement.lacks_canary
        )
    ]


def _listings(record: Qualification, decision: Decision) -> Iterator[Listing]:
    cell = ("Case", "Lane", "Mode", "Target")
    yield Listing("Required", ("Lane", "Target", "Cells", "Host"), tuple(requirement_rows(record, decision)))
    yield Listing("Caveats", ("Caveat",), tuple((text,) for text in caveats(record, decision)))
    yield Listing(
        "Since the baseline",
        ("Change", *cell, "Before", "After"),
        tuple(
            (one.kind, one.case, one.lane, one.mode, one.target, one.before, one.after)
            for one in record.changes or ()
            if one.kind != "new"
        ),
    )
    yield Listing(
        "Skips and expected failures",
        ("Verdict", *cell, "Reason"),
        tuple((one.verdict, one.case, one.lane, one.mode, one.target, one.reason) for one in record.waivers),
    )
    yield Listing("What was qualified", ("Part", "Name or version", "SHA-256"), _numbered(_parts(record)))


def _parts(record: Qualification) -> Iterator[tuple[str, str, str]]:
    required = record.demand
    if required.compiler:
        yield "[compiler]", _name(required.compiler), required.compiler.digest
    yield from (("artifact", one.name, one.sha256) for one in required.artifacts)
    for sources in required.sources:
        yield f"corpus of {_lane(sources)}", some(sources.covers), sources.corpus
    for ran in record.ran:
        if ran.host and ran.host.image_id:
            part = "launcher" if ran.host.kind == "local" else "image"
            yield f"{part} for {ran.target}", ran.host.name or ran.host.emulation, ran.host.image_id
        for tool in ran.tools:
            yield f"{tool.role} of {ran.lane} on {ran.target}", _name(tool), tool.digest
            yield from ((f"pack {one.name}", f"{one.name} {one.version}", one.digest) for one in tool.packs)


def _name(tool: ToolRecord) -> str:
    """A tool without a `version` is known by its command."""
    return tool.version.strip() or shell_line(tool.command)


def _lane(part: Requirement | Sources) -> str:
    """The lane, with the modes and suites to which a requirement narrows it."""
    narrowed = ", ".join((*part.modes, *part.suites))
    return f"{part.lane} ({narrowed})" if narrowed else part.lane


def _numbered(parts: Iterable[tuple[str, str, str]]) -> tuple[tuple[str, ...], ...]:
    """Each row once. Rows that differ but have one title, as the tools of two suites do, get numbers."""
    rows = dict.fromkeys(parts)
    totals, seen = Counter(title for title, _, _ in rows), Counter[str]()
    numbered = []
    for title, *rest in rows:
        seen[title] += 1
        numbered.append((f"{title}, {seen[title]} of {totals[title]}" if totals[title] > 1 else title, *rest))
    return tuple(numbered)
