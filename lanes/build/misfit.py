"""Catches a program that was built for another target.

The target's own loader would refuse it, but an emulated host may not: an arm64 container on an x86_64
machine runs x86_64 programs too, and Wine runs Linux ones. They would then pass for the wrong target.
"""

from lanes.judge.finding import Finding
from lanes.targets import Target

# By format, the number that stands for each architecture.
_ARCHITECTURES = {
    "elf": {3: "x86", 40: "arm", 62: "x86_64", 183: "aarch64", 243: "riscv64"},
    "coff": {0x14C: "x86", 0x8664: "x86_64", 0xAA64: "aarch64"},
    "macho": {0x1000007: "x86_64", 0x100000C: "aarch64"},
}


def misfit(path: str, target: Target) -> Finding | None:
    """None for a script too, and where the target's architecture is not one of those known here."""
    with open(path, "rb") as stream:
        head = stream.read(4096)

    def number(start: int, size: int) -> int:
        return int.from_bytes(head[start : start + size], "little")

    if head.startswith(b"\x7fELF"):
        kind, machine = "elf", number(18, 2)
    elif head.startswith(b"MZ"):
        kind, machine = "coff", number(number(60, 4) + 4, 2)
    elif head.startswith(b"\xcf\xfa\xed\xfe"):
        kind, machine = "macho", number(4, 4)
    else:
        return None
    known = _ARCHITECTURES[kind]
    arch = known.get(machine, "another architecture")
    if kind == target.format and (arch == target.arch or target.arch not in known.values()):
        return None
    reason = f"the loader of {target.triple} rejects a program in {kind} format for {arch}"
    return Finding("crashed", f"{reason}; does the build use {{target}}?", "loader", (kind, arch))
