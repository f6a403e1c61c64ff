"""`qualify --sign` and `verify --allowed-signers`, against the real ssh-keygen."""

import shutil
import subprocess

import pytest
from release_fixtures import PLAIN, STORED, edit_json, qualify, reseal
from workspace import Workspace, need_programs

from lanes.commands.release.record import SIGNATURE, forget_record, verify
from lanes.commands.release.signing import NAMESPACE
from lanes.core.errors import UsageError


def ssh_keygen(*words, **more):
    return subprocess.run(["ssh-keygen", *words], check=True, capture_output=True, timeout=60, **more)


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    need_programs("ssh-keygen")
    folder = tmp_path_factory.mktemp("keys é")
    for name in ("release", "stranger"):
        ssh_keygen("-q", "-t", "ed25519", "-N", "", "-f", folder / name)
    (folder / "signers").write_text(f"release@example.com {(folder / 'release.pub').read_text()}")
    return folder


@pytest.fixture(scope="module")
def signed(tmp_path_factory, keys):
    project = Workspace(tmp_path_factory.mktemp("signed")).shell({"a": ":"}, PLAIN)
    done = qualify(project, "--sign", keys / "release", env={"LANES_NO_CACHE": "1", "LANES_NO_LOCK": "1"})
    assert done.status == 0, done.said
    return done.out


@pytest.fixture
def folder(signed, tmp_path):
    return shutil.copytree(signed, tmp_path / "moved")


def sign_by_hand(folder, key, namespace=NAMESPACE):
    (folder / SIGNATURE).unlink(missing_ok=True)
    ssh_keygen("-Y", "sign", "-f", key, "-n", namespace, folder / "qualification.json")


def test_a_signed_record_verifies_and_names_its_signer(project, folder, keys):
    done = project.crosslane("verify", folder, "--allowed-signers", keys / "signers")
    assert (done.status, "release@example.com" in done.stdout) == (0, True), done.said
    words = ("-f", keys / "signers", "-I", "release@example.com", "-n", NAMESPACE, "-s", folder / SIGNATURE)
    ssh_keygen("-Y", "verify", *words, input=(folder / "qualification.json").read_bytes())


@pytest.mark.end_to_end
def test_without_signers_it_names_the_key_and_says_that_its_owner_was_not_checked(folder, keys, capsys):
    fingerprint = ssh_keygen("-l", "-f", keys / "release.pub", text=True).stdout.split()[1]
    assert verify(folder) == 0
    said = capsys.readouterr().out
    assert fingerprint in said
    assert "Whose key that is was not checked" in said


def forge(folder, _):
    edit_json(folder / "qualification.json", lambda record: record.update(made="2001-01-01T00:00:00+00:00"))
    reseal(folder)


def replace_with_a_folder(folder, _):
    (folder / SIGNATURE).unlink()
    (folder / SIGNATURE).mkdir()


@pytest.mark.parametrize(
    "change",
    [
        forge,
        replace_with_a_folder,
        lambda folder, _: (folder / SIGNATURE).write_text("garbled"),
        lambda folder, _: (folder / SIGNATURE).write_text(""),
        lambda folder, keys: sign_by_hand(folder, keys / "release", "git"),
    ],
)
@pytest.mark.end_to_end
def test_a_signature_that_does_not_fit_fails_with_or_without_signers(folder, keys, capsys, change):
    change(folder, keys)
    assert (verify(folder), verify(folder, (), keys / "signers")) == (1, 1)
    said = capsys.readouterr().out
    assert "NOT VERIFIED: the signature does not fit" in said
    assert "NOT VERIFIED: no allowed signer" in said


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda folder, _: (folder / SIGNATURE).unlink(), "is not signed"),
        (lambda folder, keys: sign_by_hand(folder, keys / "stranger"), "not among the allowed"),
    ],
)
@pytest.mark.end_to_end
def test_what_only_a_list_of_signers_can_catch(folder, keys, capsys, change, said):
    change(folder, keys)
    assert (verify(folder), verify(folder, (), keys / "signers")) == (0, 1)
    assert said in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("\ufeff*@example.com,other {key}\r\n", 0),
        (f'first namespaces="git" {{key}}\nsecond namespaces="{NAMESPACE}" {{key}}\n', 0),
        ('release namespaces="git" {key}\n', 1),
        ('release valid-before="20010101" {key}\n', 1),
        ("", 1),
    ],
)
@pytest.mark.end_to_end
def test_allowed_signers_as_users_write_them(folder, keys, tmp_path, line, status):
    key = " ".join((keys / "release.pub").read_text().split()[:2])
    (tmp_path / "signers").write_bytes(line.format(key=key).encode())
    (folder / SIGNATURE).write_bytes((folder / SIGNATURE).read_bytes().replace(b"\n", b"\r\n"))
    assert (verify(folder), verify(folder, (), tmp_path / "signers")) == (0, status)


def test_a_record_of_the_first_release_can_be_signed_later(keys, tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "old")
    sign_by_hand(folder, keys / "release")
    assert verify(folder, (), keys / "signers") == 0


@pytest.mark.end_to_end
def test_an_old_signature_goes_but_one_for_another_purpose_stays(folder, keys, tmp_path):
    other = shutil.copytree(folder, tmp_path / "other")
    sign_by_hand(other, keys / "release", "file")
    forget_record(folder)
    with pytest.raises(UsageError, match="not written by a run"):
        forget_record(other, signing=True)
    assert [(one / SIGNATURE).exists() for one in (folder, other)] == [False, True]


@pytest.mark.end_to_end
def test_a_signature_that_no_manifest_lists_is_set_aside(signed, folder, tmp_path):
    forget_record(untouched := shutil.copytree(signed, tmp_path / "untouched"))
    assert not list(untouched.rglob(f"{SIGNATURE}*"))
    (folder / ".crosslane-manifest").unlink()
    signature = (folder / SIGNATURE).read_bytes()
    forget_record(folder)
    assert (folder / f"earlier/{SIGNATURE}.old").read_bytes() == signature


def test_a_bad_key_or_list_is_refused_before_any_work(project, folder):
    project.shell({"a": "touch ran"}, PLAIN)
    for key in ("nowhere", "lanes.toml"):
        done = qualify(project, "--sign", key)
        done.refused("--sign")
        assert not done.out.exists()
    with pytest.raises(UsageError, match="--allowed-signers"):
        verify(folder, (), project.root / "nowhere")


@pytest.mark.parametrize("words", [("qualify", "--resume", "--sign", "kye"), ("lane", "plian")])
def test_a_bad_start_leaves_no_old_pass_and_loses_no_signed_release(project, folder, keys, tmp_path, words):
    project.shell({"a": ":"}, PLAIN).crosslane(*words, "--out", folder).refused(words[-1])
    assert not {"qualification.json", "report.json", "junit.xml"} & {path.name for path in folder.iterdir()}
    [archive] = (folder / "earlier").glob("*.tar")
    (restored := tmp_path / "restored").mkdir()
    subprocess.run(["tar", "xf", archive], cwd=restored, check=True, timeout=60)
    assert verify(restored, (), keys / "signers") == 0
