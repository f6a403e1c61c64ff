"""A result belongs to the inputs that its report names, whatever is edited during the run."""

import os
import random
import shutil
import threading
import time

import pytest

from lanes.build.input_watcher import TICK_NS, InputWatcher
from lanes.build.named_files import named_files
from lanes.core.files import collapse, describe


def settle():
    time.sleep(2 * TICK_NS / 1e9)


def swap(one, other):
    one.rename(f"{one}.aside")
    other.rename(one)
    os.rename(f"{one}.aside", other)


def relink(link, destination):
    link.with_name("new-link").symlink_to(destination)
    link.with_name("new-link").rename(link)


@pytest.fixture
def tree(tmp_path):
    for version in ("v1", "v2"):
        (tmp_path / version / "bin").mkdir(parents=True)
        (tmp_path / version / "bin/cc").write_text(version)
    (tmp_path / "dist").symlink_to("v1")
    (tmp_path / "cc").symlink_to("dist/bin/cc")
    settle()
    return tmp_path


UNDONE = {
    "an edit": lambda root: [(root / "cc").write_text(text) for text in ("v2", "v1")],
    "a file swap": lambda root: [swap(root / "v1/bin/cc", root / "v2/bin/cc") for _ in range(2)],
    "a folder swap": lambda root: [swap(root / "v1", root / "v2") for _ in range(2)],
    "a link to a folder": lambda root: [relink(root / "dist", version) for version in ("v2", "v1")],
    "a link to the file": lambda root: [relink(root / "cc", f"{to}/bin/cc") for to in ("v2", "dist")],
    "a passing file": lambda root: [(root / "v1/bin/as").touch(), (root / "v1/bin/as").unlink()],
}


def watching(root):
    watcher = InputWatcher(time.time_ns() - TICK_NS)
    watcher.watch("The compiler", [describe(root / "cc", "cc")])
    watcher.watch_folders("The compiler", [str(root / "dist/bin")])
    return watcher


@pytest.mark.parametrize("change", UNDONE)
def test_a_change_is_seen_after_it_is_undone(tree, change):
    watcher = watching(tree)
    assert watcher.changes() == []
    UNDONE[change](tree)
    assert (tree / "cc").read_text() == "v1"
    assert watcher.changes()[0].startswith("The compiler changed during the run")


def test_what_happens_beside_the_inputs_is_no_change(tree):
    watcher = watching(tree)
    (tree / "v1/notes").write_text("new")
    (tree / "v1/bin/.cc.swp").touch()
    (tree / "v1").chmod(0o700)
    assert watcher.changes() == []


def test_a_swap_between_reading_a_file_and_watching_it_is_seen(tree):
    watcher, file = InputWatcher(time.time_ns() - TICK_NS), describe(tree / "cc", "cc")
    swap(tree / "v1", tree / "v2")
    watcher.watch("The compiler", [file])
    assert watcher.changes()


@pytest.mark.parametrize(
    "word",
    [
        "tools/my cc.sh",
        "'tools/my cc.sh' -c $0",
        'cd . && "$PWD/tools/my cc.sh"|cat',
        "--script=tools/my cc.sh",
        "-Ttools/my cc.sh",
        "@outer.rsp",
        "-Wl,@outer.rsp",
    ],
)
def test_a_file_is_found_however_a_command_names_it(project, word):
    project.write(
        {"tools/my cc.sh": "", "outer.rsp": "-O2\r\n@inner.rsp", "inner.rsp": '"tools/my cc.sh" @outer.rsp'}
    )
    assert str(project.root / "tools/my cc.sh") in named_files(project.root, [word])


def test_a_file_that_a_command_writes_is_no_input(tmp_path):
    (tmp_path / "build.log").touch()
    assert named_files(tmp_path, ["cc $0 2>build.log", "cc $0 >> 'build.log'"]) == []


def test_dots_after_a_link_lead_where_the_system_goes(tree):
    (tree / "short").symlink_to("v2/bin")
    assert collapse(tree / "short/../bin/./cc") == str(tree / "v2/bin/cc")
    assert collapse(tree / "dist/bin/../bin/cc") == str(tree / "dist/bin/cc")


