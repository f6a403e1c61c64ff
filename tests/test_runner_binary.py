"""Compiling and keeping the runner."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lanes.errors import HarnessError
from lanes.runner.binary import runner_binary
from lanes.targets import load_targets, native_target
from lanes.zig import zig_path


@pytest.mark.parametrize(
    ("triple", "magic"),
    [
        ("aarch64-linux-musl", b"\x7fELF"),
        ("x86_64-windows-gnu", b"MZ"),
        ("aarch64-macos", b"\xcf\xfa\xed\xfe\x0c"),
        ("x86_64-macos", b"\xcf\xfa\xed\xfe\x07"),
    ],
)
def test_it_compiles_for(triple, magic):
    assert Path(runner_binary(load_targets()[triple], print).origin).read_bytes().startswith(magic)


def test_one_runner_serves_glibc_and_musl():
    targets = load_targets()
    glibc, musl = (runner_binary(targets[f"x86_64-linux-{libc}"], print) for libc in ("gnu.2.36", "musl"))
    assert glibc == musl


def test_it_is_built_once_and_again_when_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("LANES_HOME", str(tmp_path / "é home"))
    builds = []
    with ThreadPoolExecutor(3) as pool:
        (runner,) = set(pool.map(lambda _: runner_binary(native_target(), builds.append), range(3)))
    assert len(builds) == 1
    Path(runner.origin).write_bytes(b"damaged")
    assert runner_binary(native_target(), builds.append).size == runner.size
    assert len(builds) == 2


def test_one_c_library_serves_whatever_folder_crosslane_runs_in(tmp_path, monkeypatch):
    """zig keys its cached C library by the path to the sources, which is relative from a folder above."""
    builds, run = [], subprocess.run
    monkeypatch.setattr(
        subprocess, "run", lambda *args, **how: builds.append(run(*args, **how)) or builds[-1]
    )
    monkeypatch.setenv("ZIG_VERBOSE_LINK", "1")
    for number, folder in enumerate((tmp_path, zig_path().parent.parent)):
        monkeypatch.chdir(folder)
        monkeypatch.setenv("LANES_HOME", str(tmp_path / str(number)))
        runner_binary(load_targets()["x86_64-linux-musl"], print)
    first, second = (re.search(rb"\w+/libc\.a", build.stderr)[0] for build in builds)
    assert first == second


def test_an_unusable_home_has_a_remedy(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LANES_HOME", str(tmp_path / "file"))
    with pytest.raises(HarnessError, match="LANES_HOME"):
        runner_binary(native_target(), print)
