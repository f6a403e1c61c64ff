"""The caches answer only what they can vouch for, and survive damage."""

import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab_fixtures import eventually
from workspace import SHELL, C, need, sides

from lanes.build.cache.depfiles import read_depfile
from lanes.build.input_watcher import TICK_NS
from lanes.build.store import Store
from lanes.core.disk import PARTIAL_PREFIX

# The binary takes in the library when it is built; the oracle reads it when it runs.
VOUCHED = """
[compiler]
build = ["./cc", "{source}", "{output}", "{flags}"]
modes = { only = ["F1"] }
version = ["echo", "1.0"]
inputs = ["runtime/*"]

[oracle]
run = ["./reference", "{source}"]
inputs = []

[suites.corpus]
files = "corpus/*.sh"
uses = ["lib/*"]
"""
FILES = {
    "cc": """#!/bin/sh\n{ echo "#!/bin/sh\nK=1 F=$3"; cat runtime/* lib/* "$1"; } >"$2"\n""",
    "reference": '#!/bin/sh\nK=1 F=F1 R=1\nfor file in lib/*; do . "./$file"; done\n. "$1"\n',
    "runtime/r": "R=1\n",
    "lib/m": "M=1\n",
    "corpus/a.sh": "echo $K $F $R $M A=1\n",
    "corpus/b.sh": "echo $K $F $R $M B=1\n",
    "lanes.toml": VOUCHED,
}
EDITS = {
    "the source": ("corpus/a.sh", "A="),
    "a file in `uses`": ("lib/m", "M="),
    "the compiler": ("cc", "K="),
    "its inputs": ("runtime/r", "R="),
    "a flag": ("lanes.toml", '"F'),
    "the oracle": ("reference", "K="),
}


@pytest.fixture
def vouched(project):
    project.write(FILES)
    for name in ("cc", "reference"):
        (project.root / name).chmod(0o755)
    return project


def edit(project, name, digit):
    """Changes one digit, and keeps the file's size and times."""
    file, before = EDITS[name]
    path = project.root / file
    status, (start, _, rest) = path.stat(), path.read_text().partition(before)
    path.write_text(f"{start}{before}{digit}{rest[1:]}")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def use(done, name="b"):
    """Which build is audited is chance, so that counts as a hit here."""
    build = done.results[name].get("build_cache")
    return "hit" if build == "audited" else build, done.results[name].get("oracle_cache")


def facts(done):
    return [(one["case"], one["verdict"], one.get("signature")) for one in done.report["results"]]


def entries():
    return [path for path in Path(os.environ["LANES_CACHE_DIR"]).rglob("*") if path.is_file()]


@pytest.mark.smoke
def test_a_second_run_hits_and_audits_and_still_executes(vouched, tmp_path):
    vouched.write({"corpus/b.sh": f"echo x >>{tmp_path}/runs"})
    assert use(vouched.lane("--jobs", "1")) == ("miss: not seen before",) * 2
    again = vouched.lane("--jobs", "1")
    assert use(again, "a") == ("hit", "audited live")
    assert use(again) in (("hit", "hit"), ("hit", "audited live"))
    assert len((tmp_path / "runs").read_text().split()) == 3 + (use(again)[1] != "hit")


@pytest.fixture(params=["traced", "declared"])
def either_way(request):
    if request.param == "declared":
        request.getfixturevalue("untraced")


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("what", EDITS)
def test_an_edit_is_never_answered_from_the_cache(vouched, what):
    vouched.lane()
    edit(vouched, what, 2)

    done = vouched.lane()

    build, oracle = use(done, "a")
    assert (oracle if what == "the oracle" else build).startswith("miss")
    assert done.verdicts["a"] == ("pass" if what in ("the source", "a file in `uses`") else "diverged")
    if what not in ("its inputs", "a flag"):
        assert f"miss: changed {what}" in vouched.crosslane("cache.why", "--run", done.out).stdout


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.usefixtures("either_way")
def test_after_random_edits_cached_and_uncached_runs_agree(vouched, seed):
    chance, seen = random.Random(seed), set()
    for _ in range(8):
        what = chance.choice([*EDITS, "a new file", "nothing"])
        if what == "a new file":
            vouched.write({chance.choice(["lib/z", "runtime/z"]): f"M={chance.randint(1, 2)}\n"})
        elif what != "nothing":
            edit(vouched, what, chance.choice([1, 1, 2]))
        cached = vouched.lane()
        assert facts(cached) == facts(vouched.lane("--no-cache"))
        seen.add(use(cached)[0][:3])
    assert seen == {"hit", "mis"}


