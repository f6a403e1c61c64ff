"""The cases of a suite that has a `generator` table."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from lanes.config.options import Options
from lanes.discover.case import Case, Suite
from lanes.discover.command_generator import CommandGenerator
from lanes.kinds.contract.suite import ContractSuite
from lanes.kinds.contract.drivers import ContractGenerator
from lanes.discover.generator import Generator


def generator_of(suite: Suite) -> Generator:
    return ContractGenerator(suite) if isinstance(suite, ContractSuite) else CommandGenerator(suite)


def default_ids(suite: Suite) -> list[str]:
    """The ids that a run without `--seed` and `--count` has. It generates nothing."""
    generator = generator_of(suite)
    return [case_id for seed in generator.settings.seeds() for case_id in generator.ids(seed)]


def generated_cases(suite: Suite, options: Options, wanted: Callable[[str], bool]) -> list[Case]:
    # The generator closes first, so that an error or Ctrl-C need not wait for those in flight.
    with ThreadPoolExecutor(max(1, options.jobs)) as pool, closing(generator_of(suite)) as generator:
        seeds = generator.settings.seeds(options.seed, options.count)
        chosen = {case_id: seed for seed in seeds for case_id in generator.ids(seed) if wanted(case_id)}
        return list(pool.map(generator.case, chosen, chosen.values()))
