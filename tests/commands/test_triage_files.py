"""`reduce` and `repro` replace none of the user's files, and copy none that the case does not read."""

from types import SimpleNamespace

import pytest
from workspace import sides

from lanes.commands.triage.reduced_files import ReducedFiles
from lanes.config.options import Options
from lanes.config.project import load_project
from lanes.core.errors import UsageError
from lanes.session.planning import plan_lane
from lanes.triage.needed_files import unread_neighbours

WRONG = sides("echo right", "echo wrong")
TWO_FILES = {"a.c": b"main", "lib/a.h": b"header"}


@pytest.fixture
def output(tmp_path, monkeypatch):
    monkeypatch.setenv("LANES_HOME", str(tmp_path / "home"))
    (tmp_path / "work").mkdir()
    return tmp_path / "work/small.c"


@pytest.mark.parametrize("name", ["small.c", "small.c.files", "small.c.files/lib/a.h"])
@pytest.mark.parametrize("kind", ["file", "link"])
def test_a_result_takes_no_place_that_is_in_use(output, name, kind):
    mine = output.parent / name
    mine.parent.mkdir(parents=True, exist_ok=True)
    if kind == "file":
        mine.write_text("mine")
    else:
        mine.symlink_to("nowhere")
    with pytest.raises(UsageError, match=f"{name} (was not written|is a symbolic link)"):
        ReducedFiles(output, TWO_FILES).check()


def test_a_second_result_replaces_the_first_but_for_what_was_edited(output):
    ReducedFiles(output, TWO_FILES).write(TWO_FILES)
    (output.parent / "small.c.files/a.c").write_text("mine")
    ReducedFiles(output, {"b.c": b""}).write({"b.c": b"other"})
    left = {path.name: path.read_text() for path in output.parent.rglob("*") if path.is_file()}
    assert left == {"small.c": "other", "a.c": "mine"}
    output.write_text("cut down further")
    with pytest.raises(UsageError, match="has changed"):
        ReducedFiles(output, {"b.c": b""}).write({"b.c": b"third"})


def test_reduce_replaces_only_its_own_output_and_script(project, tmp_path):
    run = project.shell({"a": WRONG}).write({"mine.sh": "mine"}).lane()

    def reduce(output, script):
        words = ("--run", run.out, "--case", "corpus/a.sh", "--output", output, "--script", script)
        return project.crosslane("reduce", *words)

    small, script = tmp_path / "small.sh", tmp_path / "check.sh"
    reduce(small, project.root / "mine.sh").refused("mine.sh was not written")
    reduce(small, tmp_path / "SMALL.sh").refused("the same file")
    assert [reduce(small, script).status for _ in range(2)] == [0, 0]


def test_a_bug_report_has_the_files_that_the_case_reads_and_no_other(project, tmp_path):
    compiler = (
        """{ printf '#!/bin/sh\\nexport SIDE=binary\\n'; cat "${1%/*}/read.inc" "$1" || exit 1; } >"$2"\n"""
    )
    project.shell({"a": f'# "read.inc" is put in front, and "../.env" is only named\n{WRONG}'})
    secrets = {".env": 'TOKEN=made-up\nKEY="deploy.key"\n', "deploy.key": "made-up"}
    run = project.write({"compile.sh": compiler, "corpus/read.inc": ":\n", **secrets}).lane()
    words = ("--run", run.out, "--case", "corpus/a.sh")

    done = project.crosslane("repro", *words, "--out", tmp_path / "bug/repro")
    assert done.status == 0, done.said
    done = project.crosslane("reduce", *words, "--output", tmp_path / "bug/small.sh")
    assert done.status == 0, done.said

    files = [path for path in (tmp_path / "bug").rglob("*") if path.is_file()]
    assert [path for path in files if b"made-up" in path.read_bytes()] == []
    assert (tmp_path / "bug/repro/sources/corpus/read.inc").exists()


def test_on_a_host_that_cannot_confine_named_files_stay_out_untried(project, capsys):
    project.shell({"a": f'# "../.env"\n{WRONG}'}).write({".env": "TOKEN=made-up"})
    plan = plan_lane(load_project(project.root), Options("plain"))
    session = SimpleNamespace(isolated=False, confinement=SimpleNamespace(cannot_confine="no Landlock"))
    open_target = SimpleNamespace(workload=plan, hosts=SimpleNamespace(main=SimpleNamespace(current=session)))
    assert unread_neighbours(open_target, plan.selected[0].case, "default") == {".env"}
    assert "Left out .env" in capsys.readouterr().out
