"""An earlier result counts for a release only if its record of inputs shows it to be current."""

import os

import pytest
from release_fixtures import PLAIN, VOUCHED, edit_json, qualify, runs, says_no
from workspace import COMPILE_SH, SHELL

GLIBC = "x86_64-linux-gnu.2.36"
READS_FLAGS = f'{COMPILE_SH}[ -z "$MYCC_FLAGS" ] || echo "echo wrong" >>"$2"\n'


def test_a_variable_of_the_build_is_compared_and_its_value_is_not_published(project):
    project.shell({"a": "echo"}, PLAIN, VOUCHED).write({"compile.sh": READS_FLAGS})
    first, changed = qualify(project), {"MYCC_FLAGS": "-O3"}
    assert first.status == 0, first.said

    says_no(qualify(project, *runs(first), env=changed), "compiler's environment (MYCC_FLAGS)", "hide_env")
    resumed = qualify(project, "--resume", out=first.out, env=changed)

    says_no(resumed, "diverged")
    assert "MYCC_FLAGS" in resumed.stdout.partition("again.")[2]
    [inputs] = resumed.report["runs"][0]["targets"][0]["inputs"].values()
    assert len(inputs["compiler"]["environment"]["MYCC_FLAGS"]) == 2


def test_a_hidden_variable_reaches_no_build_and_so_is_no_change(project):
    toml = VOUCHED.replace("[compiler]", '[compiler]\nhide_env = ["MYCC_*"]')
    project.shell({"a": "echo"}, PLAIN, toml).write({"compile.sh": READS_FLAGS})
    run = project.lane("--live", env={"MYCC_FLAGS": "-O3", "SHARD": "1"})
    done = qualify(project, *runs(run))
    assert done.status == 0, done.said


@pytest.mark.parametrize("run", ['"myjs"', '"env", "myjs"'])
def test_an_engine_on_the_host_that_was_replaced_is_a_no(project, tmp_path, run):
    engine, env = tmp_path / "myjs", {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    engine.write_text('#!/bin/sh\nsh "$1"\n')
    engine.chmod(0o755)
    toml = VOUCHED.replace(
        'build = ["sh", "compile.sh", "{source}", "{output}"]', f'run = [{run}, "{{source}}"]'
    )
    earlier = project.shell({"a": "echo"}, PLAIN, toml).lane("--live", env=env)
    done = qualify(project, *runs(earlier), env=env)
    assert done.status == 0, done.said

    engine.write_text("#!/bin/sh\necho wrong\n")

    says_no(qualify(project, *runs(earlier), env=env), "the program that the compiler's `run` starts")


HARNESS = """
[suites.own]
kind = "external"
command = ["sh", "-c", 'echo "<testsuite><testcase name=\\"a\\"/></testsuite>" >"$0"', "{junit}"]
"""


@pytest.mark.parametrize(
    ("toml", "remedy"),
    [
        (SHELL + "uses = []\n", "under `inputs`"),
        (VOUCHED.replace("uses = []\n", ""), "under `uses`"),
        (HARNESS, "its harness"),
    ],
)
def test_what_is_undeclared_qualifies_only_by_running(project, toml, remedy):
    first = qualify(project.shell({"a": "echo"}, PLAIN, toml))
    assert first.status == 0, first.said

    says_no(qualify(project, *runs(first)), "could go unseen", remedy)
    assert remedy in qualify(project, "--resume", out=first.out).stdout.partition("again.")[2]


def test_an_edit_to_the_projects_own_kind_is_a_no(project):
    kind = "from lanes.kinds import Suite\n\n\nclass Mine(Suite):\n    pass\n"
    project.shell({"a": "echo"}, f'kind = "mine.py:Mine"\n{PLAIN}', VOUCHED).write({"mine.py": kind})
    earlier = project.lane("--live")
    assert earlier.status == 0, earlier.said
    says_no(qualify(project.write({"mine.py": f"{kind}# stricter\n"}), *runs(earlier)), "the settings")


def test_a_shipped_tool_that_lost_its_executable_bit_is_a_no(project):
    toml = VOUCHED.replace("[compiler]", '[compiler]\nuses = ["tool"]')
    tool = project.shell({"a": "echo"}, PLAIN, toml).write({"tool": "#!/bin/sh\n"}).root / "tool"
    tool.chmod(0o755)
    earlier = project.lane("--live")
    assert qualify(project, *runs(earlier)).status == 0
    tool.chmod(0o644)
    says_no(qualify(project, *runs(earlier)), "the compiler's `uses`")


def test_a_report_with_no_record_of_inputs_is_a_no(project):
    earlier = project.shell({"a": "echo"}, PLAIN, VOUCHED).lane("--live")
    edit_json(earlier.out / "report.json", lambda report: report["runs"][0]["targets"][0].pop("inputs"))
    says_no(qualify(project, *runs(earlier)), "does not record what was tested")


@pytest.mark.parametrize(
    ("key", "complaint"),
    [('host = "other"', "the lane's host is other"), ('image = "other"', "not in the lane's image other")],
)
def test_a_run_must_have_had_the_host_that_its_lane_names(project, lab, key, complaint):
    release = (
        f'[release]\nallow_stand_in = true\n[[release.require]]\nlane = "linux"\ntargets = ["{GLIBC}"]\n'
    )
    project.shell({"a": "echo"}, f"{release}[lanes.linux]\n{key}\n", VOUCHED)
    elsewhere = project.lane("linux", "--live", "--host", "linux-board", "--target", GLIBC)
    assert elsewhere.status == 0, elsewhere.said
    says_no(qualify(project, *runs(elsewhere)), complaint)


def test_a_file_that_only_a_trace_shows_is_named_and_compared(project):
    reads = f'{COMPILE_SH}cat "$(echo run)time" >>"$2"\n'
    project.shell({"a": "echo\n"}, PLAIN, VOUCHED).write({"compile.sh": reads, "runtime": ""})
    first = qualify(project)
    assert first.status == 0, first.said
    assert "./runtime" in first.report["runs"][0]["read"]

    project.write({"runtime": "echo wrong"})

    says_no(qualify(project, *runs(first)), "runtime")
    says_no(qualify(project, "--resume", out=first.out), "diverged")
