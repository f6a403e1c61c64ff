"""`inv qualify` on real runs: it says yes when it should, and no on each way to a false yes."""

import hashlib
import shutil
import signal
import time

import pytest
from release_fixtures import (
    CASES,
    IN_THE_LAB,
    PLAIN,
    SANITIZED,
    VOUCHED,
    archive,
    qualify,
    record_of,
    runs,
    says_no,
)
from workspace import COMPILE_SH, SHELL, sides

from lanes.config.options import Options
from lanes.config.project import load_project
from lanes.session.planning import plan_lane

MODES = VOUCHED.replace('"{output}"]', '"{output}", "{flags}"]\nmodes = { fast = ["1"], slow = [] }')
PACKED = VOUCHED.replace('"compile.sh"', '"{pack:dist}/compile.sh"').replace(
    "inputs = []", 'packs = ["dist"]'
)
GLIBC, MUSL, ARM = "x86_64-linux-gnu.2.36", "x86_64-linux-musl", "aarch64-linux-musl"


def linux(*targets):
    return f'[[release.require]]\nlane = "linux"\ntargets = {list(targets)}\n'


def skip(case, more=""):
    return {"expectations.toml": f'[[skip]]\ncase = "{case}"\nreason = "not yet"\n{more}'}


@pytest.mark.smoke
def test_yes_takes_a_live_oracle_and_fresh_builds_and_the_record_verifies(project):
    toml = VOUCHED.replace("[oracle]", "[oracle]\ninputs = []")
    project.shell({f"case{number}": "echo" for number in range(12)}, PLAIN + SANITIZED, toml)
    project.lane()
    says_no(qualify(project, *runs(project.lane(), project.lane("sanitized"))), "cached oracle")

    done = qualify(project)

    assert done.status == 0, done.said
    assert "QUALIFIED: 24 pass" in done.stdout
    assert {result["build_cache"] for result in done.report["results"]} <= {
        "off: --live",
        "shared: built earlier by this command",
    }
    assert "Qualified" in (done.out / "index.html").read_text()
    assert project.crosslane("verify", done.out).status == 0


def test_a_failure_is_a_no_and_a_lane_that_cannot_run_does_not_stop_the_others(project):
    project.shell(CASES | {"bad": sides("seq 2000", "seq 2001")}, PLAIN)
    done = qualify(project)
    says_no(done, "1 cell is 'diverged': corpus/bad.sh")
    assert (done.out / done.results["bad"]["evidence"]["binary"]["stdout"]["file"]).exists()
    assert project.crosslane("verify", done.out).status == 1

    for broken in (
        'oracle]\nrun = ["no-such-tool", "{source}"]',
        'compiler]\nbuild = ["no-such-tool", "{source}", "{output}"]',
    ):
        project.shell({}, f"{SANITIZED}{PLAIN}[lanes.sanitized.{broken}\n")
        done = qualify(project)
        says_no(done, "no-such-tool", status=3)
        assert sum(result["verdict"] == "pass" for result in done.report["results"]) == 4


@pytest.mark.parametrize(
    ("release", "complaint"),
    [
        ("", "requires nothing"),
        ("[release]\nrequire = []", "requires nothing"),
        (PLAIN.replace("plain", "plane"), "Did you mean 'plain'"),
        (PLAIN + 'modes = ["fats"]', "Unknown mode 'fats'"),
        (PLAIN + 'suites = ["corpse"]', "no suite 'corpse'"),
        (PLAIN + "targets = []", "is empty"),
        (PLAIN + 'targets = ["aarch64-macos"]', "does not run"),
        (PLAIN + 'target = ["x"]', "Did you mean 'targets'"),
        (PLAIN + PLAIN, "both cover"),
        ("[release]\nmax_skiped = 0\n" + PLAIN, "Did you mean 'max_skipped'"),
        ('[[release.require]]\nlane = "library-cross"', "nothing for the library-cross lane"),
    ],
)
def test_a_requirement_that_would_demand_less_than_it_seems_is_refused(project, release, complaint):
    done = qualify(project.shell(CASES, release))
    done.refused(complaint)
    assert not done.out.exists()