def test_a_large_compiler_edited_in_place_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr("lanes.build.store._SETTLED_NS", 0)
    path = tmp_path / "compiler"
    path.write_bytes(b"a" * 2**20)
    status, before = path.stat(), Store().describe(str(path), "")
    eventually(lambda: (path.write_bytes(b"b" * 2**20), path.stat().st_ctime_ns > status.st_ctime_ns)[1])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert Store().describe(str(path), "").digest != before.digest


@pytest.mark.usefixtures("either_way")
def test_a_program_that_the_command_names_is_part_of_the_key(vouched, tmp_path):
    shutil.copy(vouched.root / "cc", tmp_path / "far-cc")
    vouched.write({"lanes.toml": VOUCHED.replace('"./cc"', '"env", "far-cc"')})
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert [use(vouched.lane(env=env))[0] for _ in range(2)] == ["miss: not seen before", "hit"]
    (tmp_path / "far-cc").write_text(FILES["cc"].replace("K=1", "K=2"))
    assert vouched.lane(env=env).verdicts["a"] == "diverged"


@pytest.mark.usefixtures("untraced")
def test_a_depfile_covers_headers_and_a_new_one_that_shadows_another(project):
    toml = C.replace('"-O1",', '"-O1", "-Ifirst", "-Isecond", "-MD", "-MF", "{depfile}",')
    toml = toml.replace("[oracle]", "inputs = []\n[oracle]")
    source = '#ifndef ORACLE\n#include "sub/my status.h"\n#else\n#define STATUS 0\n#endif\n'
    source += "int main(void) { return STATUS; }"
    project.c({"a": source}, toml=toml).write(
        {"first/other.h": "", "second/sub/my status.h": "#define STATUS 0"}
    )
    time.sleep(2 * TICK_NS / 1e9)  # a header that has only just been saved keeps its build out of the cache
    project.lane()
    assert use(project.lane(), "a")[0] == "hit"
    for header in ("second/sub/my status.h", "first/sub/my status.h", "corpus/sub/my status.h"):
        assert project.write({header: "#define STATUS 1"}).lane().verdicts == {"a": "diverged"}
        assert project.write({header: "#define STATUS 0"}).lane().verdicts == {"a": "pass"}


@given(st.lists(st.text("ab /#$.é", min_size=1), unique=True), st.sampled_from([" ", " \\\n  ", " \\\r\n"]))
def test_a_depfile_reads_back(paths, gap):
    escaped = (path.replace("$", "$$").replace(" ", "\\ ").replace("#", "\\#") for path in paths)
    assert read_depfile(f"out.o:{gap}{gap.join(escaped)}\nphony.h:\n") == paths


@pytest.mark.parametrize(
    ("old", "new", "env", "said"),
    [
        ('inputs = ["runtime/*"]', "", {}, "under `inputs`"),
        ('uses = ["lib/*"]', "", {}, "under `uses`"),
        ("", "", {"CPATH": "/somewhere"}, "CPATH is set"),
        ("", "", {"SDKROOT": "/somewhere"}, "SDKROOT is set"),
        ('"./cc"', '"ccache", "./cc"', {}, "ccache is a wrapper"),
        ('"./cc"', '"opaque"', {}, "is a wrapper script"),
    ],
)
@pytest.mark.usefixtures("untraced")
def test_what_is_not_vouched_for_is_built_every_time_and_the_run_says_why_once(
    vouched, tmp_path, old, new, env, said
):
    for name, text in (("ccache", 'exec "$@"'), ("opaque", 'exec ./cc "$@"')):
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    env = env | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    vouched.write({"lanes.toml": VOUCHED.replace(old, new) if old else VOUCHED}).lane(env=env)
    done = vouched.lane(env=env)
    assert use(done)[0].startswith("off")
    assert done.stdout.count(said) == 1


