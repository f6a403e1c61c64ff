"""Where a command may write, and how a runner is told."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property

import msgspec

from lanes.core.observation import Ending, Observation, Output

# These are links into /private on every Mac. A path for a remote one cannot be resolved here.
_MAC_LINKS = re.compile(r"^/(?=(?:tmp|var|etc)(?:/|$))")
_MAC_DEVICES = r'(regex #"^/dev/(null|zero|u?random|tty.*|ptmx|fd/[0-9]+|std(out|err)|dtracehelper)$")'


class Confinement(msgspec.Struct, frozen=True, dict=True):
    """The longest path that holds a file decides for it. A `writable` folder is made if it is missing.

    A `strict` command may write nowhere else, and may signal only its own processes.
    """

    writable: tuple[str, ...] = ()
    read_only: tuple[str, ...] = ()
    strict: bool = False

    @cached_property
    def fields(self) -> tuple[str, ...]:
        rules = [*(f"+{path}" for path in self.writable), *(f"-{path}" for path in self.read_only)]
        return ("1" if self.strict else "0", str(len(rules)), *rules)

    def with_sandbox_exec(self, argv: Sequence[str], env: Mapping[str, str]) -> tuple[str, ...]:
        """The command for macOS, where paths must be real ones and the last rule that matches decides."""
        rules = [*(("deny", path) for path in self.read_only), *(("allow", path) for path in self.writable)]
        rules = [(action, _MAC_LINKS.sub("/private/", path)) for action, path in rules]
        rules.sort(key=lambda rule: len(rule[1]))
        profile = ["(version 1)", "(allow default)"]
        if self.strict:
            profile += ["(deny signal)", "(allow signal (target same-sandbox))"]
            profile += ["(deny file-write*)", f"(allow file-write-data {_MAC_DEVICES})"]
        parameters = []
        for number, (action, path) in enumerate(rules):
            profile.append(f'({action} file-write* (subpath (param "PATH{number}")))')
            parameters += ["-D", f"PATH{number}={path}"]
        # System Integrity Protection takes these variables from any program under /usr/bin.
        stripped = [f"{name}={value}" for name, value in env.items() if name.startswith(("DYLD_", "LD_"))]
        restore = ["/usr/bin/env", *stripped] if stripped else []
        return ("/usr/bin/sandbox-exec", "-p", "".join(profile), *parameters, "--", *restore, *argv)


def through_sandbox_exec(seen: Observation) -> Observation:
    """sandbox-exec reports a program that it cannot start with an exit status of its own."""
    said = seen.stderr.read(0, 1000) or seen.stdout.read(0, 1000)
    if seen.ending != Ending("exit", os.EX_OSERR) or not said.startswith(b"sandbox-exec: execvp()"):
        return seen
    detail = said.strip().rpartition(b": ")[2].decode(errors="replace")
    return Observation(Output(), Output(), Ending("not-started", detail=detail))
