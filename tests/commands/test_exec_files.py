"""`exec` ships the files that a program is led to, and brings back those that it writes."""

import os
import signal
import subprocess

import pytest
from commands.test_exec import EXEC, HERE, ended, run, script
from programs.rig import actor_for
from workspace import need_programs

from lanes.core.errors import HarnessError
from lanes.core.observation import FileChange, Output
from lanes.target.exec import shipment
from lanes.target.exec.fetch import Fetcher
from lanes.target.exec.fetch_globs import FetchGlobs
from lanes.target.exec.layout import Layout
from lanes.target.exec.request import parse_request

DOCKER = ("--target", "x86_64-linux-gnu.2.36", "--lane", "linux")
PLACES = {"local": HERE, "docker": DOCKER, "board": (*DOCKER, "--host", "linux-board")}


@pytest.fixture(params=PLACES)
def where(request):
    if request.param != "local":
        request.getfixturevalue("lab")
    return PLACES[request.param]


def texts(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_named_files_go_and_written_ones_come_back(project, tmp_path, where):
    files = {
        "w/in": "1",
        "up": "2",
        "data/a/b": "3",
        "abs": "4",
        "variable": "5",
        "w/d/x": "",
        "w/log": "old ",
    }
    project.write(files | {"w/unnamed": "", "w/removed.txt": "stays"})
    (tmp_path / "out").mkdir()
    text = """cat "$1" "${2#--in=}" "$3/a/b" "$4" "$V" "$5"; test -e unnamed && exit 9
        printf new >>log; mkdir -p sub; printf made >sub/made.txt; chmod +x sub/made.txt; rm removed.txt
        printf no >unwanted; printf no >../beside.txt; ln -s /etc/passwd link.txt
        printf far >"${6#-o=}"; exit 3"""
    root = project.root
    args = ["in", "--in=../up", "../data", root / "abs", "d/../in", f"-o={tmp_path}/out/far.txt"]
    flags = ["--fetch", "**/*.txt", "--fetch", "log", "--env", f"V={root}/variable"]
    program = script(project, text)
    before = texts(tmp_path)

    done = run(project, *where, *flags, "--", f"../{program}", *args, cwd=root / "w")

    assert ended(done) == (3, b"123451", b"")
    written = {"project/w/log": "old new", "project/w/sub/made.txt": "made", "out/far.txt": "far"}
    assert texts(tmp_path) == before | written
    assert os.access(root / "w/sub/made.txt", os.X_OK)


@pytest.mark.zig
def test_files_come_back_from_windows(project, lab):
    project.write({"a:b/in.txt": "shipped"})
    actor = actor_for("windows", "x86_64").origin
    args = ["read", project.root / "a:b/in.txt", "write", project.root / "a:b/out.txt", "made"]
    done = run(project, "--target", "x86_64-windows-gnu", "--fetch", "out.txt", "--", actor, *args)
    assert ended(done) == (0, b"shipped", b"")
    assert (project.root / "a:b/out.txt").read_text() == "made"


def test_a_link_leads_no_file_out(project, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/precious").write_text("mine")
    (project.root / "folder").symlink_to(tmp_path / "outside")
    (project.root / "file").symlink_to(tmp_path / "outside/precious")
    program = script(project, "for name in file folder/precious folder/new fine; do echo x >$name; done")
    done = project.crosslane("exec", *HERE, "--fetch", "**", "--", program)
    done.refused("file: it is a symbolic link", "new: a symbolic link leads out", status=-signal.SIGABRT)
    assert texts(tmp_path / "outside") == {"precious": "mine"}
    assert (project.root / "fine").read_text() == "x\n"
    project.crosslane("exec", *HERE, "--fetch", "../outside/*", "--", program).refused("outside", status=125)


def test_neither_half_a_file_nor_an_older_one_replaces_the_users(project):
    project.write({"out": "whole"})
    done = run(
        project, *HERE, "--fetch", "*", "--", script(project, "echo ha >out; echo x >clue; kill -9 $$")
    )
    assert (done.returncode, (project.root / "out").read_text()) == (-signal.SIGKILL, "whole")
    assert b"out was not replaced" in done.stderr
    assert (project.root / "clue").exists()

    meanwhile = script(project, f"echo theirs >out; echo edited >{project.root}/out")
    done = project.crosslane("exec", *HERE, "--fetch", "out", "--", meanwhile)
    done.refused("changed here too", status=-signal.SIGABRT)
    assert (project.root / "out").read_text() == "edited\n"


class MadeUpHost:
    def __init__(self, names, sent=b"x"):
        self.names, self.sent = names, sent

    def changes(self, folder):
        return [FileChange(name, "created", Output(b"x").digest) for name in self.names]

    def fetch(self, folder, path):
        return Output(self.sent), False


def test_a_host_that_makes_things_up_writes_nothing(project, tmp_path):
    project.write({"unseen": "mine"})
    here = str(project.root)
    fetcher = Fetcher(FetchGlobs(["**", "**/.*/*"], here, []), Layout([str(tmp_path)], str), {})
    names = [
        "work/project/../x",
        f"{tmp_path}/x",
        "work/x",
        "work/project2/x",
        f"work/project/{tmp_path}/x",
        "../x",
    ]
    fetcher.fetch(MadeUpHost(names), "", finished=True)
    with pytest.raises(HarnessError, match="damaged on the way"):
        fetcher.fetch(MadeUpHost(["work/project/cut"], b""), "", finished=True)
    with pytest.raises(HarnessError, match="the program did not get"):
        fetcher.fetch(MadeUpHost(["work/project/unseen"]), "", finished=True)
    assert texts(tmp_path) == {"project/unseen": "mine"}


def shipped(project, *words, env=None):
    request = parse_request(str(project.root), env or {}, words, env or {}, "")
    found = shipment.Shipment(request, (), shares_disk=False, mirrors_paths=True)
    found.close()
    return request, found


def test_what_is_the_hosts_or_private_stays_here(project, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    (elsewhere / "credentials").touch()
    project.write(
        {".git/config": "", ".tool/credentials": "", "p/data": "", "p/.env": "", "p/out/CACHEDIR.TAG": ""}
    )
    env = {"T_HOME": str(elsewhere), "T_HIDDEN": f"{project.root}/.tool", "T_DIR": f"{project.root}/p"}
    secrets = {"T_REGISTRY_TOKEN": "x", "PATH": "/bin", "ASKED_TOKEN": "y"}
    args = ["/", "/tmp", "/etc/passwd", "/dev/null", os.path.expanduser("~"), "-run=/a/b", "", "x" * 5000]
    flags = ["--env", "*", "--env", "ASKED_TOKEN"]
    request, found = shipped(project, *flags, script(project, ""), *args, env=env | secrets)
    assert list(found.files) == [f"{project.root}/p/data"]
    assert request.env == env | {"ASKED_TOKEN": "y"}


def test_a_large_folder_goes_whole_or_not_at_all(project, monkeypatch):
    monkeypatch.setattr(shipment, "MOST_FILES", 3)
    project.write({f"big/{number}": "" for number in range(4)})
    _, found = shipped(project, script(project, ""), "big")
    assert (found.files, found.folders, found.too_large) == ({}, set(), [f"{project.root}/big"])


def test_go_writes_its_coverage_from_a_container(project, lab):
    need_programs("go")
    test = 'package m; import "testing"; func TestF(t *testing.T) { F() }\n'
    project.write(
        {"go.mod": "module m\n", "m.go": "package m; func F() int { return 1 }\n", "m_test.go": test}
    )
    words = " ".join((*EXEC, *DOCKER, "--fetch", "**", "--"))
    go = ["go", "test", "-vet=off", "-coverprofile=c.out", "-exec", words, "."]
    subprocess.run(go, cwd=project.root, env=os.environ | {"CGO_ENABLED": "0"}, check=True, timeout=300)
    assert (project.root / "c.out").read_text().endswith(" 1 1\n")
