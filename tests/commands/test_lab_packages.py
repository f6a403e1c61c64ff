"""`lab.up --install` enables no service. apt is a stand-in, and Debian's helpers get a scratch root."""

import os
import shutil

import pytest
from workspace import need

from lanes.commands.lab import packages, services
from lanes.core.errors import HarnessError

# What debhelper puts into the script of a package with a service, which dpkg runs with apt's DPkg::Path.
APT = """#!/bin/sh
set -e
[ "$1" = install ] || exit 0
for word; do case $word in DPkg::Path=*) PATH=${word#*=};; esac; done
[ ! -e "$DPKG_ROOT/broken" ]
for name in new had; do
    export DPKG_MAINTSCRIPT_PACKAGE=$name
    update-rc.d $name defaults
    if deb-systemd-helper --quiet was-enabled $name.service; then deb-systemd-helper enable $name.service
    else deb-systemd-helper update-state $name.service; fi
done
"""
INIT = """#!/bin/sh
### BEGIN INIT INFO
# Provides: {}
# Required-Start:
# Required-Stop:
# Default-Start: 2
# Default-Stop: 0
### END INIT INFO
"""


@pytest.fixture
def root(tmp_path, monkeypatch):
    need(shutil.which("deb-systemd-helper") and os.path.exists("/usr/sbin/update-rc.d"), "Debian")
    need(not os.path.exists("/etc/insserv.conf"), "a machine without insserv, which ignores DPKG_ROOT")
    files = {
        "bin/apt-get": APT,
        "bin/dpkg": '#!/bin/sh\necho "$@" >"$DPKG_ROOT/dpkg-called"',
        "bin/dpkg-query": "#!/bin/sh\necho had installed; echo new config-files",
    }
    for name in ("new", "had"):
        files[f"lib/systemd/system/{name}.service"] = "[Install]\nWantedBy=multi-user.target\n"
        files[f"etc/init.d/{name}"] = INIT.format(name)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("DPKG_ROOT", str(tmp_path))
    monkeypatch.setattr(services, "PATH", f"{tmp_path}/bin:{services.PATH}")
    monkeypatch.setattr(packages, "PACKAGES", {"new": str(tmp_path / "absent")})
    monkeypatch.setattr(packages, "UNFINISHED", tmp_path / "unfinished")
    return tmp_path


def enabled(root):
    links = [*root.glob("etc/systemd/system/*.wants/*"), *root.glob("etc/rc2.d/S*")]
    return sorted(link.name for link in links)


def test_a_new_service_is_disabled_and_stays_so_in_an_upgrade(root):
    packages.require_packages(True, print)
    assert enabled(root) == ["S01had", "had.service"]
    assert not packages.UNFINISHED.exists()
    services.call("apt-get", "install")
    assert enabled(root) == ["S01had", "had.service"]


def test_the_links_of_a_removed_package_do_not_bring_its_service_back(root):
    services.call("apt-get", "install")
    assert enabled(root) == ["S01had", "S01new", "had.service", "new.service"]
    packages.require_packages(True, print)
    assert enabled(root) == ["S01had", "had.service"]


def test_an_installation_that_broke_off_is_finished_in_the_same_way(root):
    (root / "broken").touch()
    with pytest.raises(HarnessError, match="apt-get failed"):
        packages.require_packages(True, print)
    (root / "broken").rename(root / "absent")  # unpacked, and not yet configured
    packages.require_packages(True, print)
    assert (root / "dpkg-called").read_text() == "--configure --pending\n"
    assert enabled(root) == ["S01had", "had.service"]
