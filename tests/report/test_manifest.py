"""Only a file that Crosslane wrote, and that nobody has changed, is replaced or removed."""

import os
import shutil

import pytest
from reporting import STORED, cell, report_of, written

from lanes.core.errors import UsageError
from lanes.core.folders import MANIFEST_NAME
from lanes.core.observation import Output
from lanes.report import manifest as manifests
from lanes.report.folder import RunFolder, read_report
from lanes.report.manifest import Manifest
from lanes.report.ownership import REPORT_FILES


@pytest.mark.parametrize("name", REPORT_FILES)
def test_a_note_at_the_end_of_a_report_is_not_lost(tmp_path, name):
    with open(written(tmp_path, report_of(cell())) / name, "a") as stream:
        stream.write("my note")
    for _ in range(2):
        with pytest.raises(UsageError, match=f"{name} has changed"):
            RunFolder(tmp_path)
    assert (tmp_path / name).read_text().endswith("my note")


def test_an_edited_output_is_not_written_again(tmp_path):
    edited = tmp_path / RunFolder(tmp_path).keep(Output(b"x" * 2000)).file
    edited.write_text("mine")
    assert not RunFolder(tmp_path).keep(Output(b"x" * 2000)).file
    assert edited.read_text() == "mine"


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_run_that_is_killed_as_it_replaces_a_file_still_owns_it(tmp_path, monkeypatch, moment):
    def killed(path, pieces):
        if moment == "after":
            path.write_bytes(b"".join(pieces))
        raise KeyboardInterrupt

    Manifest(tmp_path).write("a", b"first")
    with monkeypatch.context() as patch:
        patch.setattr(manifests, "replace_file", killed)
        with pytest.raises(KeyboardInterrupt):
            Manifest(tmp_path).write("a", b"second")
    with open(tmp_path / MANIFEST_NAME, "a") as stream:
        stream.write('\n{"path": "cut sh')
    Manifest(tmp_path).write("a", b"third")
    Manifest(tmp_path).remove(["a"])
    assert not os.listdir(tmp_path)


def test_nothing_is_removed_outside_the_folder(tmp_path):
    manifest = Manifest(tmp_path / "out")
    for name in ("moved/a", "b"):
        manifest.write(name, b"same")
    (tmp_path / "out/moved").rename(tmp_path / "kept")
    (tmp_path / "out/moved").symlink_to(tmp_path / "kept")
    file = tmp_path / "out" / MANIFEST_NAME
    file.write_text(file.read_text().replace('"b"', '"../kept/a"'))
    manifest.remove(["moved/a", "../kept/a"])
    assert (tmp_path / "kept/a").exists()


def test_a_folder_with_no_manifest_is_used_again_and_loses_nothing(tmp_path):
    shutil.copy(STORED, tmp_path / "report.json")
    (tmp_path / "summary.md").write_text("with my notes")
    written(tmp_path, report_of(cell()))
    assert len(read_report(tmp_path).results) == 1
    assert (tmp_path / "earlier/summary.md.old").read_text() == "with my notes"
    assert (tmp_path / "earlier/report.json.old").read_bytes() == STORED.read_bytes()


def test_a_manifest_of_format_1_opens(tmp_path):
    digest = "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"
    (tmp_path / MANIFEST_NAME).write_text(f'{{"format":1}}\n{{"path": "index.html", "sha256": "{digest}"}}')
    (tmp_path / "index.html").write_text("a")
    RunFolder(tmp_path)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("content", "words"), [('{"format": 2}', "later Crosslane"), ("mine", "not written")]
)
def test_another_file_in_the_manifests_place_is_refused(tmp_path, content, words):
    (tmp_path / MANIFEST_NAME).write_text(content)
    with pytest.raises(UsageError, match=words):
        Manifest(tmp_path).write("a", b"")
    assert (tmp_path / MANIFEST_NAME).read_text() == content
