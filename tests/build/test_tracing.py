"""With nothing declared, a build is cached by the files that it is seen to use."""

import os
import random
import shutil
import socket
import subprocess
import sys
import threading

import pytest
from workspace import CHECKOUT, COMPILE_SH, SHELL, C, need_programs, sides

from lanes.core.zig import zig_path

# The oracle prints 1. The binary prints what the compiler has put in V.
CASE = sides("echo 1", "echo $V")


def compiler(script):
    """`script` prints the value of V."""
    return f'{{ echo "#!/bin/sh\nV=$({script})"; cat "$1"; }} >"$2"\n'


def building_with(project, script, files=None):
    return project.shell({"a": CASE}).write({"compile.sh": compiler(script), **(files or {})})


def outcome(done, name="a"):
    return done.verdicts[name], done.results[name]["build_cache"]


def cached(project, *words, env=None):
    """Runs the lane until it hits, which a new compiler may do only on its third run."""
    runs = []
    while not runs or any(one["build_cache"] != "hit" for one in runs[-1].report["results"]):
        assert len(runs) < 3, [one["build_cache"] for one in runs[-1].report["results"]]
        runs.append(project.lane(*words, env=env))
        assert runs[-1].status == 0, runs[-1].said
    return runs[-1]


def shell(project, script):
    subprocess.run(["sh", "-ec", script], cwd=project.root, check=True, timeout=300)


# What the compiler does, what is there at first, and the change.
DEPENDENCIES = {
    "a file that it reads": ("cat one", "echo 1 >one", "echo 2 >one"),
    "one outside the project": ("cat ../one", "echo 1 >../one", "echo 2 >../one"),
    "one from another folder": ("cd d && cat one", "mkdir d; echo 1 >d/one", "echo 2 >d/one"),
    "one with its times kept": (
        "cat one",
        "echo 1 >one",
        "cp -p one old; echo 2 >one; touch -r old one",
    ),
    "one with an odd name": (
        "cat d/*",
        r"""mkdir d; echo 1 >"$(printf 'd/é \n\377')" """,
        r"""echo 2 >"$(printf 'd/é \n\377')" """,
    ),
    "one that was absent": ("cat one 2>/dev/null || echo 1", "", "echo 2 >one"),
    "one in an absent folder": ("cat d/one 2>/dev/null || echo 1", "", "mkdir d; echo 2 >d/one"),
    "one that it only tests for": ("test -e one && echo 1", "touch one", "rm one"),
    "an executable bit": ("test -x one || echo 1", "touch one", "chmod +x one"),
    "a listing": ("ls d", "mkdir d; touch d/1", "mv d/1 d/2"),
    "a link": ("readlink one", "ln -s 1 one", "ln -sfn 2 one"),
    "a linked folder": (
        "cat d/one",
        "mkdir x y; echo 1 >x/one; echo 2 >y/one; ln -s x d",
        "ln -sfn y d",
    ),
    "a link that it makes": (
        'ln -s "$PWD/d" "$2.d" && cat "$2.d/one"; rm "$2.d"',
        "mkdir d; echo 1 >d/one",
        "echo 2 >d/one",
    ),
    "a program that shadows another": (
        "PATH=x:y:$PATH tool",
        r"mkdir x y; printf '#!/bin/sh\necho 1' >y/tool; chmod +x y/tool",
        r"printf '#!/bin/sh\necho 2' >x/tool; chmod +x x/tool",
    ),
    "a script's interpreter": (
        "./tool >/dev/null && echo 1",
        'cp /bin/true run; echo "#!$PWD/run" >tool; chmod +x tool',
        "cp /bin/false run",
    ),
    "a file that a background process reads": ("cat one & wait", "echo 1 >one", "echo 2 >one"),
}