def test_two_readings_of_a_file_that_differ_are_a_change_though_it_was_undone(tmp_path):
    path, watcher = tmp_path / "reference", InputWatcher(0, [])
    path.write_text("shipped")
    shipped = describe(path, "")
    path.write_text("recorded")

    watcher.watch("The oracle", [describe(path, ""), describe(path, "")])
    assert watcher.changes() == []
    watcher.watch("The oracle", [shipped])

    assert watcher.changes() == [f"The oracle changed during the run: {path}"]


# The binary takes in `lib` and the compiler's `rules` when it is built. Version 1 of everything passes.
TOML = """
[compiler]
build = ["sh", "../dist/cc", "{source}", "{output}"]
inputs = ["../dist"]
[oracle]
run = ["sh", "reference", "{source}"]
inputs = []
[suites.corpus]
files = "corpus/*.sh"
uses = ["lib/**"]
[[release.require]]
lane = "plain"
"""
CC = 'sleep 0.03; { echo "#!/bin/sh"; cat ../dist/.rules/* lib/* "$1"; } >"$2"\n'


@pytest.fixture
def switchable(project):
    for version in ("1", "2"):
        project.write({f"../v{version}/cc": CC, f"../v{version}/.rules/r": f"R={version}\n"})
    (project.root.parent / "dist").symlink_to("v1")
    project.write({"lanes.toml": TOML, "lib/m": "M=1\n", "reference": 'R=1 M=1 O=1; . "$1"\n'})
    return project.write({f"corpus/{name}.sh": f"echo {name} $R $M ${{O:-1}}\n" for name in "abcd"})


def flips(root):
    """Each goes from the sound version to the faulty one, or back."""

    def edit(name, good, bad):
        def flip():
            text = (root / name).read_text()
            (root / name).write_text(text.replace(good, bad) if good in text else text.replace(bad, good))

        return flip

    def extra(name):
        return lambda: (root / name).unlink() if (root / name).exists() else (root / name).write_text("M=2\n")

    dist = root.parent / "dist"
    return [
        edit("../dist/.rules/r", "R=1", "R=2"),
        edit("lib/m", "M=1", "M=2"),
        edit("reference", "O=1", "O=2"),
        edit("corpus/c.sh", "$R", "$0"),
        extra("lib/z"),
        extra("../dist/.rules/z"),
        lambda: relink(dist, "v2" if os.readlink(dist) == "v1" else "v1"),
        lambda: swap(root.parent / "v1", root.parent / "v2"),
    ]


def named(done):
    [run] = done.report["runs"]
    return run["corpus"], *(tool["digest"] for target in run.get("targets", ()) for tool in target["tools"])


@pytest.mark.parametrize("seed", range(4))
def test_no_run_passes_that_an_uncached_run_of_its_inputs_would_fail(switchable, seed):
    chance, truth, passes = random.Random(seed), {}, []

    def learn():
        done = switchable.lane("--no-cache")
        truth[named(done)] = done.verdicts

    learn()
    for flip in chance.sample(flips(switchable.root), 3):
        flip()  # so that the run starts on faulty inputs, and sees sound ones for a while
        learn()
        out = switchable.new_out()
        process = switchable.start("lane", "plain", "--jobs", "1", "--out", out)
        process.stdout.readline()

        def meddle(flip=flip, delays=(chance.uniform(0, 0.2), chance.uniform(0, 0.2))):  # noqa: B008
            for delay in delays:
                time.sleep(delay)
                flip()

        meddler = threading.Thread(target=meddle)
        meddler.start()
        runs = [switchable.finish(process, out)]
        meddler.join()
        runs.append(switchable.lane())
        flip()
        runs.append(switchable.lane())
        assert [done.status for done in runs[1:]] == [1, 0]
        passes += [done for done in runs if done.status == 0]
    assert [done.verdicts for done in passes] == [truth[named(done)] for done in passes]


@pytest.mark.parametrize(
    ("meddling", "said"),
    [
        ("cp corpus/b.sh b; cat b >corpus/b.sh", "A case changed"),
        ("cp reference r; cat r >reference", "The oracle changed"),
        ("echo >lib/n", "lib/n is new"),
        ("echo >../dist/new; rm ../dist/new", "added and removed"),
    ],
)
def test_a_change_makes_the_run_incomplete_and_nothing_is_cached(switchable, meddling, said):
    switchable.write({"../v1/cc": f"[ -e ../once ] || {{ touch ../once; {meddling}; }}\n{CC}"})
    switchable.lane("--jobs", "1").refused(said, status=3)
    again = switchable.lane()
    assert {
        one[cache][:4] for one in again.results.values() for cache in ("build_cache", "oracle_cache")
    } == {"miss"}


