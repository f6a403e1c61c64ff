"""Makes the cases of a generator's seeds."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from msgspec.structs import replace

from lanes.config.options import Options
from lanes.discover.case import Case, Generator


def generated_cases(generator: Generator, options: Options, wanted: Callable[[str], bool]) -> list[Case]:
    # The generator closes first, so that an error or Ctrl-C need not wait for those in flight.
    with ThreadPoolExecutor(max(1, options.jobs)) as pool, closing(generator):
        seeds = generator.settings.seeds(options.seed, options.count)
        chosen = {case_id: seed for seed in seeds for case_id in generator.ids(seed) if wanted(case_id)}
        cases = pool.map(generator.case, chosen, chosen.values())
        return [
            case if generator.settings.fixes(seed) else replace(case, made_up=True)
            for case, seed in zip(cases, chosen.values(), strict=True)
        ]
