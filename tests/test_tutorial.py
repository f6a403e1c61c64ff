"""The tutorial's own files and commands, run from an installed wheel, print what it and the README show.

A block after "Save this as `FILE`:" or "Add this to `FILE`:" is written to that file.
In a `console` block, a line that starts with `$` is run. The lines below it are its whole output, in
which `...` stands for any text.
"""

import os
import platform
import re
import shlex
import subprocess

import pytest
from installation import install_crosslane
from workspace import CHECKOUT, need, need_programs

TUTORIAL = (CHECKOUT / "docs/tutorial.md").read_text()
README = (CHECKOUT / "README.md").read_text()
BLOCK = re.compile(r"(?ms)(?:(Save this as|Add this to) `([^`]+)`:\n\n)?^```(\w+)\n(.*?)^```$")
END = "end of command, with status "


def blocks(page, language):
    return [text for _, _, named, text in BLOCK.findall(page) if named == language]


def commands(block):
    """Each command with the output shown for it."""
    return re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block)


def shows(shown, printed):
    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in shown.splitlines()
    )
    return re.fullmatch(pattern, printed) is not None


def script(page):
    for action, name, language, text in BLOCK.findall(page):
        if action:
            yield f"printf %s {shlex.quote(text)} {'>' if action == 'Save this as' else '>>'} {name}"
        elif language == "console":
            yield from (f'{command}\necho "{END}$?"' for command, _ in commands(text))


def output_of(compiler, source):
    program = source.with_suffix(f".{compiler}")
    subprocess.run([compiler, source, "-o", program], check=True, timeout=60)
    return subprocess.run([program], capture_output=True, timeout=60).stdout


@pytest.mark.slow
def test_the_tutorial_from_an_installed_wheel(tmp_path):
    need_programs("tcc", "gcc", "qemu-aarch64-static", "aarch64-linux-gnu-gcc", "apt-get")
    need((platform.machine(), platform.libc_ver()[1]) == ("x86_64", "2.36"), "Debian 12 on x86_64")
    venv = install_crosslane(tmp_path)
    home = tmp_path / "a home é"
    home.mkdir()
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    printed = subprocess.run(
        ["bash", "-c", "\n".join(script(TUTORIAL))],
        cwd=home,
        env=env | {"PATH": f"{venv / 'bin'}:{env['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=500,
    ).stdout

    steps = commands("".join(blocks(TUTORIAL, "console")))
    results = re.findall(rf"(?s)(.*?){END}(\d+)\n", printed)
    assert len(results) == len(steps) > 0, printed
    for (command, shown), (output, status) in zip(steps, results, strict=True):
        assert shows(shown, output), f"$ {command}\n{output}"
        assert int(status) == (1 if "FAILED" in shown else 0), f"$ {command}\n{output}"

    [failure] = [output for output, status in results if status == "1"]
    [(_, shown)] = commands("".join(blocks(README, "console")))
    assert shows(shown, failure), failure

    # The reducer may find another program than the page's, but both must be small and show the bug.
    project = home / "tcc-tests"
    (project / "shown.c").write_text(blocks(TUTORIAL, "c")[-1])
    for source in (project / "small.c", project / "shown.c"):
        assert source.stat().st_size < (project / "tests/points.c").stat().st_size * 0.6
        assert output_of("tcc", source) != output_of("gcc", source)


def test_the_readme_has_the_tutorials_ten_lines():
    [shown] = blocks(README, "toml")
    assert shown == blocks(TUTORIAL, "toml")[0]
    assert len(shown.splitlines()) == 10


@pytest.mark.parametrize(
    ("printed", "matches"),
    [
        ("a 1\nz\n", True),
        ("a 2 3\nb\n\nz\n", True),
        ("a 1\ny\n", False),
        ("a 1\nz\nmore\n", False),
        ("before\na 1\nz\n", False),
        ("a 1\nxz\n", False),
    ],
)
def test_only_the_dots_stand_for_other_output(printed, matches):
    assert shows("a ...\n...\nz\n", printed) == matches
