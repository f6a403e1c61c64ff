"""The tasks `lab.up` and `lab.down`."""

from invoke import Context, task

from lanes.core.terminal_text import say

NAMESPACE = "lab"


@task(help={"install": "Install the Debian packages that the lab lacks."})
def up(context: Context, install: bool = False) -> None:
    """Start a private Docker engine and SSH boxes on this machine."""
    from lanes.commands.lab import layout
    from lanes.commands.lab import lifecycle

    lifecycle.up(layout.find_lab(), say, install)


@task
def down(context: Context) -> None:
    """Stop the lab and delete what it made."""
    from lanes.commands.lab import layout
    from lanes.commands.lab import lifecycle

    lifecycle.down(layout.find_lab(), say)
