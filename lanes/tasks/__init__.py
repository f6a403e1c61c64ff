"""Crosslane's Invoke tasks. A project's `tasks.py` gets them all with `from lanes.tasks import ns`.

Each task imports the library inside its body, so that listing them stays quick.
"""

from invoke import Collection

from lanes.tasks import first_use, lab, lane
from lanes.tasks.guard import guard_all

ns = Collection(lane.lane, first_use.init, first_use.doctor, lab=lab)
guard_all(ns)
