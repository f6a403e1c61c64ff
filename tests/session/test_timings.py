"""`--timings` balances shards by an earlier run's times."""

import shutil

import pytest
from release_fixtures import edit_json, runs

SECONDS = {"a": 9, "b": 5, "c": 4, "d": 3, "e": 2, "f": 1}


@pytest.fixture
def timed(project):
    done = project.shell(dict.fromkeys(SECONDS, "echo")).lane()

    def set_times(report):
        for result, seconds in zip(
            sorted(report["results"], key=lambda one: one["case"]), SECONDS.values(), strict=True
        ):
            result["seconds"] = seconds

    edit_json(done.out / "report.json", set_times)
    return done.out


def shard(project, number, timings):
    return project.lane("--shard", f"{number}/2", "--timings", timings)


def merge(project, *shards):
    out = project.new_out()
    return project.crosslane("merge", *runs(*shards), "--out", out, out=out)


def test_shards_take_equal_times_and_add_up_to_the_whole(project, timed, tmp_path):
    project.shell({"new": "echo"})
    copy = shutil.copytree(timed, tmp_path / "on another machine")

    shards = shard(project, 1, timed), shard(project, 2, copy)

    assert [sum(SECONDS.get(name, 0) for name in one.verdicts) for one in shards] == [12, 12]
    assert merge(project, *shards).verdicts == dict.fromkeys([*SECONDS, "new"], "pass")


def test_shards_with_other_timings_do_not_merge(project, timed):
    merge(project, shard(project, 1, timed), project.lane("--shard", "2/2")).refused("--timings")


def test_mistakes_are_refused_and_the_timings_are_kept(project, timed):
    before = (timed / "report.json").read_bytes()

    project.lane("--timings", timed).refused("--shard")
    shard(project, 1, "nowhere").refused("nowhere")
    project.lane("sanitized", "--shard", "1/2", "--timings", timed).refused("no result of the sanitized lane")
    project.crosslane("lane", "plain", "--shard", "1/2", "--timings", timed, "--out", timed).refused(
        "would be lost"
    )

    assert (timed / "report.json").read_bytes() == before
