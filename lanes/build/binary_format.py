"""Reads a program's header, to catch one that was built for another target or was cut short.

The target's own loader would refuse it, but an emulated host may not: an arm64 container on an x86_64
machine runs x86_64 programs too, and Wine runs Linux ones. They would then pass for the wrong target.
"""

import os
import re
import struct
from collections.abc import Iterable, Iterator
from typing import Literal

from lanes.core.targets import Target, canonical_arch
from lanes.judge.finding import Finding

# By the header's number for the machine: the names for 32 and 64 bits, little-endian and then big-endian.
_ELF = {
    2: ("sparc",) * 4,
    3: ("x86",) * 4,
    4: ("m68k",) * 4,
    8: ("mipsel", "mips64el", "mips", "mips64"),
    18: ("sparc",) * 4,
    20: ("powerpcle", "powerpcle", "powerpc", "powerpc"),
    21: ("powerpc64le", "powerpc64le", "powerpc64", "powerpc64"),
    22: ("s390x",) * 4,
    40: ("arm", "arm", "armeb", "armeb"),
    43: ("sparc64",) * 4,
    62: ("x86_64",) * 4,
    164: ("hexagon",) * 4,
    183: ("aarch64", "aarch64", "aarch64_be", "aarch64_be"),
    243: ("riscv32", "riscv64", "riscv32be", "riscv64be"),
    258: ("loongarch32", "loongarch64") * 2,
}
_COFF = {0x14C: "x86", 0x1C4: "arm", 0x5064: "riscv64", 0x8664: "x86_64", 0xAA64: "aarch64"}
_MACHO = {7: "x86", 12: "arm", 0x1000007: "x86_64", 0x100000C: "aarch64"}
_KNOWN = {name for names in _ELF.values() for name in names}
_UNKNOWN = "another architecture"
_PT_LOAD, _PT_INTERP, _PT_NOTE, _PT_TLS = 1, 3, 4, 7
_LOADERS = {"musl": re.compile(rb"/ld-musl-"), "glibc": re.compile(rb"/ld-linux|/ld(?:64)?\.so\.\d")}
_FORMATS = ("elf", "coff", "macho", "wasm")


