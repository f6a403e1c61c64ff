"""Crosslane's Invoke tasks. A project's `tasks.py` gets them all with `from lanes.tasks import ns`."""

from lanes.cli.command_line import install
from lanes.cli.tasks import ns

__all__ = ["ns"]

install()