@pytest.mark.parametrize("what", DEPENDENCIES)
def test_a_change_to_what_a_build_came_across_is_a_miss(project, what):
    script, at_first, change = DEPENDENCIES[what]
    shell(building_with(project, script), at_first)
    assert "inputs" not in cached(project).said.partition("PASSED")[0]
    assert outcome(project.write({"notes.txt": "unrelated"}).lane()) == ("pass", "hit")

    shell(project, change)

    verdict, cache = outcome(project.lane())
    assert (verdict, cache[:13]) == ("diverged", "miss: changed")


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_after_adding_shadowing_and_removing_files_cached_and_uncached_runs_agree(project, seed):
    need_programs("gcc")
    toml = C.replace('"{zig}", "cc", "-target", "{target}", "-O1"', '"gcc", "@flags", "-Ifirst", "-Isecond"')
    toml = toml[: toml.index("[oracle]")] + '[suites.corpus]\nfiles = "corpus/*.c"\nkind = "assertion"\n'
    cases = {
        "header": '#include "h.h"\nint main(void) { return H; }',
        "optional": "#if __has_include(<o.h>)\n#include <o.h>\n#else\n#define O 0\n#endif\n"
        "int main(void) { return O; }",
        "included": 'extern char b[]; __asm__(".data\\nb: .incbin \\"b.bin\\"\\n.text");\n'
        "int main(void) { return b[0] - '0'; }",
        "flag": "int main(void) { return F; }",
    }
    folders = ("corpus", "first", "second")
    contents = {
        **{f"{folder}/h.h": "#define H {}" for folder in folders},
        **{f"{folder}/o.h": "#define O {}" for folder in folders},
        **dict.fromkeys(("b.bin", "first/b.bin", "second/b.bin"), "{}"),
        "flags": "-DF={}",
    }
    project.c(cases, toml=toml)
    project.write({name: contents[name].format(0) for name in ("second/h.h", "second/b.bin", "flags")})
    chance, seen = random.Random(seed), set()

    for _ in range(12):
        name = chance.choice(list(contents))
        if (project.root / name).exists() and name != "flags" and chance.random() < 0.5:
            (project.root / name).unlink()
        else:
            project.write({name: contents[name].format(chance.randint(0, 2))})
        with_cache, without = project.lane().results, project.lane("--no-cache").results
        for case, result in with_cache.items():
            assert [result.get(key) for key in ("verdict", "signature")] == [
                without[case].get(key) for key in ("verdict", "signature")
            ]
            seen.add((result["build_cache"][:3], result["verdict"] == "pass"))

    assert seen == {(use, passed) for use in ("hit", "mis") for passed in (True, False)}


def test_a_library_that_the_linker_finds_counts(project):
    need_programs("gcc", "ar")
    toml = '[compiler]\nbuild = ["gcc", "{source}", "-o", "{output}", "-Llib", "-lrt0"]\n'
    toml += '[suites.corpus]\nfiles = "corpus/*.c"\nkind = "assertion"\n'
    project.c({"a": "int status(void); int main(void) { return status(); }"}, toml=toml)
    archive = "echo 'int status(void) {{ return {}; }}' | gcc -xc -c -o r.o -\n"
    archive += "mkdir -p lib; ar rcs lib/librt0.a r.o"
    shell(project, archive.format(0))
    cached(project)

    shell(project, archive.format(1))

    assert outcome(project.lane()) == ("diverged", "miss: changed lib/librt0.a")


@pytest.fixture
def server(tmp_path):
    """Answers each connection with its `answer`."""

    class Server:
        answer = b"1"

        def start(self, family, address):
            listener.append(socket.create_server(address, family=family))
            threading.Thread(target=self._serve, daemon=True).start()
            return listener[0].getsockname()

        def _serve(self):
            while True:
                try:
                    connection, _ = listener[0].accept()
                except OSError:
                    return
                with connection:
                    connection.sendall(self.answer)

    listener = []
    yield Server()
    listener[0].shutdown(socket.SHUT_RDWR)
    listener[0].close()


def python(code):
    return {"tool.py": code}, f"{sys.executable} -SE tool.py"


@pytest.mark.parametrize("family", [socket.AF_UNIX, socket.AF_INET], ids=["local", "network"])
def test_a_build_that_asks_a_server_is_never_cached(project, server, tmp_path_factory, family):
    local = family == socket.AF_UNIX
    address = server.start(family, str(tmp_path_factory.mktemp("s") / "s") if local else ("127.0.0.1", 0))
    asks = f"import socket; s = socket.socket({family:d}); s.connect({address!r}); print(s.recv(1).decode())"
    files, script = python(asks)
    first = building_with(project, script, files).lane()
    assert first.status == 0
    why = project.crosslane("cache.why", "--run", first.out).stdout
    assert ("it talks to the server at" if local else "it uses the network") in why

    server.answer = b"2"

    assert project.lane().verdicts == {"a": "diverged"}


