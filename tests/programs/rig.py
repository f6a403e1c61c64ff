"""A connection with actor.c in place on its target, for the tests of the runner."""

import atexit
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from lanes.core.files import describe
from lanes.core.observation import SUCCESS
from lanes.core.zig import zig_path
from lanes.runner.connection import Command, Connection, Tree


@cache
def actor_for(system, arch):
    folder = tempfile.mkdtemp(prefix="actor-")
    atexit.register(shutil.rmtree, folder)
    triple, name = {
        "linux": (f"{arch}-linux-musl", "actor"),
        "macos": (f"{arch}-macos", "actor"),
        "windows": (f"{arch}-windows-gnu", "actor.exe"),
    }[system]
    source, output = Path(__file__).with_name("actor.c"), Path(folder, name)
    build = [zig_path(), "cc", "-target", triple, "-O2", "-s", source, "-o", output]
    subprocess.run(build, cwd=folder, check=True, timeout=600)  # from there, it shares the runner's C library
    return describe(output, name)


class Rig:
    def __init__(self, pipe, folder, actor_arch="", **options):
        self.connection = Connection(pipe, **options)
        self.machine = self.connection.machine
        self.windows = self.machine.os == "windows"
        self.folder = folder
        self.actor = actor_for(self.machine.os, actor_arch or self.machine.arch)
        self.bin, self.work = f"{self.machine.root}/bin", f"{self.machine.root}/work/1"
        self.connection.place(self.bin, [Tree([self.actor])], exact=False)
        self.connection.place(self.work, [])

    def file(self, path, content, executable=False):
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as stream:
            stream.write(content)
        Path(stream.name).chmod(0o755 if executable else 0o644)
        return describe(stream.name, path)

    def command(self, *verbs, program=None, **fields):
        defaults = {"directory": self.work, "env": self.machine.env, "timeout": 60, "output_limit": 64 << 20}
        return Command(
            argv=(program or f"{self.bin}/{self.actor.path}", *map(str, verbs)), **defaults | fields
        )

    def run(self, *verbs, **fields):
        return self.connection.run(self.command(*verbs, **fields))

    def start(self, *verbs, **fields):
        return self.connection.start(self.command(*verbs, **fields))

    def do(self, *verbs, **fields):
        """The stdout of a run that must succeed."""
        seen = self.run(*verbs, **fields)
        assert seen.ending == SUCCESS, seen
        return seen.stdout.read()

    def is_alive(self, pid):
        return self.do("alive", int(pid)) == b"1"
