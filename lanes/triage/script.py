"""The entry point of the scripts that `reduce --script` writes."""

import sys

from lanes.commands.triage.script import main

if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
