"""A kind of this project's own: a case's `// expect:` comments are the lines that it must print."""

from pathlib import Path

from lanes.kinds import Case, Finding, Observation, Output, Suite, SuiteSettings, compare


class ExpectSettings(SuiteSettings, frozen=True):
    marker: str = "// expect: "


class Expect(Suite):
    Settings = ExpectSettings
    needs_oracle = False

    def check(self, case: Case, binary: Observation) -> Finding | None:
        marker = self.settings.marker.encode()
        lines = Path(case.source.origin).read_bytes().splitlines()
        expected = b"".join(line.partition(marker)[2] + b"\n" for line in lines if marker in line)
        if not expected:
            return Finding("diverged", "the case expects nothing")
        return compare("stdout", Output(expected), binary.stdout)
