"""Gives a command Crosslane's exit statuses, whatever it raises."""

import sys
from collections.abc import Callable

from lanes.core.errors import CrosslaneError, Status
from lanes.core.interrupts import interrupted_once
from lanes.core.terminal_text import complain, outlive_readers


def guarded(body: Callable[[], int | None]) -> int:
    outlive_readers()
    try:
        with interrupted_once():
            return body() or Status.FINE
    except (CrosslaneError, OSError) as error:
        return complain(error)
    except KeyboardInterrupt:
        return Status.INTERRUPTED
    except Exception:  # Python's own status for this is 1, which would blame the compiler
        sys.excepthook(*sys.exc_info())
        return complain(CrosslaneError("That is a bug in Crosslane.", "Please report it."))
