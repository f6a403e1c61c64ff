"""Finds the commit of the compiler that broke a case, by driving `git bisect run` in a scratch clone."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from lanes.build.prepare import run_prepare
from lanes.config.options import Options
from lanes.config.project import Project, load_project
from lanes.core.errors import HarnessError, Status, UsageError, suggest
from lanes.core.git import git, git_environment
from lanes.core.terminal_text import progress, say
from lanes.discover.staging import staging_folder
from lanes.judge.fingerprint import Fingerprint
from lanes.plan import Plan
from lanes.report.history import read_history
from lanes.run.host import with_target_of_box
from lanes.run.outcome import Outcome
from lanes.triage import revision
from lanes.triage.failure import Subject
from lanes.triage.revision import Scratch, UnbuiltError, settings_of

_SHOWN = 20


def subject_of(folder: str, options: Options, case: str) -> Subject:
    """For a case that no run is named for. Without `case`, the one that failed last time."""
    project = load_project(folder)
    failed = read_history(project.root, options.lane).failed
    if not case and len(cases := {name for _, _, name in failed}) != 1:
        remedy = f"These failed last time: {', '.join(sorted(cases)[:_SHOWN])}." if cases else ""
        raise UsageError("'bisect' needs --case.", remedy or "Name the case that a commit broke.")
    case = case.removeprefix("./") or cases.pop()
    for (target, _, name), modes in failed.items():
        if name == case and target in (options.targets or [target]):
            options = replace(options, targets=(target,), modes=options.modes or (modes[0],))
    return Subject(str(project.root), options, case)


def bisect(subject: Subject, good: str, bad: str) -> Status:
    """What `inv bisect` does."""
    plan = with_target_of_box(subject.plan())
    project = plan.project
    repository = _repository(project)
    ends = {"--good": _commit(repository, "--good", good), "--bad": _commit(repository, "--bad", bad)}
    if not git(repository, "rev-list", "-1", ends["--bad"], "--not", ends["--good"]):
        raise UsageError(f"--bad {bad} has no commit that --good {good} lacks.", "Are they swapped?")
    _prepare_oracle(plan)
    staging_folder().mkdir(parents=True, exist_ok=True)
    # A container may write there, and a later run clears out what a killed one leaves.
    folder = tempfile.mkdtemp(prefix="bisect-", dir=staging_folder())
    try:
        base = os.path.commonpath([repository, project.root])
        scratch = Scratch(subject, repository, base, os.path.realpath(f"{folder}/tree"))
        quiet = ("--config", f"core.hooksPath={os.devnull}")
        git(folder, "clone", "--shared", "--no-checkout", *quiet, "--", repository, str(scratch.clone))
        scratch, fingerprint = _check_bad(
            scratch, ends["--bad"], plan.selected[0].modes, plan.targets[0].triple
        )
        _check_good(scratch, ends["--good"], fingerprint)
        git(scratch.clone, "bisect", "start", "--no-checkout", ends["--bad"], ends["--good"], "--")
        return _conclude(scratch, _run(scratch, fingerprint))
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _prepare_oracle(plan: Plan) -> None:
    """The oracle is today's, so it is prepared once, where it is. Each revision prepares its own compiler."""
    project, suite = plan.project, plan.suites[0]
    if not suite.tool("oracle", plan.lane.name):
        return
    table = project.settings.suites[suite.name]
    table = table | {"compiler": table.get("compiler", {}) | {"prepare": []}}
    project = replace(project, settings=replace(project.settings, suites={suite.name: table}))
    run_prepare(project, [(replace(plan.options, suites=(suite.name,)), plan.targets[:1])])


def _repository(project: Project) -> str:
    folder = project.root / settings_of(project).repository
    if not shutil.which("git"):
        raise HarnessError("git is not installed.", "Install it.")
    try:
        return git(folder, "rev-parse", "--show-toplevel")
    except HarnessError as error:
        raise UsageError(
            f"{folder} is not in a git repository: {error.remedy}",
            "Name the compiler's with `repository` under [bisect].",
        ) from None


