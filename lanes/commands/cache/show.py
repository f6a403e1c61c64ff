"""Shows the cache, and says what part it played in a run."""

import os
from collections import Counter

from lanes.build.store import Store
from lanes.core.patterns import compile_pattern
from lanes.core.terminal_text import one_line, say
from lanes.report.folder import read_report
from lanes.report.text import title

_SECTIONS = {"builds": "builds", "programs": "programs", "oracles": "oracle results"}


def show_cache(*, clear: bool = False) -> None:
    store = Store()
    if clear:
        store.clear()
    counts: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for _, size, path in store.entries():
        section = _SECTIONS.get(os.path.basename(os.path.dirname(path)), "notes on keys")
        counts[section] += 1
        sizes[section] += size
    say(f"{store.folder}: {sizes.total() / 2**20:.1f} MB of at most {store.limit >> 20} MB")
    for section in dict.fromkeys([*_SECTIONS.values(), *counts]):
        say(f"  {counts[section]:7} {section:15} {sizes[section] / 2**20:8.1f} MB")


def explain_misses(run: str, only: str) -> None:
    wanted = compile_pattern(only, "--filter").search
    results = [result for result in read_report(run).results if wanted(result.case)]
    for part, field in (("build", "build_cache"), ("oracle", "oracle_cache")):
        uses = [(result, use) for result in results if (use := getattr(result, field))]
        say(f"{part}: {sum(use == 'hit' for _, use in uses)} hits of {len(uses)}")
        for result, use in uses:
            if use != "hit":
                say(f"  {title(result)}: {one_line(use)}")
