"""Skips, pinned failures and feature gates, and the tasks that keep them up to date."""

import shutil
import tomllib

import pytest
from workspace import SHELL, Workspace, hosts, sides

from lanes.core.targets import native_target

TRIPLE = native_target().triple
WRONG = sides("echo right", "echo wrong")
MODES = SHELL.replace('"{output}"]', '"{output}", "{flags}"]\nmodes = { fast = ["fast"], slow = ["slow"] }')
WITH_MODE = """{ printf '#!/bin/sh\\nSIDE=binary MODE=%s\\n' "$3"; cat "$1"; } >"$2"\n"""


def bless(project, done, *words):
    blessed = project.crosslane("bless", "--run", done.out, "--reason", "a known bug", *words)
    assert blessed.status == 0, blessed.said
    return tomllib.loads((project.root / "expectations.toml").read_text("utf-8-sig")).get("xfail", [])


def test_a_blessed_failure_is_fine_until_it_changes_or_is_fixed(project):
    project.shell({"a": WRONG, "b": ":"})
    [entry] = bless(project, project.lane())
    assert {**entry, "signature": ""} == {
        "case": "corpus/a.sh",
        "lane": "plain",
        "target": TRIPLE,
        "mode": "default",
        "signature": "",
        "reason": "a known bug",
    }
    expected = project.lane()
    assert (expected.status, expected.verdicts) == (0, {"a": "xfail", "b": "pass"})
    assert (expected.results["a"]["actual"], expected.results["a"]["expected"]) == ("diverged", "a known bug")

    for binary, verdict in [
        ("echo wrang", "diverged"),
        ("echo wrong; echo more", "diverged"),
        ("echo wrong; echo noise >&2", "diverged"),
        ("echo wrong; exit 1", "diverged"),
        ("echo wrong; kill -SEGV $$", "crashed"),
    ]:
        other = project.shell({"a": sides("echo right", binary)}).lane()
        assert (other.status, other.verdicts["a"]) == (1, verdict)
        assert "in another way" in other.stdout
    [updated] = bless(project, other)
    assert updated["signature"].startswith("crashed:")
    assert project.lane().status == 0

    fixed = project.shell({"a": "echo right"}).lane()
    assert (fixed.status, fixed.verdicts["a"]) == (1, "xpass")
    assert bless(project, fixed) == []
    assert project.lane().status == 0


@hosts("local", "docker", "board")
def test_a_signature_survives_another_checkout_and_run(project, on, tmp_path):
    noise = 'echo "at 0x7ffe$(od -An -N4 -tx4 /dev/urandom | tr -d " ") ==$$==" >&2'
    cases = {
        "paths": sides('echo "$0"', 'pwd; echo "$TMPDIR"'),
        "crash": sides(":", f"{noise}; kill -ABRT $$"),
        "unbuilt": "# BROKEN",
    }
    project.shell(cases)
    script = (project.root / "compile.sh").read_text()
    project.write(
        {"compile.sh": f'if grep -q BROKEN "$1"; then echo "$1: cannot make $2"; exit 1; fi\n{script}'}
    )
    assert len(bless(project, project.lane(*on))) == 3
    (tmp_path / "élse where").mkdir()
    moved = Workspace(tmp_path / "élse where")
    shutil.copytree(project.root, moved.root, dirs_exist_ok=True)

    assert set(moved.lane(*on, env={"TMPDIR": str(moved.root.parent)}).verdicts.values()) == {"xfail"}


def test_an_entry_covers_only_the_modes_that_failed_and_shrinks_with_them(project):
    def failing_in(*modes):
        text = sides("echo", f"case $MODE in {'|'.join(modes)}) echo wrong;; *) echo;; esac")
        return project.shell({"a": text}, toml=MODES).write({"compile.sh": WITH_MODE}).lane()

    assert [entry["mode"] for entry in bless(project, failing_in("fast", "slow"))] == [["fast", "slow"]]
    assert [entry["mode"] for entry in bless(project, failing_in("slow"))] == ["slow"]
    assert [one["verdict"] for one in failing_in("fast", "slow").report["results"]] == ["diverged", "xfail"]


