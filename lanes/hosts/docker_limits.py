"""A container's limits, and which of them an engine has refused. A rootless one may lack the cgroups."""

import os
import re
from typing import Any

from lanes.core.errors import HarnessError, UsageError

MEMORY_MB = 4096
PROCESSES = 4096
_VARIABLE = "LANES_DOCKER_MEMORY_MB"
# What Podman, crun and runc say. A limit on swap is part of the one on memory, so it is given up first.
_REFUSALS = {
    "swap": r"memory\.(swap|memsw)",
    "memory": r"memory\.(swap|memsw|max|limit_in_bytes)|set memory limit|controller .memory.|resource limits",
    "processes": r"pids\.max|set pids limit|controller .pids.|resource limits",
}


class Limits:
    def __init__(self) -> None:
        chosen = os.environ.get(_VARIABLE, "").strip()
        text = chosen or str(MEMORY_MB)
        if not (text.isdecimal() and len(text) < 10 and int(text) >= 16):
            raise UsageError(f"{_VARIABLE} is {text!r}.", "Give a whole number of MiB, 16 or more.")
        self._memory = int(text) << 20
        self._is_chosen = bool(chosen)
        self._refused: set[str] = set()

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments for docker-py's `create_host_config`."""
        settings = {} if "processes" in self._refused else {"pids_limit": PROCESSES}
        if "memory" not in self._refused:
            settings["mem_limit"] = self._memory
            settings["memswap_limit"] = -1 if "swap" in self._refused else self._memory
        return settings

    def give_up(self, said: str) -> str:
        """Drops the limit that the engine's words refuse, and returns its name. Empty if they refuse none."""
        for name, refusal in _REFUSALS.items():
            if name in self._refused or not re.search(refusal, said):
                continue
            if name == "memory" and self._is_chosen:
                raise HarnessError(
                    f"The engine cannot limit memory, as {_VARIABLE} asks: {said}",
                    "Unset it to run with no limit, or delegate the memory cgroup to the engine's user.",
                )
            self._refused.add(name)
            return name
        return ""