class _Header:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.is_elf = self.data.startswith(b"\x7fELF")
        self.is_64_bit = self.is_elf and self.data[4:5] == b"\2"
        self.is_big_endian = self.is_elf and self.data[5:6] == b"\2"

    def number(self, start: int, size: int) -> int:
        order: Literal["big", "little"] = "big" if self.is_big_endian else "little"
        return int.from_bytes(self.data[start : start + size], order)

    def segments(self, kind: int) -> Iterator[tuple[int, int]]:
        """Where each ELF segment of that kind starts in the file, and its size there."""
        width, table, sizes = (8, 32, 54) if self.is_64_bit else (4, 28, 42)
        for number in range(self.number(sizes + 2, 2)):
            start = self.number(table, width) + number * self.number(sizes, 2)
            if self.number(start, 4) == kind:
                yield self.number(start + width, width), self.number(start + 4 * width, width)

    def content(self, kind: int) -> bytes:
        return b"".join(self.data[start : start + size] for start, size in self.segments(kind))

    def format_and_arch(self) -> tuple[str, str] | None:
        if self.is_elf:
            names = _ELF.get(self.number(18, 2), (_UNKNOWN,) * 4)
            return "elf", names[2 * self.is_big_endian + self.is_64_bit]
        if self.data.startswith(b"MZ"):
            return "coff", _COFF.get(self.number(self.number(60, 4) + 4, 2), _UNKNOWN)
        if self.data.startswith((b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe")):
            return "macho", _MACHO.get(self.number(4, 4), _UNKNOWN)
        return ("wasm", "wasm") if self.data.startswith(b"\0asm") else None


def read_header(path: str) -> bytes:
    with open(path, "rb") as stream:
        return stream.read(4096)


def wrong_target(header: bytes, target: Target) -> Finding | None:
    """None for a script too. Two architectures that are both unknown here are taken for the same."""
    if not (found := _Header(header).format_and_arch()):
        return None
    wanted = canonical_arch(target.arch)
    if found in (("wasm", target.format), (target.format, wanted if wanted in _KNOWN else _UNKNOWN)):
        return None
    reason = f"the loader of {target.triple} rejects a program in {found[0]} format for {found[1]}"
    return Finding("crashed", f"{reason}; does the build use {{target}}?", "loader", found)


def other_libc(header: bytes, target: Target) -> str:
    """The C library that a program was linked with, if the target has another. Static musl leaves no sign."""
    elf = _Header(header)
    if not (elf.is_elf and target.libc in _LOADERS):
        return ""
    loader = elf.content(_PT_INTERP)
    libc = next((libc for libc, name in _LOADERS.items() if name.search(loader)), "")
    if not loader and _has_static_glibc(elf):
        libc = "glibc"
    return "" if libc == target.libc else libc


def _has_static_glibc(elf: _Header) -> bool:
    """Its start-up code has the note NT_GNU_ABI_TAG. So has Free Pascal's, with no thread-local storage."""
    note = struct.pack(">3I4s" if elf.is_big_endian else "<3I4s", 4, 16, 1, b"GNU")
    return note in elf.content(_PT_NOTE) and any(True for _ in elf.segments(_PT_TLS))


def is_program(header: bytes) -> bool:
    return _Header(header).format_and_arch() is not None


def built_for_the_builder(paths: Iterable[str], target: Target, builder: Target) -> str:
    """One of the files, if some are programs for the machine that builds and none is for the target.

    A wrapper or a script may start any of them, and an emulated host would run it.
    """
    if target.has_processor_of(builder) or not has_known_format(target):
        return ""
    headers = {path: read_header(path) for path in paths}
    programs = {path: header for path, header in headers.items() if is_program(header)}
    if any(wrong_target(header, target) is None for header in programs.values()):
        return ""
    return next((path for path, header in programs.items() if wrong_target(header, builder) is None), "")


def has_known_format(target: Target) -> bool:
    return target.format == "wasm" or (target.format in _FORMATS and canonical_arch(target.arch) in _KNOWN)


def is_script(path: str) -> bool:
    return read_header(path).startswith(b"#!")


def interpreter_of(path: str) -> str:
    """The program that the kernel starts for this one, if any: that of a `#!` line, or a dynamic loader."""
    header = _Header(read_header(path))
    if header.data.startswith(b"#!"):
        return os.fsdecode(b"".join(header.data[2:].partition(b"\n")[0].split()[:1]))
    for start, size in header.segments(_PT_INTERP) if header.is_elf else ():
        with open(path, "rb") as stream:
            return os.fsdecode(os.pread(stream.fileno(), min(size, 4096), start).partition(b"\0")[0])
    return ""


def is_dynamic_program(header: bytes) -> bool:
    start = _Header(header)
    return start.is_elf and any(True for _ in start.segments(_PT_INTERP))


def loaded_parts(content: bytes) -> list[bytes]:
    """What a program can read of itself. That leaves out the debug information of an ELF file."""
    header = _Header(content)
    segments = list(header.segments(_PT_LOAD)) if header.is_elf else []
    return [content[start : start + size] for start, size in segments] or [content]


def is_truncated(path: str) -> bool:
    """Whether an ELF file ends before the end of the table of sections that its header points to."""
    header = _Header(read_header(path))
    if not header.is_elf:
        return False
    if header.is_64_bit:
        header_size, start, size = 64, header.number(40, 8), header.number(58, 2) * header.number(60, 2)
    else:
        header_size, start, size = 52, header.number(32, 4), header.number(46, 2) * header.number(48, 2)
    return os.path.getsize(path) < max(header_size, start + size if start else 0)
