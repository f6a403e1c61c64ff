"""Gives every task Crosslane's exit statuses, under a plain `inv` too."""

import sys
from collections.abc import Callable
from functools import wraps

from invoke import Exit

from lanes.core.errors import CrosslaneError, Status, UsageError
from lanes.core.terminal_text import outlive_readers, printable


def guarded(body: Callable[..., int | None]) -> Callable[..., None]:
    """A task returns its exit status, or raises an error that has one."""

    @wraps(body)
    def run(*args: object, **flags: object) -> None:
        from lanes.core.interrupts import interrupted_once

        outlive_readers()
        try:
            with interrupted_once():
                status = body(*args, **flags)
        except (CrosslaneError, OSError) as error:
            status = complain(error)
        except KeyboardInterrupt:
            status = Status.INTERRUPTED
        except Exit:
            raise
        except Exception:  # Python's own status for this is 1, which would blame the compiler
            sys.excepthook(*sys.exc_info())
            status = complain(CrosslaneError("That is a bug in Crosslane.", "Please report it."))
        if status:
            raise Exit(code=int(status))

    return run


def complain(error: CrosslaneError | OSError) -> Status:
    from lanes.core.disk import NotAFileError

    if isinstance(error, NotAFileError):
        error = UsageError(
            f"{error.filename} is not a regular file.",
            "A FIFO, a socket or a device cannot be used here. Remove it, or leave it out of the glob.",
        )
    print(f"error: {printable(str(error))}", file=sys.stderr)
    return error.status if isinstance(error, CrosslaneError) else Status.BROKEN
