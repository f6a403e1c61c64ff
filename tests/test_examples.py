"""The examples, on real hosts and with a real compiler."""

import re
import shutil

import pytest
from workspace import CHECKOUT, hosts, need_programs

from lanes.config.options import Options
from lanes.session.planning import plan_afresh

C, SCRIPTC = CHECKOUT / "examples/c", CHECKOUT / "examples/scriptc"


@pytest.mark.parametrize("name", ["c", "engine", "scriptc", "starter", "tcc"])
def test_an_example_has_no_directive_to_warn_of(name):
    assert plan_afresh(CHECKOUT / "examples" / name, Options("plain")).warnings() == []


def test_the_c_example_qualifies_over_all_five_lanes(project, lab):
    need_programs("cc")
    shutil.copytree(C, project.root, dirs_exist_ok=True)
    # The second mode on five more targets would add 300 builds, and try nothing but zig.
    policy = re.sub('lane = "(linux|windows)"', r'\g<0>\nmodes = ["release"]', (C / "lanes.toml").read_text())
    out = project.write({"lanes.toml": f"{policy}[release]\nallow_stand_in = true\n"}).new_out()

    done = project.crosslane("qualify", "--out", out, out=out)

    assert done.status == 0, done.said
    results = done.report["results"]
    assert {result["verdict"] for result in results} == {"pass"}
    assert len({(result["lane"], result["target"]) for result in results}) == 1 + 1 + 4 + 1 + 6
    assert len({result["case"] for result in results if result["suite"] == "corpus"}) >= 40
    assert project.crosslane("verify", out).status == 0


@hosts("local", "docker", "docker-arm64", "windows")
def test_a_part_of_the_scriptc_example_against_node_on_the_target(project, on):
    part = "strings/padding|differences/(logarithm|negative_repeat)"

    done = project.lane(*on, "--project", SCRIPTC, "--mode", "release", "--filter", part)

    assert done.verdicts == {"padding": "pass", "logarithm": "xfail", "negative_repeat": "xfail"}, done.said
    [target] = done.report["runs"][0]["targets"]
    versions = {tool["role"]: tool["version"] for tool in target["tools"]}
    assert versions == {"compiler": "0.1.7", "oracle": "v22.20.0" if on == ("windows",) else "v24.19.0"}