def test_a_broad_entry_is_narrowed_and_not_removed_on_the_evidence_of_one_lane(project):
    project.shell({"a": WRONG, "b": WRONG})
    signature = project.lane().results["a"]["signature"]
    broad = f'[[xfail]]\ncase = "corpus/*"\nsignature = "{signature}"\nreason = "mine"\n'
    project.write({"expectations.toml": broad})
    assert project.lane().status == 0

    [entry] = bless(project, project.shell({"a": ":"}).lane())

    assert entry["unless"] == [{"case": "corpus/a.sh", "lane": "plain", "target": TRIPLE, "mode": "default"}]
    assert project.lane().verdicts == {"a": "pass", "b": "xfail"}
    assert len(bless(project, project.shell({"b": ":"}).lane())[0]["unless"]) == 2
    assert project.lane().verdicts == {"a": "pass", "b": "pass"}


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_bless_keeps_comments_order_and_line_ends(project, mark, newline):
    def xfail(name):
        scope = f'case = "corpus/{name}.sh"\nlane = "plain"\ntarget = "{TRIPLE}"\n'
        return f'[[xfail]]\n{scope}signature = "diverged:000000000000"  # pinned\nreason = "old"\n'

    skip = '# About the skip.\n[[skip]]\ncase = "corpus/c.sh"\nreason = "slow"\n\n'
    text = f"# Top.\n\n{xfail('fixed')}\n{skip}# About the change.\n{xfail('changed')}\n# The end.\n"
    project.shell({"fixed": ":", "changed": WRONG, "c": ":", "new": WRONG})
    project.write({"expectations.toml": mark + text.replace("\n", newline)})

    entries = bless(project, project.lane())

    saved = (project.root / "expectations.toml").read_bytes().decode()
    assert [entry["case"] for entry in entries] == ["corpus/changed.sh", "corpus/new.sh"]
    kept = [
        mark + "# Top.",
        "# About the skip.",
        "[[skip]]",
        "# About the change.",
        "# pinned",
        "# The end.",
        "new.sh",
    ]
    assert sorted(kept, key=saved.index) == kept
    assert saved.count(newline) == saved.count("\n")
    assert project.lane().status == 0


def test_bless_needs_a_reason_and_can_be_filtered_and_repeated(project):
    done = project.shell({"a": WRONG, "b": WRONG}).lane()
    project.crosslane("bless", "--run", done.out).refused("--reason")
    assert not (project.root / "expectations.toml").exists()
    assert len(bless(project, done, "--filter", "b.sh")) == 1
    assert bless(project, done) == bless(project, done)
    project.crosslane("bless", "--run", project.root, "--reason", "x").refused("report.json")


def test_an_error_is_never_expected(project):
    project.shell({}).write({"lanes.toml": SHELL.replace("corpus/**/*.sh", "corpus/*/")})
    project.write({"corpus/a/main.sh": ":", "corpus/a/case.toml": '[services.down]\nrun = ["false"]\n'})
    done = project.lane()
    assert "cannot be expected" in project.crosslane("bless", "--run", done.out, "--reason", "x").stdout
    project.write(
        {"expectations.toml": '[[xfail]]\ncase = "**"\nsignature = "error:000000000000"\nreason = "x"'}
    )
    assert (done.status, project.lane().status) == (3, 3)


def test_a_skip_is_not_built_but_is_counted(project):
    project.shell({"a": "exit 1", "b": ":"})
    project.write(
        {
            "compile.sh": 'touch "$1.built"; cp /bin/true "$2"',
            "expectations.toml": '[[skip]]\ncase = "corpus/a.*"\ntarget = "*"\nreason = "too slow"\n'
            '[[skip]]\ncase = "corpus/b.sh"\nlane = "windows"\nreason = "elsewhere"\n'
            '[[skip]]\ncase = "corpus/b.sh"\nemulated = true\nreason = "not here"\n'
            '[[skip]]\ncase = "corpus/gone.sh"\nreason = "stale"\n',
        }
    )

    done = project.lane()

    assert (done.status, done.verdicts) == (0, {"a": "skipped", "b": "pass"})
    assert done.results["a"]["reason"] == "too slow"
    assert [path.name for path in project.root.rglob("*.built")] == ["b.sh.built"]
    assert done.report["runs"][0]["notes"][0] == "expectations.toml: 'corpus/gone.sh' matches no case."
    assert project.lane("--filter", "a.sh").stdout.count("matches no case") == 1