def _commit(repository: str, flag: str, name: str) -> str:
    try:
        return git(repository, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except HarnessError:
        refs = git(repository, "for-each-ref", f"--count={_SHOWN}", "--format=%(refname:short)").split()
        raise UsageError(f"{flag} '{name}' is no commit of {repository}.", suggest(name, refs)) from None


def _try_end(scratch: Scratch, flag: str, commit: str) -> Outcome:
    try:
        return scratch.outcome(commit)
    except UnbuiltError as error:
        hint = (
            "Both ends must build. Only committed files are there: `prepare` under [compiler] or "
            "`build` under [bisect] makes the compiler, and `keep` lends files from today's tree."
        )
        raise UsageError(f"{flag} {scratch.name(commit)} does not build. {error}", hint) from None


def _check_bad(
    scratch: Scratch, commit: str, modes: tuple[str, ...], target: str
) -> tuple[Scratch, Fingerprint]:
    """Settles on the first mode in which the case fails."""
    for mode in modes:
        options = replace(scratch.subject.options, targets=(target,), modes=(mode,))
        subject = replace(scratch.subject, options=options)
        scratch = replace(scratch, subject=subject)
        outcome = _try_end(scratch, "--bad", commit)
        if (finding := outcome.finding) and (fingerprint := outcome.fingerprint()):
            if finding.verdict in ("oracle-failed", "oracle-unstable", "skipped"):
                raise UsageError(f"{subject.case} is {finding.verdict}: {finding.reason}.", "Fix that first.")
            progress(f"Bisecting {subject.case} [{mode}, {target}], {finding.verdict}: {finding.reason}")
            progress(f"  {scratch.name(commit)}: bad")
            return scratch, fingerprint
    raise UsageError(
        f"{scratch.subject.case} passes on {target} at --bad {scratch.name(commit)}.",
        "Name a revision where it fails. Changes that are not committed take no part.",
    )


def _check_good(scratch: Scratch, commit: str, fingerprint: Fingerprint) -> None:
    outcome = _try_end(scratch, "--good", commit)
    if finding := outcome.finding:
        alike = " Check too that [compiler] starts what the repository builds, and not an installed copy."
        raise UsageError(
            f"{scratch.subject.case} fails at --good {scratch.name(commit)}: {finding.reason}.",
            "Name a revision where it passes." + alike * (outcome.fingerprint() == fingerprint),
        )
    progress(f"  {scratch.name(commit)}: good")


def _run(scratch: Scratch, fingerprint: Fingerprint) -> str:
    """Returns what git said."""
    if len(_candidates(scratch)) == 1:
        return ""
    step = [
        sys.executable,
        "-P",
        "-m",
        revision.__name__,
        msgspec.json.encode((scratch, fingerprint)).decode(),
    ]
    # A session of its own, so that however Crosslane is told to stop, the step hears it once.
    with subprocess.Popen(
        ["git", "-C", str(scratch.clone), "bisect", "run", *step],
        env=git_environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            return process.communicate()[0].decode(errors="replace")
        except KeyboardInterrupt:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            process.communicate()
            raise


def _marked(scratch: Scratch, term: str) -> list[str]:
    return git(scratch.clone, "for-each-ref", "--format=%(objectname)", f"refs/bisect/{term}*").split()


def _candidates(scratch: Scratch) -> list[str]:
    """The commits that may be the first bad one, the one that is known to be bad first."""
    words = ("--topo-order", *_marked(scratch, "bad"), "--not", *_marked(scratch, "good"))
    return git(scratch.clone, "rev-list", *words).split()


def _conclude(scratch: Scratch, said: str) -> Status:
    candidates = _candidates(scratch)
    if not candidates or set(candidates[1:]) - set(_marked(scratch, "skip")):
        last = [line for line in said.splitlines() if not line.startswith(("running", "Bisecting", "["))]
        raise HarnessError("The bisection stopped before its end.", "\n".join(last[-3:]) or "See above.")
    if len(candidates) == 1:
        say(f"The first bad commit is {candidates[0]}")
        say(
            git(
                scratch.clone, "show", "--no-show-signature", "--stat", "--format=%an, %as%n%s", candidates[0]
            )
        )
        return Status.FINE
    say(f"The first bad commit is one of these {len(candidates)}. All but the last had to be skipped.")
    for commit in reversed(candidates):
        say(f"  {scratch.name(commit)}")
    return Status.FAILED
