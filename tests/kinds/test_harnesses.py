"""The real harnesses of examples/harnesses, each with a test that passes, one that fails and a skip."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from workspace import CHECKOUT, hosts, need, need_programs

ARM64 = ("linux", "--target", "aarch64-linux-musl")


@pytest.fixture(autouse=True)
def own_programs_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def copy_example(project, name):
    shutil.copytree(CHECKOUT / "examples/harnesses" / name, project.root, dirs_exist_ok=True)


def cells(done):
    return {result["case"]: result for result in done.report["results"]}


def verdicts(done):
    assert done.status == 1, done.said
    assert "ran no program" not in done.said
    return {name: result["verdict"] for name, result in cells(done).items()}


@pytest.mark.zig
@hosts("docker-arm64", "windows")
def test_lit_with_filecheck(project, on):
    need_programs("lit", "FileCheck")
    copy_example(project, "lit")
    done = project.lane(*on)
    assert verdicts(done) == {
        "lit#demo.demo.passes.c": "pass",
        "lit#demo.demo.fails.c": "diverged",
        "lit#demo.demo.skipped.c": "skipped",
        "lit#demo.demo.known-bug.c": "xfail",
    }
    assert "sum: 4" in cells(done)["lit#demo.demo.fails.c"]["evidence"]["log"]
    assert "gpu" in cells(done)["lit#demo.demo.skipped.c"]["reason"]


def test_go_test(project, lab):
    need_programs("go", "gotestsum")
    copy_example(project, "go")
    done = project.lane(*ARM64)
    assert verdicts(done) == {
        "go#demo.TestPasses": "pass",
        "go#demo.TestFails": "diverged",
        "go#demo.TestSkipped": "skipped",
    }
    assert "on the host crosslane" in cells(done)["go#demo.TestFails"]["evidence"]["log"]


@pytest.mark.parametrize("ending", ['panic("no")', "os.Exit(1)"])
def test_a_go_test_that_ends_its_package_leaves_the_run_incomplete(project, ending):
    need_programs("go", "gotestsum")
    source = f"""package demo
import ("os"; "testing")
var _ = os.Exit
func TestEnds(t *testing.T) {{ {ending} }}
func TestLater(t *testing.T) {{}}
"""
    toml = (
        '[suites.go]\nkind = "external"\ncommand = ["gotestsum", "--junitfile={junit}", "--", "-vet=off"]\n'
    )
    done = project.write({"lanes.toml": toml, "go.mod": "module demo\n", "demo_test.go": source}).lane()
    assert done.status == 3, done.said
    assert "stopped early" in cells(done)["go"]["reason"]


def test_cargo_test(project, lab):
    need_programs("cargo", "rustc", "aarch64-linux-gnu-gcc")
    target = ("--target", "aarch64-unknown-linux-gnu")
    library = subprocess.check_output(["rustc", "--print", "target-libdir", *target], text=True, timeout=60)
    need(os.path.isdir(library.strip()), "Rust's standard library for aarch64-unknown-linux-gnu")
    copy_example(project, "cargo")
    words = ["cargo", "test", "--offline", *target]
    done = subprocess.run(words, cwd=project.root, capture_output=True, text=True, timeout=500)
    assert done.returncode == 101, done.stderr
    for line in ("passes ... ok", "fails ... FAILED", "skipped ... ignored", "on the host crosslane"):
        assert line in done.stdout, done.stdout + done.stderr


@pytest.mark.zig
def test_ctest(project):
    need_programs("ctest", "make", "qemu-aarch64-static")
    copy_example(project, "cmake")
    assert verdicts(project.lane("emulated", "--target", "aarch64-linux-musl")) == {
        "ctest#passes.passes": "pass",
        "ctest#fails.fails": "diverged",
        "ctest#skipped.skipped": "skipped",
    }