def test_a_variable_is_part_of_the_key_and_its_value_is_stored_nowhere(vouched):
    vouched.lane(env={"MY_OPTIMIZER": "secret-one"})
    assert (
        use(vouched.lane(env={"MY_OPTIMIZER": "secret-two"}))[0]
        == "miss: changed the compiler's environment (MY_OPTIMIZER)"
    )
    assert not any(b"secret-" in path.read_bytes() for path in entries())


def test_what_is_never_taken_from_the_oracles_cache(vouched):
    vouched.write({"corpus/live.sh": "# @live", "corpus/where.sh": "pwd", "corpus/fails.sh": "exit 1"}).lane()
    done = vouched.lane()
    assert [use(done, name)[1][:4] for name in ("live", "where", "fails")] == ["off:", "miss", "miss"]
    assert use(vouched.lane("--live"))[1].startswith("off")
    assert use(vouched.write({"lanes.toml": VOUCHED + "live = true"}).lane())[1].startswith("off")


def outside(vouched, tmp_path, oracle, binary):
    """Both sides print a file that no key covers."""
    (tmp_path / "oracle").write_text(oracle)
    (tmp_path / "binary").write_text(binary)
    toml = VOUCHED.replace("inputs = []", 'inputs = []\nenv = { SIDE = "oracle" }')
    vouched.write(
        {"lanes.toml": toml, "corpus/a.sh": sides(f"cat {tmp_path}/oracle", f"cat {tmp_path}/binary")}
    )
    return vouched.lane("--filter", "a.sh")


def test_a_divergence_from_a_cached_result_is_confirmed_live(vouched, tmp_path):
    outside(vouched, tmp_path, "1", "1")
    done = outside(vouched, tmp_path, "2", "2")
    assert (done.verdicts, use(done, "a")[1]) == ({"a": "pass"}, "confirmed live")


def test_the_audit_catches_a_stale_result_that_the_binary_agrees_with(vouched, tmp_path):
    outside(vouched, tmp_path, "1", "1")
    done = outside(vouched, tmp_path, "2", "1")
    assert (done.verdicts, use(done, "a")[1]) == ({"a": "diverged"}, "audited live")
    assert "@live" in done.stdout


def test_a_source_saved_during_its_build_is_not_cached_under_its_old_content(vouched, tmp_path):
    racing = f'#!/bin/sh\ntest -e {tmp_path}/once || {{ touch {tmp_path}/once; echo "echo new" >"$1"; }}\n'
    vouched.write({"cc": racing + FILES["cc"], "lanes.toml": VOUCHED + 'writable = ["corpus"]\n'})
    assert vouched.lane("--filter", "a.sh").verdicts == {"a": "error"}
    assert vouched.write({"corpus/a.sh": FILES["corpus/a.sh"]}).lane("--filter", "a.sh").verdicts == {
        "a": "pass"
    }


@pytest.mark.parametrize("how", [("--no-cache",), {"LANES_NO_CACHE": "1"}, {"LANES_CACHE_DIR": ""}])
def test_the_cache_can_be_turned_off(vouched, how):
    def run():
        return vouched.lane(env=how) if isinstance(how, dict) else vouched.lane(*how)

    run()
    assert entries() == []
    vouched.lane()
    assert use(run()) == (None, None)


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data.replace(b"1", b"2")]
)
def test_a_damaged_entry_is_a_miss(vouched, damage):
    vouched.lane()
    for shelf in ("programs", "builds", "oracles"):
        for path in (path for path in entries() if path.parent.name == shelf):
            path.write_bytes(damage(path.read_bytes()))
        done = vouched.lane()
        assert (done.status, use(done)[shelf == "oracles"][:4]) == (0, "miss")
    assert use(vouched.lane())[0] == "hit"


def pad(vouched, cases, size):
    vouched.write({f"corpus/big{number}.sh": f"exit 0\n#{number}" + "x" * size for number in range(cases)})


def test_eviction_takes_the_least_recently_used(vouched):
    pad(vouched, 3, 400_000)
    for name in ("big0", "big1", "big0", "big2"):
        vouched.lane("--filter", name, env={"LANES_CACHE_MAX_MB": "1"})
    assert sum(path.stat().st_size for path in entries()) <= 2**20
    done = vouched.lane("--filter", "big")
    assert [use(done, f"big{number}")[0][:3] for number in range(3)] == ["hit", "mis", "hit"]


