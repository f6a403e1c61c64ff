"""A password in a URL reaches no message and no report, and a program's output stays as it is."""

import subprocess
import sys

import pytest
from release_fixtures import PLAIN, qualify
from reporting import cell, report_of, written
from workspace import SHELL, sides

from lanes.core.errors import HarnessError
from lanes.core.passwords import redacted, with_passwords, without_passwords
from lanes.core.terminal_text import shell_line
from lanes.report.folder import read_report
from lanes.report.model import Evidence, Side, Stream

URL = "https://ci:made-up@example.test/simple"
MASKED = "https://***@example.test/simple"


@pytest.mark.parametrize(
    "login", ["ci:pw", ":pw", "token:", "token", "ci:p@w", "ci:p/w", "ci:p%40w'#?", "me@corp:pw", "ci:123"]
)
def test_any_login_is_masked(login):
    assert without_passwords(f"at 'https://{login}@host:1/a@b' it") == "at 'https://***@host:1/a@b' it"


@pytest.mark.parametrize(
    "text",
    [
        "ssh://git@host/repo",
        "http://127.0.0.1:4873/@team/tool",
        "http://[::1]:80/@team/tool",
        "https://host?mail=a@b",
        "docker://host/image:tag@sha256:00",
        '{"a":"http://host:80","b":"x@y"}',
        "me@host:22",
        "git@host:path pkg@1.2 me@example.test mailto:me@example.test npm:pkg@1.2",
        "debian:12@sha256:1234 docker://registry:5000/image@sha256:12",
        "http://registry:4873/pkg@1.2 http://example.test:80/users/me@example.test",
        "http://db:5432 refused me@example.test",
        "http://host: refused, so write to me@example.test",
        "https://host/?bypass=1&tokens=2 and password=3",
    ],
)
def test_other_text_stays(text):
    assert without_passwords(text) == text


@pytest.mark.parametrize(
    ("address", "masked"),
    [
        ("https://me:123/pw@h.test/", "https://***@h.test/"),
        ("https://me:123 pw@h.test/", "https://***@h.test/"),
        ("https://me:p w@h.test/", "https://***@h.test/"),
        ('https://me:p"w<@h/', "https://***@h/"),
        ("me:p/w@h.test:3128", "***@h.test:3128"),
        ("jdbc:mysql://me:pw@h:3306/x", "jdbc:mysql://***@h:3306/x"),
        ("pg://h/x?user=me&password=p'w&ssl=1", "pg://h/x?user=me&password=***&ssl=1"),
        ("https://h/?Access_Token=pw", "https://h/?Access_Token=***"),
        ("sql://h;pwd=pw;user=me", "sql://h;pwd=***;user=me"),
    ],
)
def test_each_form_is_masked_and_comes_back(address, masked, monkeypatch):
    assert without_passwords(f"at 'A={address}', it") == f"at 'A={masked}', it"
    assert redacted([address]) == redacted([masked]) == [masked]
    monkeypatch.setenv("ANY_NAME", address)
    assert with_passwords(masked) == address


@pytest.mark.parametrize("password", ["madeup", "7/madeup 'x\"@y"])
def test_a_parameter_that_is_a_password_is_masked_and_comes_back(project, monkeypatch, password):
    tables = """[params]\nuser = "ci"\npw = "madeup0"\nport = "80"\n[compiler.env]
A = "https://{param:user}:{param:pw}@h.test/"\nB = "http://localhost:{param:port}/@team/tool"
"""
    project.shell({"a": sides("echo right", "echo wrong")}, tables)
    run = project.lane("--verbose", "--param", f"pw={password}")
    assert run.report["runs"][0]["params"] == {"user": "ci", "pw": "***", "port": "80"}

    words = ("repro", "--run", run.out, "--case", "corpus/a.sh")
    project.crosslane(*words).refused("LANES_PARAM_PW")
    monkeypatch.setenv("LANES_PARAM_PW", password)
    again = project.crosslane(*words)
    assert again.status == 0, again.said
    assert "madeup" not in run.said + again.said
    assert [path for path in run.out.rglob("*") if path.is_file() and b"madeup" in path.read_bytes()] == []


def test_an_address_with_no_scheme_is_known_from_its_variable(monkeypatch):
    monkeypatch.setenv("https_proxy", "ci:made-up@proxy.test:3128")
    monkeypatch.setenv("DOCKER_HOST", "ssh://me:other@box.test")
    assert without_passwords("ci:made-up@proxy.test, me:other@box.test") == "***@proxy.test, ***@box.test"


