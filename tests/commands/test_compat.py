"""A compatibility profile, and each way in which it can be false."""

import json
import shutil

import pytest
from workspace import CHECKOUT, SHELL, hosts

TOML = """
[compiler]
build = ["sh", "tiers.sh", "{source}", "{output}", "{flags}"]
refusal = 'error E\\d+'
[oracle]""" + SHELL.partition("[oracle]")[2]
TABLES = """
[suites.made.generator]
command = ["sh", "generate.sh", "{seed}"]
name = "made/{seed}.sh"

[compat]
profile = "profile.toml"
manifest = "surface.json"
census = "census.sh"
dynamic = ["--dynamic"]
"""
FILES = {
    "tiers.sh": """
        if grep -q CRASH "$1"; then echo error E1; kill -SEGV $$; fi
        if grep -q NEVER "$1"; then echo error E1: never; exit 1; fi
        if grep -q ENGINE "$1" && [ "$3" != --dynamic ]; then echo error E2: engine; exit 1; fi
        sh compile.sh "$@"
    """,
    "generate.sh": "echo '# @scenario: walks'; echo true",
    "census.sh": """echo '{"versions": {"sh": "1.0", "other": "2"},
        "members": ["A.get", "A.set", "A.keys", "A.new", "A.tag", "B.any"]}'""",
    "keys.sh": "true # ENGINE",
    "new.sh": "true # NEVER",
    "profile.toml": """
format = 1
oracle = { sh = "1.0" }
excluded = { B = "a slice of its own" }

[members]
"A.get" = { status = "static", cases = ["corpus/get.sh"] }
"A.set" = { status = "static", scenarios = ["made:walks"] }
"A.keys" = { status = "dynamic-only", reason = "no iterators", owner = "ann", probe = "keys.sh" }
"A.new" = { status = "unsupported", reason = "not lowered", probe = "new.sh", refusal = "never" }
"A.tag" = { status = "out-of-scope", reason = "metadata" }
""",
}
SURFACE = {
    "format": 1,
    "oracle": {"sh": "1.0"},
    "excluded": {"B": "a slice of its own"},
    "members": {
        "A.get": {"status": "static", "cases": ["corpus/get.sh"]},
        "A.set": {"status": "static", "scenarios": ["made:walks"]},
        "A.keys": {"status": "dynamic-only", "reason": "no iterators", "owner": "ann"},
        "A.new": {"status": "unsupported", "reason": "not lowered"},
        "A.tag": {"status": "out-of-scope", "reason": "metadata"},
    },
}


@pytest.fixture
def profiled(project):
    project.shell({"get": "true", "unrelated": "echo $SIDE"}, TABLES, TOML)
    return project.write(FILES | {"surface.json": json.dumps(SURFACE), "expectations.toml": ""})


def edit(project, name, old, new):
    text = (project.root / name).read_text()
    assert old in text
    project.write({name: text.replace(old, new, 1)})


def compat(project, *words):
    out = project.new_out()
    return project.crosslane("compat", "--out", out, *words, out=out)


@hosts("local", "docker")
@pytest.mark.smoke
def test_a_true_profile_holds(profiled, on):
    done = compat(profiled, "--lane", *on)

    assert done.status == 0, done.said
    assert [one["verdict"] for one in done.report["results"]] == ["pass"] * 7
    assert "2 static, 1 dynamic-only, 1 unsupported, 1 out-of-scope" in done.stdout


