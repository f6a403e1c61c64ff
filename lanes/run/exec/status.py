"""Fits the way a program ended on a target into the 8 bits of an exit status here."""

import signal

from lanes.core.observation import Ending, Observation

_CUT_OFF = 124  # as timeout(1) has it
BROKEN = 125
_NOT_STARTED = 126  # as a shell has it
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


def exit_status(seen: Observation) -> int:
    """It is 0 only for an exit with 0, of which no sanitizer has complained."""
    return _of_ending(seen.ending) or (1 if seen.sanitizer_report else 0)


def _of_ending(ending: Ending) -> int:
    match ending.kind:
        case "exit":
            return ending.code if 0 <= ending.code <= 255 else _TOO_WIDE
        case "signal":
            return _of_signal(ending.detail)
        case "exception":
            return 128 + _EXCEPTIONS[ending.detail] if ending.detail in _EXCEPTIONS else _TOO_WIDE
        case "timeout" | "output-limit":
            return _CUT_OFF
        case "not-started":
            return _NOT_STARTED
        case "stopped":  # nobody was left to read its output
            return 128 + signal.SIGPIPE


def _of_signal(name: str) -> int:
    """Systems number their signals differently, and the status is read on this one."""
    if name in signal.Signals.__members__:
        return 128 + signal.Signals[name]
    number = name.removeprefix("SIG")
    return min(128 + int(number), _TOO_WIDE) if number.isdecimal() else _TOO_WIDE