SYSTEM_CALL = "import ctypes; ctypes.CDLL(None).syscall({}); print(1)"
DOUBTS = {
    "it uses io_uring": SYSTEM_CALL.format("425, 8, ctypes.create_string_buffer(120)"),
    "it acts as a server": "import socket; socket.create_server(('127.0.0.1', 0)); print(1)",
    "it uses the network": "import socket; socket.socket(type=socket.SOCK_DGRAM); print(1)",
    "it uses the named pipe": "import os; os.open('../pipe', os.O_RDONLY | os.O_NONBLOCK); print(1)",
    "it shares memory": "import ctypes; ctypes.CDLL(None).shmget(0x4c616e65, 0, 0); print(1)",
    "it starts a program that gains rights": "import os; os.system('../gains'); print(1)",
}


@pytest.mark.parametrize("why", DOUBTS)
def test_when_in_doubt_nothing_is_cached_and_the_reason_is_given(project, tmp_path, why):
    os.mkfifo(tmp_path / "pipe")
    shutil.copy("/bin/true", tmp_path / "gains")
    (tmp_path / "gains").chmod(0o4755)
    files, script = python(DOUBTS[why])
    building_with(project, script, files).lane()

    done = project.lane()

    assert (done.status, outcome(done)[1][:4]) == (0, "off:")
    assert why in project.crosslane("cache.why", "--run", done.out).stdout


@pytest.mark.zig
def test_a_compiler_that_traces_its_own_processes_is_built_untraced(project, tmp_path):
    building_with(project, f"{listener_program(tmp_path)} echo 1").lane()

    verdict, cache = outcome(project.lane())

    assert (verdict, cache) == ("pass", "off: it cannot be traced: it traces its own processes")


