"""`crosslane` and a plain `inv` refuse the same mistakes, and leave a project's own tasks to Invoke."""

import signal
import subprocess
import sys

import invoke
import pytest
from lab_fixtures import eventually

from lanes.cli import main
from lanes.cli.program import Crosslane
from lanes.tasks import ns

OWN = """
from invoke import Collection, task
import lanes.tasks

@task(optional=["level"], help={"place": "Where it goes."})
def ship(context, place, level=None, tag="", quiet=True):
    print("ship", place, level, tag, quiet, context.config.run.echo)
"""
# Each has its tasks.py, the words before the mistake, and the prefix of Crosslane's tasks.
LAYOUTS = {
    "alone": ("from lanes.tasks import ns", [], ""),
    "nested": (f"{OWN}ns = Collection(ship, x=lanes.tasks.ns)", [], "x."),
    "chained": (
        f"{OWN}from copy import deepcopy\nns = deepcopy(lanes.tasks.ns)\nns.add_task(ship)",
        ["ship", "lane"],
        "",
    ),
}
MISTAKES = [
    ("lane", 2, "needs NAME"),
    ("lane ''", 2, "does not take ''"),
    ("lanee plain", 2, "Unknown task"),
    ("lane plain extra", 2, "does not take 'extra'"),
    ("lane plain --target", 2, "--target needs a value"),
    ("lane plain --target=", 2, "--target needs a value"),
    ("lane plain --target --jobs 2", 2, "--target needs a value"),
    ("lane plain --list", 2, "no flag '--list'"),
    ("lane plain --dry", 2, "no flag '--dry'"),
    ("lane plain -e", 2, "no flag '-e'"),
    ("lane plain --", 2, "no flag '--'"),
    ("lane plain -- --filter a", 2, "no flag '--'"),
    ("lane plain --filter a --filter b", 2, "twice"),
    ("lane plain --no-cache=0", 2, "takes no value"),
    ("--dry lane plain", 2, "flags follow its name"),
    ("verify out --artifact", 2, "--artifact needs a value"),
    ("verify out --allowed-signers ''", 2, "--allowed-signers needs a value"),
    ("exec --target", 125, "--target needs a value"),
]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a program in this process. Nothing that it is given may start a lane."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setitem(sys.modules, "tasks", None)

    def run(layout, words):
        try:
            if layout == "crosslane":
                main(["crosslane", *words])
            (tmp_path / "tasks.py").write_text(LAYOUTS[layout][0])
            invoke.Program().run(["inv", *words])
            status = 0
        except SystemExit as ending:
            status = ending.code
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize("layout", ["crosslane", *LAYOUTS])
@pytest.mark.parametrize(("line", "status", "said"), MISTAKES)
def test_a_mistake_is_refused_before_anything_runs(run, layout, line, status, said):
    _, before, prefix = LAYOUTS.get(layout, ("", [], ""))
    words = [word.strip("'") for word in line.split()]
    words[words[0].startswith("-")] = prefix + words[words[0].startswith("-")]
    ended, stdout, stderr = run(layout, [*before, *words])
    assert (ended, stdout, said in stderr) == (status, "", True), stderr


@pytest.mark.parametrize("layout", ["crosslane", "alone"])
@pytest.mark.parametrize(
    "line", ["--list lane", "--list cache cases", "--help lain", "-w cases", "--no cases"]
)
def test_invokes_own_flags_hide_no_mistake(run, layout, line):
    assert run(layout, line.split())[:2] == (2, "")


@pytest.mark.parametrize(
    "line", ["x.lane --help", "x.lane plain -h", "--help x.lane", "ship a x.lane --help"]
)
def test_help_runs_nothing(run, line):
    status, stdout, _ = run("nested", line.split())
    assert (status, stdout.startswith("Usage: inv x.lane NAME")) == (0, True)


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("ship lane --tag cases --level", 0, "ship lane True cases True False"),
        ("ship a -t '' --no-quiet -e -- ignored", 0, "ship a None  False True"),
        ("-e ship a schema", 0, "ship a None  True True\n{"),
        ("schema ship a -tb -- ignored", 0, "}\nship a None b True False"),
        ("ship a --help", 0, "Where it goes."),
        ("ship a --list", 0, "Available tasks"),
        ("ship a --wrong schema", 1, "No idea what '--wrong' is"),
        ("ship a --level schema", 1, "ambiguous"),
        ("schema ship", 1, "did not receive"),
        ("shipp a", 1, "No idea what 'shipp' is"),
    ],
)
def test_a_projects_own_tasks_stay_as_invoke_has_them(run, line, status, said):
    ended, stdout, stderr = run("chained", [word.strip("'") for word in line.split()])
    assert (ended, said in stdout + stderr) == (status, True), stdout + stderr


@pytest.mark.parametrize("value", ["--durations=5", "--quick", "--help", "--", "-k a"])
def test_any_value_may_follow_an_equals_sign(value):
    calls = []

    def test(context, only="", quick=False):
        calls.append((only, quick))

    tasks = invoke.Collection(invoke.Task(test), ns["lane"])
    Crosslane(tasks, "./inv").run(["./inv", "test", f"--only={value}"])
    assert calls == [(value, False)]


@pytest.mark.parametrize("module", ["lanes", "invoke"])
def test_a_failure_a_broken_tool_and_ctrl_c_have_their_statuses(project, tmp_path, module):
    project.shell({"a": 'echo "$SIDE"'}).write({"tasks.py": LAYOUTS["alone"][0]})
    words = [sys.executable, "-m", module, "lane", "plain"]
    toml = (project.root / "lanes.toml").read_text()
    assert subprocess.run(words, cwd=project.root, timeout=120).returncode == 1
    project.write({"lanes.toml": toml.replace("[oracle]", '[oracle]\nversion = ["false"]')})
    assert subprocess.run(words, cwd=project.root, timeout=120).returncode == 3
    project.shell({"a": f"touch {tmp_path}/started; sleep 60"})
    with subprocess.Popen(words, cwd=project.root) as process:
        eventually((tmp_path / "started").exists)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
