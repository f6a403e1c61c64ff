"""Resolves an alias by asking ssh itself, with a fallback config as the last resort."""

import getpass
import os
import re
import socket
import subprocess
from pathlib import Path

import msgspec

from lanes.core.errors import HarnessError, UsageError
from lanes.core.files import digest_of
from lanes.hosts.fallback import lab_folder

_FALLBACK_ALIASES = ("windows-dev", "linux-board")
_CONTACT_SECONDS = 15
_DESTINATION_OPTIONS = (
    "hostname",
    "port",
    "user",
    "identityfile",
    "hostkeyalias",
    "proxyjump",
    "proxycommand",
)


class Box(msgspec.Struct, frozen=True):
    """What `ssh -G` says of an alias."""

    alias: str
    config: str  # the file for `ssh -F`, or empty for the user's own
    options: dict[str, list[str]]
    borrowed: bool = False  # the user has no such alias, and the fallback config has

    def __str__(self) -> str:
        return f"{self.alias} ({self.option('user')}@{self.option('hostname')}:{self.port})"

    def option(self, name: str) -> str:
        value = self.options.get(name, [""])[0]
        return "" if value == "none" else value

    @property
    def port(self) -> int:
        return int(self.option("port"))

    @property
    def timeout(self) -> int:
        return int(self.option("connecttimeout") or 0) or _CONTACT_SECONDS

    @property
    def identity_files(self) -> list[Path]:
        return [self.path(file) for file in self.options.get("identityfile", []) if file != "none"]

    @property
    def in_lab(self) -> bool:
        """Whether it logs in with a key from beside the fallback config, by whatever name it was reached."""
        return any(file.parent == fallback_config().parent for file in self.identity_files)

    def expand(self, text: str) -> str:
        """Fills in ssh's tokens, which `ssh -G` leaves in some options."""
        tokens = {
            "%": "%",
            "d": str(Path.home()),
            "h": self.option("hostname"),
            "i": str(os.getuid()),
            "k": self.option("hostkeyalias") or self.option("host"),
            "L": socket.gethostname().split(".")[0],
            "l": socket.gethostname(),
            "n": self.option("host"),
            "p": self.option("port"),
            "r": self.option("user"),
            "u": getpass.getuser(),
        }
        return re.sub("%(.)", lambda token: tokens.get(token[1], token[0]), text)

    def path(self, text: str) -> Path:
        return Path(os.path.expandvars(os.path.expanduser(self.expand(text))))

    def jump(self) -> "Box | None":
        """The last hop before this box."""
        earlier, _, last = self.option("proxyjump").rpartition(",")
        if not last:
            return None
        destination = last if last.startswith("ssh://") or ":" not in last else f"ssh://{last}"
        return Box(last, self.config, _ask(destination, self.config, *(["-J", earlier] if earlier else [])))


def fallback_config() -> Path:
    """An ordinary ssh config, for users whose own lacks a default alias. `inv lab.up` writes one there."""
    return Path("/run", f"crosslane-lab-{digest_of(os.fsencode(lab_folder()))[:12]}", "ssh", "config")


def resolve(alias: str) -> Box:
    # An alias can end up in a ProxyCommand, which a shell runs.
    if not re.fullmatch(r"[\w.\[][\w.@:/%+\[\]-]*", alias):
        raise UsageError(f"{alias!r} is not an SSH alias.", "Give a Host of your ssh config, or USER@HOST.")
    config = os.environ.get("LANES_SSH_CONFIG", "")
    if alias not in _FALLBACK_ALIASES or _defines(config, alias):
        return Box(alias, config, _ask(alias, config))
    fallback = str(fallback_config())
    if not os.path.exists(fallback):
        raise HarnessError(
            f"The SSH alias '{alias}' is not defined.",
            f"Add `Host {alias}` to {config or '~/.ssh/config'}, name another with --host, "
            "or run the task `lab.up`.",
        )
    return Box(alias, fallback, _ask(alias, fallback), borrowed=True)


def run_openssh(*command: str) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise HarnessError(f"{command[0]} did not run: {error}.", "Install the OpenSSH client.") from None


def _defines(config: str, alias: str) -> bool:
    """Whether ssh treats the alias differently from a name that nobody has heard of."""

    def treatment(name: str) -> list[list[str]]:
        options = _ask(name, config, "-o", "CanonicalizeHostname=no")
        return [
            [value.replace(name, alias) for value in options.get(key, [])] for key in _DESTINATION_OPTIONS
        ]

    return treatment(alias) != treatment("crosslane-undefined")


def _ask(destination: str, config: str, *flags: str) -> dict[str, list[str]]:
    done = run_openssh("ssh", "-G", "-T", *(["-F", config] if config else []), *flags, "--", destination)
    if done.returncode != 0:
        raise UsageError(
            f"ssh cannot resolve '{destination}': {done.stderr.decode(errors='replace').strip()}",
            f"Fix {config or '~/.ssh/config'}.",
        )
    options: dict[str, list[str]] = {}
    for line in done.stdout.splitlines():
        name, _, value = os.fsdecode(line).partition(" ")
        options.setdefault(name, []).append(value)
    return options
