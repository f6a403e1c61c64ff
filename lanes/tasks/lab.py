"""The tasks `lab.up` and `lab.down`."""

from functools import partial

from invoke import Context, task

_say = partial(print, flush=True)


@task(help={"install": "Install the Debian packages that the lab lacks."}, auto_shortflags=False)
def up(context: Context, install: bool = False) -> None:
    """Start a private Docker engine and SSH boxes on this machine."""
    from lanes.lab import layout, lifecycle

    lifecycle.up(layout.find_lab(), _say, install)


@task
def down(context: Context) -> None:
    """Stop the lab and delete what it made."""
    from lanes.lab import layout, lifecycle

    lifecycle.down(layout.find_lab(), _say)
