"""Puts a qualification into words and tables, for the page and the terminal."""

from collections import Counter
from collections.abc import Iterator

from lanes.commands.release.decision import Decision
from lanes.commands.release.model import Qualification
from lanes.core.terminal_text import some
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
            yield requirement.lane, place.triple, tally(counts), "; ".join(hosts)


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
    required, cell = record.demand, ("Case", "Lane", "Mode", "Target")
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
    rows = [("[compiler]", required.compiler.version, required.compiler.digest)] if required.compiler else []
    rows += [("artifact", artifact.name, artifact.sha256) for artifact in required.artifacts]
    rows += [("corpus", sources.lane, sources.corpus) for sources in required.sources]
    for ran in record.ran:
        rows += [("image", ran.host.name, ran.host.image_id)] if ran.host and ran.host.image_id else []
        for tool in ran.tools:
            rows += [(f"{tool.role} of {ran.lane} on {ran.target}", tool.version, tool.digest)]
            rows += [("pack", f"{pack.name} {pack.version}", pack.digest) for pack in tool.packs]
    yield Listing("What was qualified", ("Part", "Name or version", "SHA-256"), tuple(dict.fromkeys(rows)))
