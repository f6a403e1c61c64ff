"""Writes all that a bug report needs into one folder."""

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from lanes.config.project import FILE_NAME
from lanes.core.errors import UsageError
from lanes.core.files import climb
from lanes.core.terminal_text import printable, shell_line
from lanes.discover.neighbours import with_neighbours
from lanes.kinds.diagnostics.suite import Diagnostics
from lanes.report.folder import RunFolder
from lanes.report.model import Report, Result, Run
from lanes.report.ownership import written_by_a_run
from lanes.report.text import explanation, program_name, rerun_command, title
from lanes.run.context import CaseContext
from lanes.run.launch import DeployedProgram
from lanes.run.outcome import Outcome
from lanes.run.results import with_outcome

SUMMARY = "repro.txt"
_LOGS = ("build.log", "stdout", "stderr")
_ENTRIES = ("sources", "binary", "oracle", "outputs")


def programs_of(context: CaseContext, mode: str) -> dict[str, DeployedProgram]:
    if isinstance(suite := context.case.suite, Diagnostics):
        return {"binary": suite.build(context, mode)}
    sides = {"binary": context.tools.compiler, "oracle": context.tools.oracle}
    return {name: context.build(side, mode) for name, side in sides.items() if side}


def write_repro(
    out: Path,
    context: CaseContext,
    outcome: Outcome,
    mode: str,
    run: Run,
    *,
    others: Sequence[Result] = (),
    before: str = "",
) -> Result:
    """`others` are the case's results in other cells, and `before` is the signature that it once had."""
    open_target = context.open_target
    check_out(out)
    for entry in _ENTRIES:
        shutil.rmtree(out / entry, ignore_errors=True)
    folder = RunFolder(out)
    cell = open_target.plan.blank_result(open_target.target.triple, context.case, mode)
    result = with_outcome(cell, outcome, folder)
    summary = "\n".join(_summary(run, result, context, outcome, before))
    (out / SUMMARY).write_text(f"{printable(summary)}\n", encoding="utf-8")
    _write_sources(out / "sources", context)
    _write_sides(out, context, outcome, mode)
    folder.write(Report(runs=[replace(run, cells=1 + len(others))], results=[result, *others]))
    return result


def sources_folder(out: Path, project: Path, case_id: str) -> Path:
    """Where the project's own folder is under `sources/`."""
    tails = (out.joinpath("sources", *project.parts[start:]) for start in range(len(project.parts), 0, -1))
    found = next((tail for tail in tails if (tail / FILE_NAME).is_file()), None)
    if not (found and written_by_a_run(out / SUMMARY)):
        raise UsageError(
            f"{out} does not have the sources of {case_id}.",
            "Name a folder that `repro` wrote, or one under bugs/ in the folder of a campaign.",
        )
    return found


def check_out(out: Path) -> None:
    """An older reproduction is replaced only as it was written. Its page was the last of its files."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not (written_by_a_run(out / SUMMARY) and written_by_a_run(page := out / "index.html")):
        raise UsageError(f"{out} is in use for something else.", "Name a new folder with --out.")
    written = page.stat().st_ctime_ns
    for entry in (SUMMARY, "stdin", *_ENTRIES):
        for path in (*(out / entry).rglob("*"), out / entry):
            if os.path.lexists(path) and path.lstat().st_ctime_ns > written:
                raise UsageError(
                    f"{path} has changed since it was written, and would be lost.",
                    f"Delete {out}, or name a new folder with --out.",
                )


def _write_sources(folder: Path, context: CaseContext) -> None:
    case, project = with_neighbours(context.case), context.open_target.project
    files = (case.source, *case.files, *context.tools.suite_files.files)
    # Files from above the project's folder keep their place in relation to it.
    root = folder.joinpath(
        *project.root.parts[len(project.root.parts) - climb(file.path for file in files) :]
    )
    root.mkdir(parents=True)
    shutil.copy(project.file, root)
    for file in files:
        (root / file.path).parent.mkdir(parents=True, exist_ok=True)
        (root / file.path).unlink(missing_ok=True)
        shutil.copy(file.origin, root / file.path)
    (folder.parent / "stdin").write_bytes(case.directives.stdin)


def _write_sides(out: Path, context: CaseContext, outcome: Outcome, mode: str) -> None:
    for name, deployed in programs_of(context, mode).items():
        program, folder = deployed.program, out / name
        folder.mkdir()
        for file in program.all_files:
            # What the build wrote goes in a folder of its own where it would take the name of a log.
            path = folder / ("built" if file.path.partition("/")[0] in _LOGS else "") / file.path
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file.origin, path)
        if program.log or program.failure:
            (folder / "build.log").write_bytes(program.log)
        if outcome.trials and (seen := getattr(outcome.trial, name, None)):
            for stream in ("stdout", "stderr"):
                with open(folder / stream, "wb") as written:
                    written.writelines(getattr(seen.raw or seen, stream).chunks())


def _summary(run: Run, result: Result, context: CaseContext, outcome: Outcome, before: str) -> Iterator[str]:
    open_target = context.open_target
    yield f"{result.verdict}: {title(result)}"
    yield from (f"  {line}" for line in explanation(result))
    yield f"\nsignature: {result.signature}" + (
        f" (it was {before})" if before not in ("", result.signature) else ""
    )
    yield f"host: {open_target.record.host or 'none, as it is only built'}"
    yield f"Crosslane: {run.crosslane}, {result.lane} lane"
    yield from (f"parameter: {name}={value}" for name, value in open_target.project.settings.params.items())
    yield f"again: {rerun_command(run, result, program_name())}"
    for name, deployed in programs_of(context, result.mode).items():
        program = deployed.program
        toolchain, record = program.toolchain, open_target.identities[program.toolchain].record
        yield f"\nThe {name}"
        yield f"  {toolchain.name} version: {record.version or 'not given'}"
        yield from ([f"  executable: SHA-256 {record.executable}"] if record.executable else [])
        yield from (f"  pack: {pack.name} {pack.version}" for pack in record.packs)
        if program.command:
            paths = {"output": f"{{build}}/{toolchain.output_name}", "tmp": "{build}/tmp"}
            values = {**toolchain.build_values, "source": program.spec.sources, **paths}
            yield f"  built in {open_target.project.root}, where {{build}} is an empty folder:"
            yield f"    {shell_line(program.command, toolchain.variables(values))}"
        if outcome.trials and outcome.trial and (seen := getattr(outcome.trial, name)):
            if deployed.native and open_target.native_host:
                command = context.command(open_target.native_host.session, "{run}", deployed)
                yield f"  run on this machine in {command.directory}, where {{run}} is a new folder:"
            else:
                command = context.command(open_target.host.session, outcome.trial.directory, deployed)
                yield f"  run in {command.directory}:"
            yield f"    {shlex.join(command.argv)}{' <stdin' if command.stdin else ''}"
            yield "  with just these variables:"
            yield from (f"    {key}={value}" for key, value in sorted(command.env.items()))
            yield f"  ended with: {seen.ending}"
