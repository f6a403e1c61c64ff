"""Engines with no images, each in namespaces of its own, beside a copy of the lab's registry."""

import os
import shutil
from contextlib import contextmanager

import pytest

from lanes.commands.lab import engine, images, registry, services
from lanes.hosts.docker_engine import answers
from lanes.target.lab import Lab

KINDS = ("classic", "containerd", "podman")

_PODMAN = f"""
export CONTAINERS_REGISTRIES_CONF=/run/registries.conf CONTAINERS_CONF=/run/containers.conf
cat >$CONTAINERS_REGISTRIES_CONF <<END
[[registry]]
prefix = "docker.io"
location = "{registry.ADDRESS}"
insecure = true
[[registry]]
location = "{registry.ADDRESS}"
insecure = true
END
cat >$CONTAINERS_CONF <<END
[containers]
# Its own defaults are above what some machines allow.
default_ulimits = ["nofile=$(ulimit -Hn):$(ulimit -Hn)", "nproc=4096:4096"]
netns = "host"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
END
mkdir -p /run/podman
for folder in /var/lib /var/cache /dev/shm /etc/cni; do
    if [ -d $folder ]; then mount -t tmpfs none $folder; fi
done
ln -s podman/podman.sock /run/docker.sock
podman --root /run/lab/podman system service --time 0 &
"""


def _script(kind, lab):
    if kind == "podman":
        if not shutil.which("podman", path=services.PATH):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs podman")
        return registry.SCRIPT + _PODMAN
    if kind == "classic":
        return engine.script(lab)
    # Debian 12's Docker is older than the containerd image store.
    for package in images.download("trixie", "amd64", ["docker.io", "containerd"], lab.folder / "packages"):
        services.call("dpkg-deb", "-x", package, lab.folder / "trixie")
    (lab.folder / "daemon.json").write_text('{"features": {"containerd-snapshotter": true}}')
    path = "PATH=/run/lab/trixie/usr/sbin:/run/lab/trixie/usr/bin:$PATH\n"
    return path + engine.script(lab).replace("dockerd ", "dockerd --config-file /run/lab/daemon.json ")


@contextmanager
def empty_engine(kind, running_lab, folder):
    """Yields it as a Lab. It relies on the running lab's emulation of arm64."""
    lab = Lab(folder)
    shutil.copytree(running_lab.registry, lab.registry)
    lab.runtime.mkdir(mode=0o700)
    try:
        services.start(lab, "engine", _script(kind, lab), lambda: answers(lab.docker_url), "--net")
        yield lab
    finally:
        engine.stop(lab)
        shutil.rmtree(lab.runtime)
        shutil.rmtree(folder)
