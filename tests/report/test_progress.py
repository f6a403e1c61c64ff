"""The progress line."""

from msgspec.structs import replace

from lanes.config.options import Options
from lanes.report.history import update_history
from lanes.report.model import HostRecord, Report, Result, Run, TargetRecord
from lanes.report.progress import Progress


def test_it_shows_each_host_and_the_time_left_at_the_last_run_s_pace(tmp_path):
    run = Run("id", "1", str(tmp_path), Options("linux", targets=("a", "b")), "", seconds=600, cells=10)
    progress = Progress()
    assert "left" not in (progress.start(run), progress.line())[1]
    update_history(tmp_path, "linux", Report(runs=[run], results=[]))

    progress = Progress()
    own = progress.start(run)
    own.planned = {"a": 5, "b": 5}
    for triple, kind, name in (("a", "docker", "image"), ("b", "ssh", "one"), ("b", "ssh", "two")):
        own.opened(TargetRecord(triple, HostRecord(kind, name)))
    passed = Result("case", "suite", "linux", "a", "default", "pass")
    for result in (passed, passed, replace(passed, target="b", host="two", verdict="crashed")):
        own.add(result)

    assert progress.line().endswith("30% | 2 passed | 1 failed] about 07:00 left, a 2/5, one 0 + two 1/5")
