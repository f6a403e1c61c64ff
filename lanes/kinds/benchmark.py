"""The kind `benchmark`: a differential case whose times are reported, and never judged."""

from lanes.config.schema import Seconds, StderrPolicy, SuiteSettings
from lanes.kinds.base import Suite


class BenchmarkSettings(SuiteSettings, frozen=True):
    timeout: Seconds = 600
    live: bool = True  # an oracle from the cache has no time
    stderr: StderrPolicy | None = "never"  # where a program can print its own timings


class Benchmark(Suite):
    Settings = BenchmarkSettings
    timed = True