def test_errors_and_commands_have_none():
    assert "made-up" not in repr(HarnessError(URL, URL)) + shell_line(["get", URL], {"INDEX": URL})


def test_a_traceback_has_none():
    code = "import sys; from lanes.core.guard import guarded; guarded(lambda: {}[sys.argv[1]])"
    done = subprocess.run([sys.executable, "-c", code, URL], capture_output=True, text=True, timeout=60)
    assert f"KeyError: '{MASKED}'" in done.stderr


def test_a_report_keeps_only_outputs_and_the_names_of_cases(tmp_path):
    side = Side(build=("cc", URL), stdout=Stream(len(URL), "0", URL.encode()))
    report = report_of(cell("diverged", f"a#{URL}", reason=URL, evidence=Evidence(side)), problems=(URL,))
    stored = read_report(written(tmp_path, report))
    [result] = stored.results
    assert (result.reason, result.evidence.binary.build[1], *stored.runs[0].problems) == (MASKED,) * 3
    assert (result.case, result.evidence.binary.stdout.head) == (f"a#{URL}", URL.encode())
    assert redacted(stored) == stored


def test_a_password_comes_back_only_from_a_url_of_the_same_host(monkeypatch):
    monkeypatch.setenv("OTHER", "https://ci:other@elsewhere.test/")
    monkeypatch.setenv("PLAIN", "http://ci:other@example.test/")
    assert with_passwords(MASKED) == MASKED
    monkeypatch.setenv("INDEX", URL)
    assert with_passwords(f"index={MASKED}") == f"index={URL}"


def test_a_lane_and_its_reproduction_have_none(project):
    tables = f'[params]\nindex = "{URL}"\n[lanes.plain.env]\nINDEX = "{URL}"'
    project.shell({"a": sides("echo https://a:right@b", "echo https://a:wrong@b")}, tables)
    run = project.lane("--verbose")
    again = project.crosslane("repro", "--run", run.out, "--case", "corpus/a.sh")
    given = project.lane("--param", f"index={URL}")
    assert (run.status, again.status, given.status) == (1, 0, 1), again.said
    files = [path for out in (run.out, given.out) for path in out.rglob("*") if path.is_file()]
    assert [path for path in files if b"made-up" in path.read_bytes()] == []
    assert "made-up" not in run.said + again.said + given.said
    assert "+ https://a:wrong@b" in run.said


def test_a_stored_parameter_gets_its_password_from_the_environment(project, tmp_path, monkeypatch):
    tables = '[params]\nindex = "none"\n[compiler.env]\nINDEX = "{param:index}"'
    project.shell({"a": sides("echo right", "echo wrong")}, tables)
    compiler = f'[ "$INDEX" = {URL} ] || exit 1\n{(project.root / "compile.sh").read_text()}'
    run = project.write({"compile.sh": compiler}).lane("--param", f"index={URL}")
    assert run.verdicts == {"a": "diverged"}

    words = ("--run", run.out, "--case", "corpus/a.sh", "--output", tmp_path / "bug/small.sh")
    project.crosslane("reduce", *words).refused("with its login masked")
    monkeypatch.setenv("ANY_NAME", URL)
    done = project.crosslane("reduce", *words, "--script", tmp_path / "bug/check.sh")
    assert done.status == 0, done.said
    assert b"made-up" not in (tmp_path / "bug/check.sh").read_bytes()


def test_a_qualification_has_none_and_is_resumed_and_verified(project):
    tables = f'uses = []\n[params]\nindex = "{URL}"\n[compiler.env]\nINDEX = "{{param:index}}"\n{PLAIN}'
    toml = SHELL.replace("[compiler]", f'[compiler]\ninputs = []\nversion = ["echo", "from {URL}"]')
    toml = toml.replace("[oracle]", "[oracle]\ninputs = []")
    out = project.shell({"a": "echo 1"}, tables, toml).new_out()
    runs = [
        qualify(project, out=out),
        qualify(project, "--resume", out=out),
        project.crosslane("verify", out),
    ]
    said = "".join(run.said for run in runs)
    assert [run.status for run in runs] == [0, 0, 0], said
    assert "Keeping plain" in said
    assert "made-up" not in said
    assert [path for path in out.rglob("*") if path.is_file() and b"made-up" in path.read_bytes()] == []
