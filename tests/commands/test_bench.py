"""`bench.builds` times real builds, and only those whose program is right."""

import json
import statistics
import subprocess
import sys

import pytest
from workspace import CHECKOUT

BENCH = '[bench]\ngenerate = ["sh", "generate.sh", "{output}", "{edit}"]\nenv = { CACHE = "{cache}" }\n'
GENERATE = """echo '. "$(dirname "$0")/module.sh"' >"$1/main.sh"; echo "echo $2" >"$1/module.sh"\n"""
# A compiler with a cache of its own, which it logs the use of. KEY is what it looks at.
COMPILER = """ls -ld "$CACHE" | grep -q ^drwx------ || exit 1
module=$(dirname "$1")/module.sh; entry=$CACHE/$(cksum <KEY | tr -d ' ')
if [ -e "$entry" ]; then echo hit; else echo miss; { echo '#!/bin/sh'; cat "$module"; } >"$entry"; fi >>log
cp "$entry" "$2"
"""


def bench(project, *words, key='"$module"', generate=GENERATE, table=BENCH):
    project.shell({}, table).write({"generate.sh": generate, "compile.sh": COMPILER.replace("KEY", key)})
    return project.crosslane("bench.builds", *words)


def test_one_cold_build_then_exact_ones_then_edits_each_time_from_an_empty_cache(project):
    done = bench(project)
    again = bench(project, "--iterations", "2")

    builds = json.loads(done.stdout)["builds"]
    assert {name: len(phase["samples"]) for name, phase in builds.items()} == {
        "cold": 1,
        "exact": 5,
        "edit": 5,
    }
    assert all(phase["median"] == statistics.median(phase["samples"]) > 0 for phase in builds.values())
    assert "edit 2/2" in again.stderr
    log = (project.root / "log").read_text().split()
    assert log == [word for count in (5, 2) for word in ["miss", *["hit"] * count, *["miss"] * count]]


def test_a_compiler_that_misses_an_edit_gets_no_figures(project):
    done = bench(project, key='"$1"')

    done.refused("The edit build is diverged", status=1)
    assert not done.stdout


def test_mistakes_are_refused(project):
    bench(project, generate=GENERATE.replace("$2", "same")).refused("a stale build would pass")
    bench(project, generate="echo no room; exit 4").refused("bench.generate", "exit 4", "no room")
    bench(project, generate="true").refused("wrote no file")
    bench(project, table="").refused("no [bench]")
    bench(project, table=BENCH.replace("{edit}", "{edti}")).refused("Did you mean '{edit}'")
    bench(project, "--iterations", "0").refused("--iterations")


@pytest.mark.parametrize(
    ("example", "suffix", "mark"), [("c", "c", "\nuint32_t "), ("scriptc", "ts", "function ")]
)
def test_the_examples_generate_17_modules_and_256_functions(tmp_path, example, suffix, mark):
    def generate(edit):
        script = CHECKOUT / "examples" / example / "bench/generate.py"
        subprocess.run([sys.executable, script, tmp_path, edit], check=True)
        return {path.name: path.read_text() for path in tmp_path.glob(f"*.{suffix}")}

    first, edited = generate("0"), generate("1")

    assert (len(first), sum(text.count(mark) for text in first.values())) == (17, 256)
    assert [name for name in first if first[name] != edited[name]] == [f"module07.{suffix}"]