@pytest.mark.zig
def test_under_another_tracer_declared_inputs_still_cache(project, tmp_path):
    def lane():
        out = project.new_out()
        words = [listener_program(tmp_path), sys.executable, "-m", "lanes", "lane", "plain", "--out", out]
        process = subprocess.Popen(
            words, cwd=project.root, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        return project.finish(process, out)

    project.shell({"a": "echo", "b": "echo"})
    assert "under `inputs`" in lane().stdout
    project.shell({}, "uses = []", SHELL.replace("[oracle]", "inputs = []\n[oracle]"))
    lane()
    assert {result["build_cache"] for result in lane().results.values()} == {"hit", "audited"}


def listener_program(folder):
    program = folder / "listener"
    if not program.exists():
        source = CHECKOUT / "tests/programs/listener.c"
        subprocess.run([zig_path(), "cc", "-O2", "-s", source, "-o", program], check=True, timeout=600)
    return program


OWN_CACHE = """key=../own/$(cat "$1" runtime | cksum | tr ' ' -)
[ -e "$key" ] || { { echo '#!/bin/sh'; cat runtime "$1"; } >"$key.$$"; mv "$key.$$" "$key"; }
cp "$key" "$2"; echo "$1" >>../own/log
{ cat ../own/index; echo "$$"; } >../own/index.$$; mv ../own/index.$$ ../own/index
"""


def test_a_compilers_own_cache_gives_neither_a_stale_hit_nor_endless_misses(project):
    project.shell(dict.fromkeys("abc", CASE)).write({"corpus/b.sh": f"{CASE}#", "../own/index": ""})
    project.write({"compile.sh": OWN_CACHE, "runtime": "V=1\n"})
    cached(project, "--jobs", "1")

    assert set(project.write({"runtime": "V=2\n"}).lane().verdicts.values()) == {"diverged"}


def test_a_file_that_other_builds_generate_counts_for_a_build_that_only_reads_it(project):
    generates = 'grep -q generates "$1" && cat v.in >../v\n'
    project.shell({"0": ": generates", "1": ": generates too", "a": CASE})
    project.write({"compile.sh": generates + compiler("cat ../v"), "v.in": "1"})
    cached(project, "--jobs", "1")

    for value, verdict in ("2", "diverged"), ("1", "pass"), ("2", "diverged"):
        project.write({"v.in": value}).lane("--filter", "/[01].sh")
        assert project.lane("--jobs", "1").verdicts["a"] == verdict


def test_touching_a_file_has_make_look_again(project):
    need_programs("make")
    building_with(project, "make -s && cat v", {"Makefile": "v: v.in\n\tcp v.in v\n", "v.in": "1"})
    cached(project)
    shell(project, "echo 2 >v.in; touch -d 2001-01-01 v.in")
    cached(project)

    shell(project, "touch v.in")

    assert outcome(project.lane()) == ("diverged", "miss: changed the time of v.in")


def test_earlier_reports_in_a_listed_folder_are_no_change(project):
    building_with(project, "ls >/dev/null; echo 1")
    for out in "first", "second":
        done = project.crosslane("lane", "plain", "--out", out, out=project.root / out)

    assert outcome(done) == ("pass", "hit")


ZIG = '"{zig}", "cc", "-O1", "-s", "{source}", "-o", "{output}"'
# The words of its build, its case, and another file with a status in it.
REAL_COMPILERS = {
    "zig": (ZIG, "a.c", '#include "../lib/s.h"\nint main(void) { return S; }', "lib/s.h", "#define S {}"),
    "go": (
        '"go", "build", "-o", "{output}", "{source}"',
        "a.go",
        'package main\nimport ("os"; "example/lib")\nfunc main() { os.Exit(lib.S) }\n',
        "lib/s.go",
        "package lib\nconst S = {}\n",
    ),
    "rustc": (
        '"rustc", "{source}", "-o", "{output}"',
        "a.rs",
        'fn main() { std::process::exit(include!("../lib/s.rs")) }',
        "lib/s.rs",
        "{}",
    ),
    "node": (
        '"node", "compile.js", "{source}", "{output}"',
        "a.txt",
        "",
        "lib/s.js",
        "module.exports = {}",
    ),
}
COMPILE_JS = "require('fs').writeFileSync(process.argv[3], `#!/bin/sh\\nexit ${require('./lib/s.js')}`)"


@pytest.mark.zig
@pytest.mark.parametrize("name", REAL_COMPILERS)
def test_a_real_compiler_is_cached_and_an_edit_is_seen(project, name):
    need_programs(*([] if name == "zig" else [name]))
    words, case, source, other, text = REAL_COMPILERS[name]
    toml = f'[compiler]\nbuild = [{words}]\n[suites.corpus]\nfiles = "corpus/*"\nkind = "assertion"\n'
    project.write({"lanes.toml": toml, f"corpus/{case}": source, other: text.format(0)})
    project.write({"go.mod": "module example\ngo 1.19\n", "compile.js": COMPILE_JS})
    cached(project)

    assert outcome(project.write({other: text.format(1)}).lane())[0] == "diverged"
    cached(project.write({other: text.format(0)}))


def test_a_file_that_a_build_has_read_may_not_change_during_the_run(project):
    building_with(project, "cat ../one", {"../one": "1"})
    project.write({"corpus/a.sh": f"echo 2 >{project.root}/../one"})

    project.lane().refused("changed", "one", status=3)


def test_a_new_compiler_is_traced_in_part_and_then_whole(project):
    project.shell({f"n{number}": f"echo {number}" for number in range(80)})

    def kept():
        return sum("not kept" not in result["build_cache"] for result in project.lane().report["results"])

    assert 0 < kept() < 80
    assert kept() == 80
    project.write({"compile.sh": f"{COMPILE_SH}# edited"})
    assert kept() < 80


@pytest.mark.parametrize(
    ("name", "setting", "is_withheld"),
    [
        ("TERM_SESSION_ID", "", True),
        ("GITHUB_RUN_ID", "", True),
        ("npm_lifecycle_event", "", True),
        ("MY_OPTIMIZER", "", False),
        ("MY_OPTIMIZER", 'hide_env = ["MY_OPTIMIZER"]', True),
        ("GITHUB_RUN_ID", 'keep_env = ["GITHUB_RUN_ID"]', False),
    ],
)
def test_a_variable_is_in_the_key_or_withheld(project, name, setting, is_withheld):
    building_with(project, f"echo ${{{name}:-1}}")
    project.write({"lanes.toml": SHELL.replace("[oracle]", f"{setting}\n[oracle]")})
    cached(project, env={name: "1"})

    verdict, cache = outcome(project.lane(env={name: "2"}))

    assert (verdict, cache == "hit") == (("pass", True) if is_withheld else ("diverged", False))
    assert project.lane("--no-cache", env={name: "2"}).verdicts == {"a": verdict}
