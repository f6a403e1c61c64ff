"""Resolves an alias by asking ssh itself."""

import getpass
import os
import re
import shlex
import socket
import subprocess
from pathlib import Path

import msgspec

from lanes.core.errors import HarnessError, UsageError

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


class LoginError(HarnessError):
    """Crosslane cannot log in, though ssh may."""


class SshConfig(msgspec.Struct, frozen=True):
    file: str  # for `ssh -F`, or empty for the files that ssh reads by itself
    remedy: str = ""  # for when one of its hosts does not answer, if it has a better one than the usual

    def __str__(self) -> str:
        return self.file or "~/.ssh/config"

    @property
    def flags(self) -> list[str]:
        return ["-F", self.file] if self.file else []


class Destination(msgspec.Struct, frozen=True):
    """What `ssh -G` says of an alias."""

    alias: str
    config: SshConfig
    options: dict[str, list[str]]

    def __str__(self) -> str:
        return f"{self.alias} ({self.option('user')}@{self.option('hostname')}:{self.port})"

    def option(self, name: str) -> str:
        value = self.options.get(name, [""])[0]
        return "" if value == "none" else value

    @property
    def flags(self) -> list[str]:
        """What ssh needs to run a command of ours there, from any folder."""
        file = self.config.file
        config = ["-F", file if file == "none" else os.path.abspath(file)] if file else []
        return [*config, "-o", "RemoteCommand=none"] if self.option("remotecommand") else config

    @property
    def port(self) -> int:
        return int(self.option("port"))

    @property
    def timeout(self) -> int:
        return int(self.option("connecttimeout") or 0) or _CONTACT_SECONDS

    @property
    def identity_files(self) -> list[Path]:
        return [self.path(file) for file in self.options.get("identityfile", []) if file != "none"]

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

    def jump(self) -> "Destination | None":
        """The last hop before this host."""
        earlier, _, last = self.option("proxyjump").rpartition(",")
        if not last:
            return None
        hop = last if last.startswith("ssh://") or ":" not in last else f"ssh://{last}"
        return Destination(last, self.config, _ask(hop, self.config, *(["-J", earlier] if earlier else [])))


def users_config() -> SshConfig:
    return SshConfig(os.environ.get("LANES_SSH_CONFIG", ""))


def resolve(alias: str, config: SshConfig | None = None) -> Destination:
    """With no `config`, the user's is read."""
    # An alias can end up in a ProxyCommand, which a shell runs.
    if not re.fullmatch(r"[\w.\[][\w.@:/%+\[\]-]*", alias):
        raise UsageError(f"{alias!r} is not an SSH alias.", "Give a Host of your ssh config, or USER@HOST.")
    config = config or users_config()
    return Destination(alias, config, _ask(alias, config))


def ssh_command(destination: Destination, *flags: str) -> str:
    return shlex.join(["ssh", *destination.config.flags, *flags, destination.alias])


def command_host_remedy(destination: Destination) -> str:
    """Gives the `[hosts]` entry with which ssh itself carries the connection."""
    import tomlkit

    command = ["ssh", *destination.flags, "-T", destination.alias]
    entry = tomlkit.dumps({"hosts": {destination.alias: {"command": command}}}).strip()
    return f"If `{ssh_command(destination)}` logs in with no prompt, add this to lanes.toml:\n{entry}"


def run_openssh(*command: str) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise HarnessError(f"{command[0]} did not run: {error}.", "Install the OpenSSH client.") from None


def defines(config: SshConfig, alias: str) -> bool:
    """Whether ssh treats the alias differently from a name that nobody has heard of."""

    def treatment(name: str) -> list[list[str]]:
        options = _ask(name, config, "-o", "CanonicalizeHostname=no")
        return [
            [value.replace(name, alias) for value in options.get(key, [])] for key in _DESTINATION_OPTIONS
        ]

    return treatment(alias) != treatment("crosslane-undefined")


def _ask(destination: str, config: SshConfig, *flags: str) -> dict[str, list[str]]:
    done = run_openssh("ssh", "-G", "-T", *config.flags, *flags, "--", destination)
    if done.returncode != 0:
        raise UsageError(
            f"ssh cannot resolve '{destination}': {done.stderr.decode(errors='replace').strip()}",
            f"Fix {config}.",
        )
    options: dict[str, list[str]] = {}
    for line in done.stdout.splitlines():
        name, _, value = os.fsdecode(line).partition(" ")
        options.setdefault(name, []).append(value)
    return options
