"""Turns the way a program ended on a target into an exit status or a signal of this machine."""

import signal

from lanes.core.errors import UsageError
from lanes.core.observation import Ending, Observation

BAD_USAGE = 125  # any smaller status could be the program's
# For a program that never started or was cut off. A test that expects a failure would accept any status.
NO_RESULT = signal.SIGABRT
_TOO_WIDE = 255

_EXCEPTIONS = {
    "ACCESS_VIOLATION": signal.SIGSEGV,
    "STACK_OVERFLOW": signal.SIGSEGV,
    "ILLEGAL_INSTRUCTION": signal.SIGILL,
    "PRIVILEGED_INSTRUCTION": signal.SIGILL,
    "BREAKPOINT": signal.SIGTRAP,
    "INTEGER_DIVIDE_BY_ZERO": signal.SIGFPE,
    "INTEGER_OVERFLOW": signal.SIGFPE,
    "STACK_BUFFER_OVERRUN": signal.SIGABRT,  # the UCRT's abort()
}


class CannotStartError(UsageError):
    """The command line is well formed, but this one program cannot be run."""


def is_bad_usage(error: Exception) -> bool:
    return isinstance(error, UsageError) and not isinstance(error, CannotStartError)


def exit_status(seen: Observation) -> int:
    """It is 0 only for an exit with 0, of which no sanitizer has complained."""
    return _of_ending(seen.ending) or (1 if seen.sanitizer_report else 0)


def fatal_signal(ending: Ending) -> int:
    """The signal to die of, or 0. Harnesses tell a crash from a failure by it, so every crash has one."""
    match ending.kind:
        case "signal":  # systems number them differently
            number = ending.detail.removeprefix("SIG")
            if number.isdecimal() and int(number) in signal.valid_signals():
                return int(number)
            return signal.Signals.__members__.get(ending.detail, signal.SIGABRT)
        case "exception":
            return _EXCEPTIONS.get(ending.detail, signal.SIGABRT)
        case "stopped":  # nobody was left to read its output
            return signal.SIGPIPE
        case "timeout" | "output-limit" | "not-started":
            return NO_RESULT
        case _:
            return 0


def _of_ending(ending: Ending) -> int:
    if ending.kind == "exit":
        return ending.code if 0 <= ending.code <= 255 else _TOO_WIDE
    return 128 + fatal_signal(ending)
