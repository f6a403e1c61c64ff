"""Declares every task in `ns`. Each imports its command inside its body, so that listing them stays quick."""

from lanes.cli.declare import ns
from lanes.cli.tasks import harnesses, releases, running, triage, upkeep

__all__ = ["harnesses", "ns", "releases", "running", "triage", "upkeep"]
