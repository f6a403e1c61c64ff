"""Makes a record of inputs for a report from before there was one, out of the tools that it lists."""

from collections import defaultdict

from lanes.core.files import digest_of
from lanes.core.inputs import Inputs, ToolInputs
from lanes.report.model import TargetRecord


def upgraded_inputs(target: TargetRecord) -> dict[str, Inputs]:
    """One record for all suites, since such a report does not say which had which tool."""
    compilers = [tool for tool in target.tools if tool.role.startswith(("compiler", "libraries."))]
    if not compilers:
        return {}
    packs: dict[str, str] = defaultdict(str)
    for name, digest in sorted({(pack.name, pack.digest) for tool in compilers for pack in tool.packs}):
        packs[name] += digest
    compiler = ToolInputs(
        command=digest_of(sorted({tool.command for tool in compilers})),
        files=digest_of(sorted({tool.digest for tool in compilers})),
        packs=dict(packs),
    )
    oracles = {digest_of([tool.inputs, tool.packs]) for tool in target.tools if tool.role == "oracle"}
    return {"": Inputs(compiler, ToolInputs(files=digest_of(sorted(oracles))))}