def test_a_requirement_can_name_modes_and_suites_and_a_wider_report_meets_it(project):
    other = '[suites.other]\nfiles = "other/*.sh"\n'
    project.shell(CASES, f'{other}{PLAIN}modes = ["fast"]\nsuites = ["corpus"]\n', MODES)
    project.write({"other/bad.sh": sides("echo 1", "echo 2")})

    assert "QUALIFIED: 4 pass" in qualify(project).stdout
    wider = qualify(project, *runs(project.lane("--live")))
    assert wider.status == 0, wider.said
    assert "do not count: 6" in wider.stdout
    says_no(qualify(project, *runs(project.lane("--mode", "slow"))), "no report of it")

    project.shell({}, other + PLAIN, MODES)
    partial = project.lane("--suite", "corpus", "--mode", "fast")
    says_no(qualify(project, *runs(partial)), "6 cells are in no report")


def test_shards_from_another_checkout_qualify_only_if_all_are_there_and_unfiltered(project, tmp_path):
    project.shell(CASES, PLAIN, VOUCHED)
    one, two = (project.lane("--live", "--shard", f"{index}/2") for index in (1, 2))
    here = ("--project", shutil.copytree(project.root, tmp_path / "here"))

    done = qualify(project, *here, *runs(one, two))

    assert done.status == 0, done.said
    digests = record_of(done)["files"].values()
    assert hashlib.sha256((one.out / "report.json").read_bytes()).hexdigest() in digests
    says_no(qualify(project, *runs(one)), "missing shard 2/2")
    says_no(qualify(project, *runs(one, two, two)), "repeated shard")
    says_no(qualify(project, *runs(project.lane("--filter", "corpus"))), "filtered")


CHANGES = [
    ("compile.sh", "# newer\n", "the compiler's files"),
    ("corpus/a.sh", "\n", "the source"),
    ("corpus/new.sh", "echo\n", "the source"),
    ("lanes.toml", '[lanes.plain]\nstderr = "always"\n', "the settings"),
    ("expectations.toml", skip("corpus/a.sh")["expectations.toml"], "or expectations"),
    ("shim.txt", "newer\n", "the oracle's files"),
]


@pytest.mark.parametrize(("file", "addition", "complaint"), CHANGES)
def test_a_report_from_before_a_change_is_neither_accepted_nor_resumed(project, file, addition, complaint):
    project.shell(CASES, PLAIN, VOUCHED.replace("[oracle]", '[oracle]\nuses = ["shim.txt"]'))
    before = qualify(project.write({"shim.txt": ""}))
    assert before.status == 0, before.said
    with open(project.root / file, "a") as stream:
        stream.write(addition)

    says_no(qualify(project, *runs(before)), complaint)
    resumed = qualify(project, "--resume", out=before.out)

    assert resumed.status == 0, resumed.said
    assert complaint in resumed.stdout.partition("again.")[2]


def test_it_resumes_after_an_interruption_without_redoing_what_finished(project):
    slow = '[lanes.sanitized.compiler]\nenv = { SLOW = "yes" }\n'
    project.shell({"a": "echo", "bad": sides("echo 1", "echo 2")}, PLAIN + SANITIZED + slow, VOUCHED)
    waits = '[ -z "$SLOW" ] || [ -e ../waited ] || { touch ../waited; sleep 300; }\n'
    out = project.write({"compile.sh": waits + COMPILE_SH}).new_out()
    running = project.start("qualify", "--out", out, "--jobs", "1")
    while not (project.root.parent / "waited").exists() and running.poll() is None:
        time.sleep(0.02)
    running.send_signal(signal.SIGINT)
    stopped = project.finish(running, out)
    says_no(stopped, "interrupted", status=130)
    plain, sanitized = (run["id"] for run in stopped.report["runs"])

    resumed = qualify(project, "--resume", out=out)

    says_no(resumed, "plain on", "sanitized on", "diverged")
    assert [run["id"] in (plain, sanitized) for run in resumed.report["runs"]] == [True, False]
    assert plain not in str(qualify(project, out=out).report)


def test_resuming_keeps_nothing_whose_files_the_project_has_not_listed(project):
    project.shell(CASES, PLAIN).write({"compile.sh": ". ./hidden.sh\n", "hidden.sh": COMPILE_SH})
    first = qualify(project)
    assert first.status == 0, first.said
    project.write({"hidden.sh": COMPILE_SH.replace("SIDE=binary", "echo wrong")})

    says_no(qualify(project, "--resume", out=first.out), "diverged")
    project.crosslane("qualify", "--resume").refused("--out")


