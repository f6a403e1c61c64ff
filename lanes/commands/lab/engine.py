"""The lab's Docker engine with its registry, and the emulation that lets it run arm64 containers."""

import os
from contextlib import suppress
from pathlib import Path

from lanes.commands.lab import registry, services
from lanes.hosts.docker_engine import answers
from lanes.target.lab import ENGINE_LABEL, Lab

_QEMU_RULE = Path("/usr/lib/binfmt.d/qemu-aarch64.conf")

# With its own /run, /etc/docker and network it cannot meet the user's containerd, settings or bridge.
_SCRIPT = """
rm -rf /run/docker /run/docker.pid /run/containerd
if [ -d /etc/docker ]; then mount -t tmpfs none /etc/docker; fi
if [ -d /opt ]; then mount -t tmpfs none /opt; fi
dockerd --host unix:///run/docker.sock --data-root /run/lab/docker --cgroup-parent /{name} --label {label} \
    --bridge=none --iptables=false --ip-forward=false --ip-masq=false --log-level warn \
    --registry-mirror http://{mirror} &
"""


def script(lab: Lab) -> str:
    return registry.SCRIPT + _SCRIPT.format(name=lab.name, label=ENGINE_LABEL, mirror=registry.ADDRESS)


def start(lab: Lab) -> None:
    _emulate(lab)
    if services.is_current(lab, "engine", script(lab)) and answers(lab.docker_url):
        return
    services.stop(lab, "engine")
    services.start(lab, "engine", script(lab), lambda: answers(lab.docker_url), "--net")


def stop(lab: Lab) -> None:
    services.stop(lab, "engine")
    handlers = lab.runtime / "binfmt"
    if (handlers / lab.name).exists():
        (handlers / lab.name).write_text("-1")
    if os.path.ismount(handlers):
        services.call("umount", handlers)
    cgroups = Path("/sys/fs/cgroup")
    for parent in [cgroups / lab.name, *cgroups.glob(f"*/{lab.name}")]:
        for group, _, _ in os.walk(parent, topdown=False):
            with suppress(OSError):
                os.rmdir(group)


def _emulate(lab: Lab) -> None:
    """Each lab has its own mount and its own name for the handler, so none takes away another's."""
    handlers = lab.runtime / "binfmt"
    handlers.mkdir(exist_ok=True)
    if not os.path.ismount(handlers):
        services.call("mount", "-t", "binfmt_misc", "binfmt_misc", handlers)
    if not (handlers / lab.name).exists():
        rule = _QEMU_RULE.read_text().strip().split(":", 2)[2]
        (handlers / "register").write_text(f":{lab.name}:{rule}")
