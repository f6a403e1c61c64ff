"""Where hosts look for an engine when the user has none, and the labels by which one describes itself."""

import os
from pathlib import Path

from lanes.core.folders import home

ENGINE_LABEL = "crosslane.lab=1"  # on an engine: reports say that it is the lab's
STAND_IN_LABEL = "crosslane.stand-in"  # on an image: the system that it only stands in for
ENGINE_LINK = "docker.sock"  # in the lab's folder: a link to the socket of an engine that is ready


def lab_folder() -> Path:
    return Path(os.environ.get("LANES_LAB_DIR") or home() / "lab").resolve()
