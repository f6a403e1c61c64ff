"""Shows the cache, and says what part it played in a run."""

import os
from collections import Counter

from lanes.cache.store import Store
from lanes.config.patterns import compile_pattern
from lanes.printable import one_line, say
from lanes.report.folder import read_report
from lanes.report.text import title

_SHELVES = {"builds": "builds", "programs": "programs", "oracles": "oracle results"}


def show_cache() -> None:
    store = Store()
    counts: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for _, size, path in store.entries():
        shelf = _SHELVES.get(os.path.basename(os.path.dirname(path)), "notes on keys")
        counts[shelf] += 1
        sizes[shelf] += size
    say(f"{store.folder}: {sizes.total() / 2**20:.1f} MB of at most {store.limit >> 20} MB")
    for shelf in dict.fromkeys([*_SHELVES.values(), *counts]):
        say(f"  {counts[shelf]:7} {shelf:15} {sizes[shelf] / 2**20:8.1f} MB")


def explain_misses(run: str, only: str) -> None:
    wanted = compile_pattern(only, "--filter").search
    results = [result for result in read_report(run).results if wanted(result.case)]
    for part, field in (("build", "build_cache"), ("oracle", "oracle_cache")):
        uses = [(result, use) for result in results if (use := getattr(result, field))]
        say(f"{part}: {sum(use == 'hit' for _, use in uses)} hits of {len(uses)}")
        for result, use in uses:
            if use != "hit":
                say(f"  {title(result)}: {one_line(use)}")
