"""Lists an archive's global symbols with llvm-nm, by the names that a program's source gives them."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import msgspec

from lanes.core.errors import HarnessError

ARCHIVE = "library.a"
# Homebrew keeps its LLVM off PATH, and Xcode has llvm-nm without a shim in /usr/bin.
_OFF_PATH = (
    "/opt/homebrew/opt/llvm/bin",
    "/usr/local/opt/llvm/bin",
    "/Library/Developer/CommandLineTools/usr/bin",
    "/Applications/Xcode.app/Contents/Developer/Toolchains/XcodeDefault.xctoolchain/usr/bin",
)
_SYMBOL = re.compile(r"(?:[0-9a-f]{8,}|[ -]{8,}) (\S) (.+)")
_MEMBER = re.compile(rf"(?:{re.escape(ARCHIVE)}\((.*)\)|(.*)):")
# What code generators define for their own use: pointers to data, pooled constants and strings.
_SYNTHETIC = {
    "elf": ("DW.ref.", "__x86.get_pc_thunk."),
    "coff": (".refptr.", ".weak.", "__real@", "__xmm@", "__ymm@", "??_C@"),
    "macho": (),
}


class Symbol(msgspec.Struct, frozen=True):
    """Weak, common and hidden definitions count: each can clash with a name of the embedder's."""

    name: str
    member: str
    defined: bool


def find_nm() -> str:
    folders = os.get_exec_path()
    numbered = (path for folder in folders for path in Path(folder).glob("llvm-nm-[0-9]*"))
    newest_first = sorted(numbered, key=lambda path: [-int(part) for part in re.findall(r"\d+", path.name)])
    for name in ("llvm-nm", *map(str, newest_first), *(f"{folder}/llvm-nm" for folder in _OFF_PATH)):
        if found := shutil.which(name):
            return os.path.abspath(found)
    raise HarnessError(
        "llvm-nm is missing, and the library-cross lane reads archives with it.",
        "Install LLVM (`apt install llvm`, `brew install llvm`), or put its bin folder on PATH.",
    )


def read_symbols(listing: str, object_format: str) -> list[Symbol]:
    """`listing` is the output of `llvm-nm --extern-only library.a`."""
    symbols = []
    for member, rows in _members(listing):
        # In COFF a weak name looks the same whether it is defined or not. Its fallback is null if not.
        fallbacks = [(name, letter) for letter, name in rows if name.startswith(".weak.")]
        for letter, name in rows:
            if name.startswith(_SYNTHETIC[object_format]):
                continue
            defined = letter not in "Uwv"
            if letter in "Ww":
                own = (kind != "A" for fallback, kind in fallbacks if fallback.startswith(f".weak.{name}."))
                defined = next(own, defined)
            symbols.append(Symbol(_source_name(name, object_format, defined), member, defined))
    return symbols


def _members(listing: str) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    for block in listing.strip("\n").split("\n\n"):
        lines = block.split("\n")
        heading = _MEMBER.fullmatch(lines[0])
        rows = [_SYMBOL.fullmatch(line) for line in lines[bool(heading) :] if line]
        if not all(rows):  # passing over a line could pass over a forbidden import
            raise HarnessError(
                f"Cannot parse what llvm-nm printed: {lines[rows.index(None) + bool(heading)]!r}.",
                "Check that it is LLVM's own.",
            )
        yield (heading[1] or heading[2]) if heading else ARCHIVE, [(row[1], row[2]) for row in rows if row]


def _source_name(name: str, object_format: str, defined: bool) -> str:
    if object_format == "macho":
        if not name.startswith("_"):  # no source-level name gives this, so it must not pass for one
            return f"{name} (without Mach-O's underscore)" if defined else name
        return name[1:] if defined else re.sub(r"(\$[A-Z_\d]+)+$", "", name[1:])  # as in stat$INODE64
    if object_format == "coff":
        return name if defined else name.removeprefix("__imp_")
    return name.partition("@")[0]  # as in memcpy@GLIBC_2.2.5