def test_two_runs_at_once_and_a_kill_in_mid_write_leave_a_usable_cache(vouched):
    pad(vouched, 12, 4_000_000)
    cache = Path(os.environ["LANES_CACHE_DIR"])

    def kill_in_mid_write():
        shutil.rmtree(cache, ignore_errors=True)
        killed = vouched.start("lane", "plain", "--out", vouched.new_out())
        while killed.poll() is None and not list(cache.glob(f"*/programs/{PARTIAL_PREFIX}*")):
            pass
        killed.send_signal(signal.SIGKILL)
        return vouched.finish(killed).status == -signal.SIGKILL

    assert any(kill_in_mid_write() for _ in range(20)), "no write was seen"  # a busy machine can miss one

    together = [vouched.start("lane", "plain", "--out", vouched.new_out()) for _ in range(2)]

    assert [vouched.finish(process).status for process in together] == [0, 0]
    assert {result["build_cache"] for result in vouched.lane().results.values()} == {"hit"}


def test_a_full_disk_only_stops_the_caching(vouched, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=600k", "none", disk]
    need(subprocess.run(mount, capture_output=True, check=False).returncode == 0, "the right to mount")
    try:
        pad(vouched, 3, 400_000)
        runs = [vouched.lane("--jobs", "1", env={"LANES_CACHE_DIR": str(disk)}) for _ in range(2)]
        assert [done.status for done in runs] == [0, 0]
        assert sorted(use(runs[1], f"big{number}")[0][:3] for number in range(3)) == ["hit", "mis", "mis"]
        assert not list(disk.rglob(f"{PARTIAL_PREFIX}*"))
    finally:
        subprocess.run(["umount", disk], check=True)


def test_clear_removes_only_what_is_ours(vouched):
    own = Store().folder
    mine = [own.parent / "thesis.txt", own / "notes", own / "builds/notes", own / "mine" / ("0" * 64)]
    for path in mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    vouched.lane(env={"LANES_CACHE_MAX_MB": "0"})  # which evicts every entry
    vouched.lane()
    assert "2 builds" in vouched.crosslane("cache.show").stdout
    vouched.crosslane("cache.clear")
    assert sorted(entries()) == sorted(mine)


def test_identity_passes_on_a_sound_project_and_catches_drift(vouched, project, tmp_path):
    done = vouched.write({"corpus/wrong.sh": "echo $0"}).crosslane("cache.identity")
    assert (done.status, "3 builds" in done.stdout, entries()) == (0, True, [])

    counting = f'echo . >>{tmp_path}/builds; echo "#!/bin/sh\necho $(wc -l <{tmp_path}/builds)" >$2'
    project.shell({"a": "echo 1"}, "uses = []", SHELL.replace("[oracle]", "inputs = []\n[oracle]"))
    done = project.write({"compile.sh": counting}).crosslane("cache.identity", "--filter", "/a.sh")
    assert (done.status, "DRIFT corpus/a.sh" in done.stdout) == (1, True)


def test_failed_and_fail_fast_and_failures_first(project):
    project.shell({"a": ":", "b": "exit 1", "c": ":", "d": "exit 1"})
    project.lane("--failed").refused("nothing failed")
    stopped = project.lane("--fail-fast", "--jobs", "1")
    assert (stopped.status, list(stopped.verdicts.values())) == (
        1,
        ["pass", "oracle-failed", "not-run", "not-run"],
    )
    assert project.lane("--fail-fast", "--jobs", "1").verdicts["a"] == "not-run"
    project.lane()
    assert project.shell({"b": ":"}).lane("--failed").verdicts == {"b": "pass", "d": "oracle-failed"}
    assert list(project.lane("--failed").verdicts) == ["d"]
    (project.root / "corpus/d.sh").unlink()
    project.lane("--failed").refused("selects no case")


def test_a_sweep_removes_an_abandoned_write_and_spares_one_under_way(tmp_path):
    store = Store(tmp_path)
    store.limit = 0
    store.write("programs", "key", "a sweep follows a write")
    old, new = (store.folder / "programs" / f"{PARTIAL_PREFIX}{name}" for name in "ab")
    for path in (old, new):
        path.write_bytes(b"half")
    os.utime(old, (0, 0))

    store.sweep()

    assert (old.exists(), new.exists()) == (False, True)