@pytest.mark.parametrize(
    ("edit", "status", "complaint"),
    [("compile.sh", 3, "changed during the run"), ("corpus/z.sh", 1, "has changed: the source")],
)
def test_a_change_in_mid_run_is_a_no(project, edit, status, complaint):
    project.shell({"a": "echo"}, PLAIN).write({"compile.sh": f"{COMPILE_SH}echo '#' >>{edit}\n"})
    says_no(qualify(project), complaint, status=status)


def test_a_pinned_oracle_at_another_version_or_a_recording_is_a_no(project):
    def pinned(pin):
        return SHELL.replace("[oracle]", f'[oracle]\nversion = ["echo", "v24.19.0"]\npin = "{pin}"')

    says_no(qualify(project.shell(CASES, PLAIN, pinned("24.1"))), "not the pinned '24.1'")
    assert qualify(project.shell(CASES, PLAIN, pinned("24.19.0"))).status == 0

    assert project.crosslane("record").status == 0
    recorded = project.lane("--recorded")
    assert recorded.status == 0, recorded.said
    says_no(qualify(project, *runs(recorded)), "4 cells are judged against a recording", "no live oracle")


def test_skips_and_expected_failures_are_listed_and_can_be_capped(project):
    project.shell(CASES | {"bad": sides("echo 1", "echo 2")}, PLAIN)
    signature = project.lane().results["bad"]["signature"]
    xfail = f'[[xfail]]\ncase = "corpus/bad.sh"\nreason = "known"\nsignature = "{signature}"\n'
    project.write(skip("corpus/a.sh", xfail))
    project.shell({}, f"[release]\nmax_skipped = 1\nmax_xfail = 1\n{PLAIN}")

    done = qualify(project)

    assert done.status == 0, done.said
    listed = [(one["case"], one["verdict"], one["reason"]) for one in record_of(done)["waivers"]]
    assert listed == [("corpus/a.sh", "skipped", "not yet"), ("corpus/bad.sh", "xfail", "known")]
    project.shell({}, f"[release]\nmax_skipped = 0\nmax_xfail = 0\n{PLAIN}")
    says_no(qualify(project, *runs(done)), "max_skipped is 0", "max_xfail is 0")


def test_skipping_everything_shows_nothing(project):
    project.shell(CASES, f'{PLAIN}modes = ["fast", "slow"]', MODES)
    says_no(qualify(project.write(skip("corpus/*"))), "no cell passed")
    says_no(qualify(project.write(skip("corpus/*", 'mode = "slow"'))), "no cell passed in the mode 'slow'")


def test_a_lane_with_a_build_of_its_own_is_named_and_cannot_stand_for_the_compiler(project):
    own = '[lanes.sanitized.compiler]\nbuild = ["sh", "other.sh", "{source}", "{output}"]\n'
    project.shell(CASES, own + SANITIZED).write({"other.sh": COMPILE_SH})
    says_no(qualify(project), "No required cell is built by [compiler]")

    done = qualify(project.shell(CASES, own + SANITIZED + PLAIN))
    assert done.status == 0, done.said
    assert "(sanitized): it has a build of its own" in done.stdout

    project.write({"other.sh": COMPILE_SH + "# newer\n"})
    says_no(qualify(project, *runs(done)), "sanitized on", "the compiler's files")


def test_the_tests_that_a_program_lists_are_required(project):
    unit = 'kind = "unit"\npassed = "ok"\n'
    project.shell({"t": 'if [ "$1" = --list ]; then echo x; echo y; else echo ok; fi'}, unit + PLAIN, VOUCHED)
    shards = [project.lane("--live", "--shard", f"{index}/3") for index in (1, 2, 3)]

    assert "\nQUALIFIED: 2 pass" in qualify(project, *runs(*shards)).stdout
    shards.sort(key=lambda shard: len(shard.report["results"]))
    says_no(qualify(project, *runs(*shards[:2])), "missing shard")


def test_the_artifact_must_be_the_pack_that_every_lane_built_with(project):
    project.shell(CASES, PLAIN + SANITIZED, PACKED).write({"runtime-packs/dist.toml": 'local = "dist.tar"'})
    right, wrong = archive(project, "dist.tar", COMPILE_SH), archive(project, "next.tar", COMPILE_SH + "\n")

    done = qualify(project, "--artifact", right)

    assert done.status == 0, done.said
    assert project.crosslane("verify", done.out, "--artifact", right).status == 0
    assert project.crosslane("verify", done.out, "--artifact", wrong).status == 1
    says_no(qualify(project, "--artifact", wrong), "next.tar", "not a pack of the qualified compiler")
    qualify(project, "--artifact", "absent.tar").refused("absent.tar")
    shutil.copy(wrong, right)
    says_no(qualify(project, *runs(done), "--artifact", right), "the compiler's packs (dist)")

    unpacked = 'build = ["sh", "compile.sh", "{source}", "{output}"]\npacks = []\n'
    project.shell({}, f"{PLAIN}{SANITIZED}[lanes.sanitized.compiler]\n{unpacked}", PACKED)
    says_no(qualify(project, "--artifact", right), "sanitized: the suite 'corpus' is built without")