def test_a_file_that_a_directive_names_is_part_of_the_key(project):
    toml = TOML.replace('"../dist/cc",', '"cc", "{flags}",').replace('["../dist"]', "[]")
    project.write({"lanes.toml": toml + '[directives.with]\ncompiler = ["{value}"]', "extra": "echo 1\n"})
    project.write({"cc": '{ echo "#!/bin/sh"; cat "$1"; } >"$3"', "reference": "echo 1"})
    project.write({"corpus/a.sh": "# @with: extra"}).lane()
    assert project.write({"extra": "echo 2\n"}).lane().results["a"]["build_cache"].startswith("miss")


def test_a_release_is_built_afresh(switchable, tmp_path):
    switchable.lane()
    cached = switchable.lane()
    refused = switchable.crosslane("qualify", "--run", cached.out, "--out", tmp_path / "no")
    assert (refused.status, "taken from the cache" in refused.stdout) == (1, True)
    live = switchable.lane("--live")
    assert {result["build_cache"] for result in live.results.values()} == {"off: --live"}
    assert switchable.crosslane("qualify", "--run", live.out, "--out", tmp_path / "yes").status == 0


def undeclared(project, script):
    """The compiler that does the work is behind a script, where no key sees it."""
    shutil.rmtree(project.root.parent / "v1/.rules")
    return project.write({"../v1/cc": '. "$(echo ../hidden)/c"c', "../hidden/cc": script})


SOUND = '{ echo "#!/bin/sh\nR=1 M=1 # $2"; cat "$1"; } >"$2"'


@pytest.mark.parametrize(
    ("broken", "verdict"), [("exit 1", "build-failed"), (SOUND.replace("R=1", "R=2"), "diverged")]
)
@pytest.mark.usefixtures("untraced")
def test_the_audit_catches_a_compiler_that_changed_unseen(switchable, broken, verdict):
    assert undeclared(switchable, SOUND).lane().status == 0
    done = switchable.write({"../hidden/cc": broken}).lane()
    assert set(done.verdicts.values()) == {verdict}
    assert (done.status, done.stdout.count("`inputs` of [compiler] is incomplete")) == (1, 1)
    assert set(switchable.lane().verdicts.values()) == {verdict}


@pytest.mark.usefixtures("untraced")
def test_a_build_with_other_bytes_and_the_same_behaviour_passes_its_audit(switchable):
    undeclared(switchable, SOUND).lane()
    done = switchable.lane()
    assert {result["build_cache"] for result in done.results.values()} == {"audited", "hit"}
    assert "incomplete" not in done.stdout


@pytest.mark.usefixtures("untraced")
def test_hits_taken_before_a_failed_audit_make_the_run_incomplete(switchable):
    undeclared(switchable, SOUND).write({f"corpus/n{number:02}.sh": "echo $R" for number in range(100)})
    switchable.write({"corpus/a.sh": "true", "corpus/b.sh": "true"}).lane()
    done = switchable.write({"../hidden/cc": SOUND.replace("R=1", "R=2")}).lane(
        "--jobs", "1", "--filter", "/[abn]"
    )
    done.refused("were used before an audit", status=3)


@pytest.mark.usefixtures("untraced")
def test_an_inputs_glob_that_matches_nothing_turns_both_caches_off(switchable):
    toml = TOML.replace('["../dist"]', '["../dsit/**"]').replace("inputs = []", 'inputs = ["*.so"]')
    switchable.write({"lanes.toml": toml}).lane()
    done = switchable.lane()
    assert (done.results["a"]["build_cache"][:3], done.results["a"]["oracle_cache"][:3]) == ("off", "off")
    assert "'../dsit/**' under `inputs` matches no file" in done.stdout


def test_nothing_of_a_cell_that_ended_in_error_is_kept(switchable):
    switchable.write({"lanes.toml": TOML.replace("corpus/*.sh", "corpus/*/"), "corpus/f/main.sh": "true"})
    switchable.write({"corpus/f/case.toml": '[services.broken]\nrun = ["false"]'})
    assert switchable.lane().verdicts == {"f": "error"}
    assert "0 builds" in switchable.crosslane("cache.show").stdout
