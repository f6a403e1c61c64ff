"""Runs a command in the test's own process, which saves the half second that Python takes to start."""

import os
import sys
import tempfile
from contextlib import ExitStack, chdir, contextmanager
from unittest import mock

from lanes.cli import main
from lanes.core import passwords


def call(words, folder, env):
    """Its exit status, stdout and stderr. What its child processes print is there too."""
    with ExitStack() as restored:
        stdout, stderr = (restored.enter_context(tempfile.TemporaryFile("w+")) for _ in range(2))
        with ExitStack() as changed:
            changed.enter_context(chdir(folder))
            changed.enter_context(mock.patch.dict(os.environ, env))
            changed.enter_context(mock.patch.object(sys, "argv", ["crosslane", *words]))
            # A new process would know neither of these.
            changed.enter_context(mock.patch.object(tempfile, "tempdir", None))
            changed.enter_context(mock.patch.object(passwords, "_parameters", passwords._SecretParameters()))
            changed.enter_context(_redirected("stdout", 1, stdout))
            changed.enter_context(_redirected("stderr", 2, stderr))
            try:
                main()
            except SystemExit as ending:
                status = ending.code or 0
        stdout.seek(0)
        stderr.seek(0)
        return status, stdout.read(), stderr.read()


@contextmanager
def _redirected(name, descriptor, file):
    saved = os.dup(descriptor)
    os.dup2(file.fileno(), descriptor)
    try:
        with (
            open(descriptor, "w", closefd=False) as stream,
            mock.patch.object(sys, name, stream),
            mock.patch.object(sys, f"__{name}__", stream),
        ):
            try:
                yield
            finally:
                getattr(sys, name).flush()
    finally:
        os.dup2(saved, descriptor)
        os.close(saved)
