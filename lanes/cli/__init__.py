"""The command line: flags, help and completion."""

from lanes.cli.program import main

__all__ = ["main"]