def test_a_targets_own_pack_that_is_rebuilt_after_its_lane_is_a_no(project, lab):
    manifest = "".join(f'[[packages]]\ntargets = ["{one}"]\nlocal = "{one}.tar"\n' for one in (GLIBC, MUSL))
    project.shell({"a": "echo"}, IN_THE_LAB + PLAIN + linux(MUSL), PACKED).write(
        {"runtime-packs/dist.toml": manifest}
    )
    for triple in (GLIBC, MUSL):
        archive(project, f"{triple}.tar", COMPILE_SH)
    done = qualify(project)
    assert done.status == 0, done.said

    archive(project, f"{MUSL}.tar", COMPILE_SH + "# rebuilt\n")

    says_no(qualify(project, *runs(done)), f"linux on {MUSL}", "the compiler's packs (dist)")


def test_no_variable_narrows_a_lane_and_the_policy_can_forbid_hosts(project, lab):
    lane = f"[lanes.linux]\ntargets = {[GLIBC, ARM]}\n"
    project.shell({"a": "echo"}, f'{lane}{IN_THE_LAB}[[release.require]]\nlane = "linux"\n')
    narrow = {"LANES_LINUX_TARGET": GLIBC}
    says_no(qualify(project, *runs(project.lane("linux", env=narrow)), env=narrow), f"{ARM}: there is no")

    done = qualify(project, env=narrow)

    assert done.status == 0, done.said
    host = record_of(done)["ran"][1]["host"]
    assert all(host[key] for key in ("emulation", "stand_in", "image_id"))
    for policy, complaint in ((f"{IN_THE_LAB}allow_emulated = false\n", "was emulated"), ("", "for Alpine")):
        project.shell({}, lane + policy + linux(ARM))
        says_no(qualify(project, *runs(done)), complaint)


def test_a_host_of_another_architecture_is_a_lane_that_could_not_run(project, lab):
    project.shell({"a": "echo"}, f'[lanes.linux]\nhost = "linux-board"\n{linux(ARM)}')
    says_no(qualify(project), "not-run", status=3)


def test_library_probes_must_be_executed_wherever_a_target_can_run(project, lab):
    library = """
[libraries.one]
build = ["sh", "archive.sh", "{zig}", "{target}", "{output}", "{tmp}"]
exports = ["one"]
probe = "probe.c"
expected = "probe.txt"
inputs = ["one.c"]
uses = []
[[release.require]]
lane = "library-cross"
"""
    targets = [GLIBC, "aarch64-macos"]
    project.shell({}, f"{IN_THE_LAB}{library}targets = {targets}\n").write(
        {
            "archive.sh": '"$1" cc -target "$2" -O1 -c one.c -o "$4/one.o" && "$1" ar rcs "$3" "$4/one.o"',
            "one.c": "int one(void) { return 0; }",
            "probe.c": "int one(void);\nint main(void) { return one(); }",
            "probe.txt": "",
        }
    )
    done = qualify(project)
    assert done.status == 0, done.said
    assert "for aarch64-macos it was built, and not run" in done.stdout

    linked = qualify(
        project, *runs(project.lane("library-cross", "--live", *(f"--target={one}" for one in targets)))
    )

    says_no(linked, f"{GLIBC}: 1 cell is without a run of the probe")
    assert "macos" not in str(record_of(linked)["reasons"])


def test_a_changed_container_changes_the_settings_of_the_linux_lane_alone(project):
    project.shell({"a": "true"}).write({"containers/alpine/Dockerfile": "FROM one"})

    def digests():
        lanes = ("plain", "linux")
        return [plan_lane(load_project(project.root), Options(lane)).settings_digest() for lane in lanes]

    before = digests()
    project.write({"containers/alpine/Dockerfile": "FROM two"})
    assert [old == new for old, new in zip(before, digests(), strict=True)] == [True, False]
