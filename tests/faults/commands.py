"""The commands of the table. Each passes, yields while a fault is planted, and returns its last step."""

import subprocess
from dataclasses import dataclass, field
from typing import Any

from workspace import LANES

# Each other task, with why its exit status 0 does not say that a compiler passed.
NO_VERDICT = {
    "cases worklist doctor schema cache.show cache.why": "it only lists",
    "init promote test262.promote cache.clear lab.up lab.down": "it only writes or removes files",
    "repro reduce bisect": "it begins from a failure, and 0 says that it kept that",
    "scoreboard test262.survey": "it counts results, and requires none",
    "cache.identity bench.builds": "it measures the cache",
    "debug": "it passes on whether the debugger worked, and judges nothing",
    "exec": "it passes on its program's status; the kind `external` runs through it",
    "compat": "its suites come from a profile; tests/commands/test_compat.py plants its faults",
    "bench.speed lint test": "it tests Crosslane",
}

GENERATOR = """[suites.s.generator]
command = ["sh", "-c", "cat cases/subject.txt", "{seed}"]
name = "{seed}.txt"
"""


@dataclass
class Command:
    steps: Any
    tasks: str
    needs: set = field(default_factory=set)  # traits of the kind
    hosts: set = field(default_factory=lambda: set(LANES))


def passed(done):
    assert done.status == 0, f"before the fault:\n{done.said}"
    return done


def lane(project):
    passed(project.run_lane())  # which fills the caches
    yield
    return project.run_lane()


def changed(project):
    passed(project.run_lane())
    yield
    return project.run_lane("--changed")


def repeat(project):
    passed(project.run_lane())
    yield
    return project.run_lane("--repeat", "2")


def gate(project):
    passed(project.run("gate", out=project.workspace.new_out()))
    yield
    out = project.workspace.new_out()
    done = project.run("gate", out=out)
    done.out = out / "plain"
    return done


def recordings(project):
    passed(project.run("record", "--lane", project.lane, *project.flags))
    project.suite["recorded"] = "always"
    passed(project.run_lane())
    yield
    return project.run_lane()


def merge(project):
    """The shard that has the subject ran before the fault, and the other after it."""
    for path in [*project.root.rglob("steady.*"), *project.root.glob("inputs/two")]:
        project.write({path.with_stem(f"steady-{n}"): path.read_bytes() for n in range(7)})
    shards = [passed(project.run_lane("--shard", f"{number}/2")) for number in (1, 2)]
    assert all(shard.report["results"] for shard in shards)
    passed(project.report_of("merge", "--run", shards[0].out, "--run", shards[1].out))
    yield
    stale = next((n for n in (0, 1) if "subject" in str(shards[n].report["results"])), 0)
    fresh = project.run_lane("--shard", f"{2 - stale}/2")
    return project.report_of("merge", "--run", shards[stale].out, "--run", fresh.out)


def diff(project):
    before = passed(project.run_lane())
    yield
    return project.run("diff", before.out, project.run_lane().out)


def verify(project):
    passed(project.run("verify", passed(project.report_of("qualify")).out))
    yield
    done = project.report_of("qualify")
    assert done.status != 0, done.said
    verified = project.run("verify", done.out)
    verified.out = done.out
    return verified


def resume(project):
    out = passed(project.report_of("qualify")).out
    yield
    return project.run("qualify", "--resume", out=out)


def earlier_run(project):
    run = passed(project.run_lane("--live"))
    passed(project.report_of("qualify", "--run", run.out))
    yield
    return project.report_of("qualify", "--run", run.out)


def _campaign(project, *, generated=True):
    if generated:
        del project.suite["files"]
        project.tables += GENERATOR
    unconfined = ["--unconfined"] if project.host == "windows" else []
    return ["fuzz", "--lane", project.lane, *project.flags, "--seed", "5", "--count", "1", *unconfined]


def fuzz(project):
    words = _campaign(project)
    passed(project.report_of(*words))
    yield
    return project.report_of(*words)


def mutants(project):
    words = _campaign(project, generated=False)
    passed(project.report_of(*words))
    yield
    return project.report_of(*words)


def resumed_campaign(project):
    words = _campaign(project)
    out = passed(project.report_of(*words)).out
    yield
    return project.run(*words, "--resume", out=out)


def bless(project):
    """Only for a host's fault, which no `bless` may accept."""
    passed(project.run_lane())
    yield
    project.run("bless", "--run", project.run_lane().out, "--reason", "the host")
    return project.run_lane()


def compare(project):
    """Only for a host's fault. One in a case strikes both sides, and then neither is worse."""
    if project.lane == "library-cross":  # a library has no parameters
        git = ["git", "-C", project.root, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "The base"]):
            subprocess.run([*git, *words], check=True, capture_output=True)
        base = ("--base", "HEAD")
    else:
        project.tables += '[params]\nside = "new"\n[compiler.env]\nSIDE = "{param:side}"\n'
        base = ("--base-param", "side=base")
    flags = ("--lane", project.lane, *project.flags, *base, "--budget", "0.1")
    passed(project.report_of("compare", *flags))
    yield
    return project.report_of("compare", *flags)


COMMANDS = {
    "lane": Command(lane, "lane"),
    "lane --changed": Command(changed, "lane"),
    "lane --repeat": Command(repeat, "lane"),
    "gate": Command(gate, "gate", {"sanitized"}, {"local"}),
    "record": Command(recordings, "record lane", {"oracle"}),
    "merge": Command(merge, "merge", {"shards"}),
    "diff": Command(diff, "diff"),
    "verify": Command(verify, "qualify verify"),
    "qualify --resume": Command(resume, "qualify"),
    "qualify --run": Command(earlier_run, "qualify"),
    "fuzz": Command(fuzz, "fuzz", {"generated"}),
    "fuzz a corpus": Command(mutants, "fuzz", {"generated", "oracle"}, {"local"}),
    "fuzz --resume": Command(resumed_campaign, "fuzz", {"generated"}, {"local"}),
    "bless": Command(bless, "bless"),
    "compare": Command(compare, "compare", hosts={"local", "docker", "qemu"}),
}
