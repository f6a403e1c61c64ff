"""Crosslane's Invoke tasks. A project's `tasks.py` gets them all with `from lanes.tasks import ns`.

Each task imports its command inside its body, so that listing the tasks stays quick.
"""

from lanes.tasks import command_line, harnesses, releases, running, triage, upkeep
from lanes.tasks.declare import ns

__all__ = ["harnesses", "ns", "releases", "running", "triage", "upkeep"]

command_line.install()
