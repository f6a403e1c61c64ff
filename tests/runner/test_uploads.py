"""What crosses the wire, and what the store keeps."""

import os
import random
from pathlib import Path

import pytest
from programs.rig import Rig

from lanes.core.errors import HarnessError
from lanes.core.targets import native_target
from lanes.hosts.local import ProcessPipe
from lanes.runner.binary import runner_binary
from lanes.runner.connection import Tree

pytestmark = pytest.mark.zig

LARGE = random.Random(1).randbytes(3 << 20)  # too large for the runner to hold in memory


class Counted(ProcessPipe):
    sent = 0

    def send(self, data):
        self.sent += len(data)
        super().send(data)


@pytest.fixture
def connect(tmp_path):
    rigs = []

    def connect(setup=""):
        runner = runner_binary(native_target(), print).origin
        pipe = Counted(["sh", "-c", f'{setup}\nexec "$0" --store store roots', runner], cwd=tmp_path)
        rigs.append(Rig(pipe, tmp_path))
        return rigs[-1], pipe

    yield connect
    for rig in rigs:
        rig.connection.close()


def uploads(rig, pipe, tree, **options):
    """How many times LARGE was sent to place `tree`."""
    before = pipe.sent
    rig.connection.place(rig.work, [tree], **options)
    assert rig.do("read", tree.files[0].path) == LARGE
    return (pipe.sent - before) // len(LARGE)


def test_content_is_sent_once_until_every_tree_with_it_is_forgotten(connect):
    rig, pipe = connect()
    first, second = Tree([rig.file("a", LARGE), rig.file("b", LARGE)]), Tree([rig.file("c", LARGE)])
    assert [uploads(rig, pipe, tree) for tree in (first, second)] == [1, 0]
    rig.connection.forget(second)
    assert uploads(rig, pipe, first) == 0
    rig.connection.forget(first)
    rig.do()
    assert list(Path(rig.machine.root, ".store").iterdir()) == []
    assert uploads(rig, pipe, second) == 1


def test_kept_content_serves_later_runners_unless_it_is_damaged(connect, tmp_path):
    rig, pipe = connect()
    tree = Tree([rig.file("a", LARGE)])
    assert uploads(rig, pipe, tree, keep=True) == 1
    rig.connection.forget(tree)
    assert uploads(*connect(), tree, keep=True) == 0
    (tmp_path / "store/v1" / tree.files[0].digest).write_bytes(LARGE[:-1] + b"?")
    assert [uploads(*connect(), tree, keep=True) for _ in range(2)] == [1, 0]


def test_the_store_prunes_only_its_own_unused_entries(connect, tmp_path):
    store = tmp_path / "store/v1"
    store.mkdir(parents=True)
    for name in ("a" * 64, "b" * 64, ".partial-1", "notes"):
        (store / name).touch()
        os.utime(store / name, None if name[0] == "b" else (0, 0))
    connect()
    assert sorted(os.listdir(store)) == ["b" * 64, "notes"]


def test_a_tampered_store_is_caught_and_refilled(connect):
    rig, pipe = connect()
    tree = Tree([rig.file("a", LARGE)])
    uploads(rig, pipe, tree)
    rig.do("edit", next(Path(rig.machine.root, ".store").iterdir()), "remove", "a")
    with pytest.raises(HarnessError, match="damaged"):
        uploads(rig, pipe, tree)
    assert uploads(rig, pipe, tree) == 1


def test_bytes_altered_on_the_way_are_caught(connect):
    rig, pipe = connect()
    pipe.send = lambda data: Counted.send(pipe, data.replace(b"original", b"tampered"))
    rig.connection.place(rig.work, [Tree([rig.file("a", b"original")])])
    with pytest.raises(HarnessError, match="another SHA-256"):
        rig.run()


@pytest.mark.parametrize("now", [LARGE[:-1], LARGE + b"+", LARGE[:-1] + b"?", None], ids=range(4))
def test_a_local_file_that_changed_is_refused(connect, now):
    rig, pipe = connect()
    tree = Tree([rig.file("a", LARGE)])
    origin = Path(tree.files[0].origin)
    origin.unlink() if now is None else origin.write_bytes(now)
    with pytest.raises(HarnessError, match=origin.name):
        rig.connection.place(rig.work, [tree])
    origin.write_bytes(LARGE)
    assert uploads(rig, pipe, tree) == 1


def test_a_write_that_fails_leaves_the_connection_usable(connect):
    rig, _ = connect("ulimit -f 1024")
    rig.connection.place(rig.work, [Tree([rig.file("a", LARGE)])])
    with pytest.raises(HarnessError, match="too large"):
        rig.run()
    rig.connection.place(rig.work, [])
    assert rig.do("out", "fine") == b"fine"


def test_untouched_files_are_not_copied_again_and_modes_are_kept(connect):
    rig, _ = connect()
    tree = Tree(rig.file(f"sub/{size}", LARGE[:size], executable=size % 2) for size in range(130))

    def placed():
        rig.connection.place(rig.work, [tree])
        assert rig.connection.changes(rig.work) == ()
        return [os.stat(f"{rig.work}/{file.path}") for file in tree.files]

    first = placed()
    assert [status.st_mode & 0o777 for status in first] == [0o644, 0o755] * 65
    assert [status.st_ctime_ns for status in placed()] == [status.st_ctime_ns for status in first]
    os.chmod(f"{rig.work}/sub/1", 0o600)
    assert placed()[1].st_mode & 0o777 == 0o755


def test_an_exact_place_never_empties_a_folder_that_is_not_its_own(connect, tmp_path):
    rig, _ = connect()
    precious = tmp_path / "mine/precious"
    precious.parent.mkdir()
    precious.touch()
    rig.connection.place(str(precious.parent), [])
    with pytest.raises(HarnessError, match="will not empty"):
        rig.run()
    for directory in ("mine", f"{rig.machine.root}/../../mine"):
        with pytest.raises(HarnessError, match="absolute path"):
            rig.connection.place(directory, [])
    rig.connection.place("/", [Tree([rig.file(str(precious)[1:] + "2", b"new")])], exact=False)
    assert sorted(os.listdir(precious.parent)) == ["precious", "precious2"]
