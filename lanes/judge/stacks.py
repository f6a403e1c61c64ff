"""Takes out of a sanitizer's stack what changes with every build and every Xcode."""

import re
from collections.abc import Iterable

# As in `main+0x58 (program:arm64+0x100003f24)`. Only Apple's systems name the architecture.
_APPLE_FRAME = re.compile(r"(?P<function>.+?)(?:\+0x[0-9a-f]+)? (?P<place>\(.+:\w+\+0x[0-9a-f]+\))")
_ADDRESS = re.compile(r"0x[0-9a-f]+")


def steady_frames(frames: Iterable[str]) -> list[str]:
    """A frame with no function's name keeps its offset, since nothing else tells one from another."""
    steady = []
    for frame in frames:
        if "libclang_rt." in frame and "_osx_dynamic.dylib" in frame:  # the sanitizer's own
            continue
        if apple := _APPLE_FRAME.fullmatch(frame):
            is_named = not _ADDRESS.fullmatch(apple["function"])
            steady.append(apple["function"] if is_named else apple["place"])
        else:
            steady.append(frame)
    return steady


def functions(frames: Iterable[str]) -> list[str]:
    return [frame.split()[0] for frame in frames]
