"""`inv merge` joins what belongs together, and refuses the rest."""

import json
import shutil

import pytest
from release_fixtures import CASES, edit_json, runs
from workspace import Workspace, sides


def merge(project, *words):
    out = project.new_out()
    return project.crosslane("merge", *words, "--out", out, out=out)


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    """A project with one long failure, and its three shards."""
    project = Workspace(tmp_path_factory.mktemp("shards"))
    project.shell(CASES | {"long": sides("seq 2000", "seq 2001")})
    return project, [project.lane("--shard", f"{index}/3", "--no-cache") for index in (1, 2, 3)]


def test_shards_from_two_checkouts_give_the_whole_run_with_its_evidence(shards, project):
    first, parts = shards
    shutil.copytree(first.root, project.root, dirs_exist_ok=True)

    merged = merge(project, *runs(parts[0], project.lane("--shard", "2/3", "--jobs", "1"), parts[2]))

    assert merged.status == 1, merged.said
    assert merged.verdicts == project.lane().verdicts
    stream = merged.results["long"]["evidence"]["binary"]["stdout"]
    assert (merged.out / stream["file"]).read_bytes().endswith(b"\n2001\n")
    again = merge(project, *runs(merged, project.lane("sanitized")))
    assert len(again.report["results"]) == 10


@pytest.mark.end_to_end
def test_a_missing_or_repeated_shard_is_refused(shards):
    project, parts = shards
    merge(project, *runs(*parts[:2])).refused("missing shard 3/3")
    merge(project, *runs(*parts, parts[1])).refused("repeated shard: 2/3")
    merge(project, *runs(*parts[:2], project.lane("--shard", "2/2"))).refused("into 2 and into 3")
    merge(project, *runs(*parts[:2], project.lane("--shard", "3/3", "--filter", "a"))).refused("missing")
    merge(project, *runs(*parts, project.lane())).refused("more than one result")


@pytest.mark.parametrize(
    ("file", "addition", "complaint"),
    [
        ("compile.sh", "# another\n", "a different compiler"),
        ("corpus/a.sh", "\n", "different cases"),
        ("lanes.toml", 'stderr = "never"\n', "different settings"),
        ("expectations.toml", '[[skip]]\ncase = "corpus/a.sh"\nreason = "r"\n', "or expectations"),
    ],
)
def test_a_shard_from_another_state_is_refused(shards, project, file, addition, complaint):
    first, parts = shards
    shutil.copytree(first.root, project.root, dirs_exist_ok=True)
    with open(project.root / file, "a") as stream:
        stream.write(addition)

    done = merge(project, *runs(*parts[:2], project.lane("--shard", "3/3")))

    done.refused(complaint)
    assert not done.out.exists()


def test_a_report_cannot_lose_a_cell_or_name_a_file_outside_its_folder(shards, project):
    whole = shards[0].lane()
    file = whole.out / "report.json"
    (whole.out.parent / "private").write_text("private")
    file.write_text(file.read_text().replace('"file":"outputs/', '"file":"../private","was":"'))
    merged = merge(project, *runs(whole))
    assert merged.status == 1, merged.said
    assert not (merged.out / "outputs").exists()

    edit_json(file, lambda report: report["results"].pop())
    merge(project, *runs(whole)).refused("4 results for 5 cells")


@pytest.mark.end_to_end
def test_bad_usage_loses_nothing(shards):
    project, parts = shards
    project.crosslane("merge").refused("--run")
    merge(project, "--run", "nowhere").refused("nowhere")
    project.crosslane("merge", *runs(*parts), "--out", parts[0].out).refused("would be lost")
    assert parts[0].report["runs"]
    project.write({"bare/report.json": json.dumps({"schema": 1, "results": []})})
    merge(project, "--run", "bare").refused("which run made it")