SKIP = '[[skip]]\ncase = "corpus/get.sh"\nreason = "later"'
FAULTS = {
    "new member": (
        "census.sh",
        '"A.get"',
        '"A.get", "A.pop"',
        "A.pop is in the census, but not in the profile",
    ),
    "lost member": ("census.sh", '"A.get",', "", "A.get is in the profile, but not in the census"),
    "other oracle": ("census.sh", '"1.0"', '"1.0.1"', "sh is 1.0.1, and the pin is 1.0"),
    "unsaid version": ("census.sh", '"sh"', '"ksh"', "sh is not in the census"),
    "garbled census": ("census.sh", "{", "", "the census must print"),
    "failed census": ("census.sh", "}'", "}'; exit 1", "the oracle ended with exit 1"),
    "no evidence": ("profile.toml", ', cases = ["corpus/get.sh"]', "", "A.get is static, but names no case"),
    "no such case": ("profile.toml", "get.sh", "got.sh", "A.get names the case corpus/got.sh"),
    "no such scenario": ("generate.sh", "walks", "runs", "A.set names the scenario made:walks"),
    "failed case": ("corpus/get.sh", "true", "echo $SIDE", "A.get did not pass: diverged"),
    "skipped case": ("expectations.toml", "", SKIP, "A.get did not pass: skipped"),
    "failed scenario": ("generate.sh", "true", "echo '$SIDE'", "A.set did not pass: diverged"),
    "no probe": ("profile.toml", ', probe = "keys.sh"', "", "A.keys is dynamic-only, but names no probe"),
    "static accepts": ("keys.sh", "ENGINE", "", "A.keys is dynamic-only, so the static build must refuse"),
    "dynamic refuses": ("keys.sh", "ENGINE", "NEVER", "the dynamic build must pass its probe: refused"),
    "dynamic is wrong": ("keys.sh", "true", "echo $SIDE", "the dynamic build must pass its probe: diverged"),
    "dynamic accepts": ("tiers.sh", 'NEVER "$1"', 'NEVER "$1" && [ -z "$3" ]', "dynamic build must refuse"),
    "compiler crash": ("new.sh", "NEVER", "CRASH", "must refuse its probe: build-failed"),
    "other refusal": ("tiers.sh", "E1: never", "E3: syntax", "refused for another reason"),
    "broken probe": ("new.sh", "true", "ture", "must refuse its probe: oracle-failed"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_false_profile_fails_and_gets_no_manifest(profiled, fault):
    *change, said = FAULTS[fault]
    edit(profiled, *change)
    (profiled.root / "surface.json").unlink()

    done = compat(profiled, "--write")

    assert done.status == 1, done.said
    assert said in done.stdout
    assert not (profiled.root / "surface.json").exists()


def test_an_expected_failure_is_no_evidence(profiled):
    edit(profiled, "corpus/get.sh", "true", "echo $SIDE")
    signature = profiled.lane("--filter", "get").results["get"]["signature"]
    profiled.write({"expectations.toml": SKIP.replace("skip", "xfail") + f'\nsignature = "{signature}"'})

    assert profiled.lane("--filter", "get").verdicts == {"get": "xfail"}
    assert compat(profiled).status == 1


def test_a_stale_manifest_fails_until_it_is_written(profiled):
    edit(profiled, "profile.toml", "metadata", "reflection")

    stale, written = compat(profiled), compat(profiled, "--write")

    assert (stale.status, written.status) == (1, 0)
    assert "surface.json is stale" in stale.stdout
    text = (profiled.root / "surface.json").read_text()
    assert json.loads(text) == json.loads(json.dumps(SURFACE).replace("metadata", "reflection"))
    profiled.write({"surface.json": "\ufeff" + text.replace("\n", "\r\n")})
    assert compat(profiled).status == 0


def test_rows_are_listed_by_status_or_owner(profiled):
    queue = profiled.crosslane("compat", "--status", "unsupported", "--status", "dynamic-only")

    assert queue.stdout == "dynamic-only  A.keys  [ann] no iterators\nunsupported   A.new   not lowered\n"
    assert (
        profiled.crosslane("compat", "--owner", "ann").stdout == "dynamic-only  A.keys  [ann] no iterators\n"
    )
    profiled.crosslane("compat", "--owner", "anne").refused("Did you mean 'ann'")


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("profile.toml", "format = 1", "format = 2", "later Crosslane"),
        ("surface.json", '"format": 1', '"format": 2', "later Crosslane"),
        ("profile.toml", ', reason = "metadata"', "", "with no reason"),
        ("profile.toml", '"a slice of its own"', '" "', "excluded"),
        ("profile.toml", '"A.tag"', '"B.tag"', "excluded family"),
        ("profile.toml", "keys.sh", "kyes.sh", "Cannot read"),
        ("lanes.toml", 'dynamic = ["--dynamic"]', "", "no dynamic build"),
        ("lanes.toml", "surface.json", "profile.toml", "would overwrite"),
    ],
)
def test_a_malformed_profile_is_refused(profiled, name, old, new, said):
    edit(profiled, name, old, new)

    compat(profiled).refused(said)


def test_the_real_profile_holds_for_scriptc(project):
    shutil.copytree(CHECKOUT / "examples/scriptc", project.root, dirs_exist_ok=True)

    done = compat(project, "--mode", "dev")

    assert done.status == 0, done.said
    assert len(done.report["results"]) == 14