@hosts("docker-arm64")
def test_an_entry_can_be_for_emulated_hosts(project, on):
    project.shell({"a": ":"}).write(
        {"expectations.toml": '[[skip]]\ncase = "**"\nemulated = true\nreason = "qemu"'}
    )
    assert (project.lane(*on).verdicts, project.lane().verdicts) == ({"a": "skipped"}, {"a": "pass"})


def test_gates_and_the_worklist(project):
    toml = SHELL.replace("[oracle]", "refusal = 'error E\\d'\n[oracle]")
    cases = {
        "tty": "# @requires: tty, ipv6\nexit 1",
        "has": "# @requires: ipv6",
        "gated": "# REFUSE error E1: no threads here",
        "mixed": "# REFUSE error E1: no threads here\n# REFUSE error E2: a real bug",
        "wrong": WRONG,
    }
    project.shell(cases, "[lanes.plain]\ngated = 'E1'\n", toml)
    script = (project.root / "compile.sh").read_text()
    project.write({"compile.sh": f'grep REFUSE "$1" >&2 && exit 1\n{script}'})
    project.write({f"targets/{TRIPLE}.toml": 'lacks = { tty = "cases get pipes" }'})

    done = project.lane()

    assert done.verdicts == {
        "tty": "skipped",
        "has": "pass",
        "gated": "skipped",
        "mixed": "refused",
        "wrong": "diverged",
    }
    assert done.results["gated"]["reason"] == "error E1: no threads here"
    assert len(bless(project, done)) == 2
    foreseen = project.crosslane("worklist", "--target", TRIPLE).stdout
    assert (
        "a known bug (2 expected to fail)\n    corpus/mixed.sh  [plain: default]\n    corpus/wrong.sh"
        in foreseen
    )
    assert (
        "lacks tty: cases get pipes (1 skipped)\n    corpus/tty.sh  [plain: default; linux: default]"
        in foreseen
    )
    assert "no threads here (1 skipped)" in project.crosslane("worklist", "--run", project.lane().out).stdout
    assert "0 cases" in project.crosslane("worklist", "--target", "x86_64-windows-gnu").stdout


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[[skip]]\ncase = "a"', "reason"),
        ('[[skip]]\ncase = "a"\nreason = " "', "reason"),
        ('[[skip]]\ncase = []\nreason = "r"', "case"),
        ('[[xfail]]\ncase = "a"\nreason = "r"', "signature"),
        ('[[xfail]]\ncase = "a"\nreason = "r"\nsignature = "*"', "signature"),
        ('[[skip]]\ncase = "a"\nreason = "r"\nlanes = "plain"', "Did you mean 'lane'"),
        ('[[skip]]\ncase = "a"\nreason = "r"\nlane = "linus"', "Did you mean 'linux'"),
        ('[[skip]]\ncase = "a"\nreason = "r"\ntarget = "arm64"', "unknown target"),
        ("format = 3", "later Crosslane"),
    ],
)
def test_a_bad_entry_is_refused(project, text, said):
    project.shell({"a": ":"}).write({"expectations.toml": text}).lane().refused("expectations.toml", said)


@pytest.mark.smoke
def test_signatures_and_files_of_format_1_still_hold(project):
    cases = {"diverged": WRONG, "crashed": sides(":", "kill -SEGV $$"), "oracle-failed": "exit 4"}
    pinned = ("diverged:bfd4a1da5cd6", "crashed:5d446e6974a6", "oracle-failed:f0ef9a6f3abe")
    entries = (
        f'[[xfail]]\ncase = "corpus/{one.split(":")[0]}.sh"\nsignature = "{one}"\nreason = "r"\n'
        for one in pinned
    )
    project.shell(cases).write({"expectations.toml": "format = 1\n" + "".join(entries)})
    assert set(project.lane().verdicts.values()) == {"xfail"}
