"""Finds the expectations that pick one of several tests of a name by its place in the harness's report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from lanes.case.context import CaseContext
from lanes.judge.expectations import FILE_NAME, Index


def outdated_entries(
    context: CaseContext, mode: str, shared_names: Mapping[str, Sequence[str]]
) -> Iterator[str]:
    """A message for each entry that names `NAME` or `NAME (2)` where no result has that id.

    Which test it meant cannot be known, and it would otherwise stop matching without a word.
    """
    open_target, suite_id = context.open_target, context.case.id
    plan = open_target.workload
    entries = (*plan.expectations.skip, *plan.expectations.xfail)
    index = Index(entries)
    whole_suite = plan.blank_result(open_target.target.triple, context.case, mode)

    def covering(names: Iterable[str]) -> set[int]:
        cells = (replace(whole_suite, case=f"{suite_id}#{name}").cell for name in names)
        return {number for cell in cells for number, _ in index.covering(cell, open_target.hosts.emulated)}

    for shared, names in shared_names.items():
        by_place = [shared, *(f"{shared} ({place})" for place in range(2, len(names) + 1))]
        current = " or ".join(f"'{suite_id}#{name}'" for name in sorted(set(names)))
        for name in by_place:
            if covering([name]) - covering(names):
                yield (
                    f"{FILE_NAME} names '{suite_id}#{name}', but several tests are called {shared}, "
                    f"and their order does not tell them apart. Write {current} in its place."
                )
