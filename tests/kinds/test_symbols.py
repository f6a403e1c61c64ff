"""llvm-nm's listings of real archives mean the same in ELF, COFF and Mach-O."""

import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from workspace import need

from lanes.core.errors import HarnessError
from lanes.core.zig import zig_path
from lanes.kinds.library import symbols
from lanes.kinds.library.checks import check_symbols
from lanes.kinds.library.symbols import ARCHIVE, Symbol, find_nm, read_symbols
from lanes.kinds.library.table import Library

FORMATS = {"elf": "x86_64-linux-musl", "coff": "x86_64-windows-gnu", "macho": "x86_64-macos"}
SOURCE = """
int common_data;
int _underscored = 1;
__attribute__((weak)) int weak_data = 3;
__attribute__((weak)) int weak_code(void) { return 1; }
__attribute__((visibility("hidden"))) int hidden(void) { return 2; }
static volatile int local;
extern int optional(void) __attribute__((weak));
extern int outside;
#ifdef _WIN32
__declspec(dllimport)
#endif
int imported(void);
double plain(double x) { return x * 3.7 + local + outside + imported() + (optional ? optional() : 0); }
"""


def listed_by(nm, folder, object_format, source):
    need(shutil.which(nm), nm)
    (folder / "one.c").write_text(source)
    flags = ["-target", FORMATS[object_format], "-O1", "-fcommon", "-fno-stack-protector"]
    for words in (["cc", *flags, "-c", "one.c", "-o", "a (b): é.o"], ["ar", "rcs", ARCHIVE, "a (b): é.o"]):
        subprocess.run([zig_path(), *words], cwd=folder, check=True, timeout=300)
    listing = subprocess.check_output([nm, "--extern-only", ARCHIVE], cwd=folder, text=True, timeout=60)
    return read_symbols(listing, object_format)


@pytest.mark.parametrize("nm", ["llvm-nm", "llvm-nm-19"])
@pytest.mark.parametrize("object_format", FORMATS)
@pytest.mark.zig
def test_every_format_gives_the_names_of_the_source(tmp_path, object_format, nm):
    found = listed_by(nm, tmp_path, object_format, SOURCE)

    exports = {"common_data", "_underscored", "weak_data", "weak_code", "hidden", "plain"}
    assert {symbol.name for symbol in found if symbol.defined} == exports
    assert {symbol.name for symbol in found if not symbol.defined} == {"optional", "outside", "imported"}
    assert {symbol.member for symbol in found} == {"a (b): é.o"}


@pytest.mark.zig
def test_a_mach_o_name_without_its_underscore_is_not_the_export(tmp_path):
    source = """
    int add(void) __asm__("add"), stat(void) __asm__("_stat$INODE64");
    int add(void) { return stat(); }
    """

    found = listed_by("llvm-nm", tmp_path, "macho", source)

    reason = check_symbols(library(exports=("add",), forbid="stat"), found).reason
    for fault in ("missing export add", "forbidden import stat", "extra export add (without Mach-O's"):
        assert fault in reason


def test_a_listing_that_makes_no_sense_is_an_error():
    with pytest.raises(HarnessError, match="getenv"):
        read_symbols("\none.o:\n00000000 T add\ngetenv U\n", "elf")


def test_llvm_nm_is_found_by_its_numbered_name_and_off_path(tmp_path, monkeypatch):
    def install(name):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch(0o755)
        return str(tmp_path / name)

    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(symbols, "_OFF_PATH", [tmp_path / "brew"])
    with pytest.raises(HarnessError, match="apt install llvm"):
        find_nm()
    for better in ("brew/llvm-nm", "bin/llvm-nm-9", "bin/llvm-nm-19", "bin/llvm-nm"):
        path = install(better)
        assert find_nm() == path


def library(**keys):
    return Library(build=("make",), probe="probe.c", expected="probe.txt", **keys)


def test_a_prefix_bounds_exactness_and_none_of_its_symbols_may_be_undefined():
    settings = library(exports=("my_add",), prefix="my_")
    fine = [Symbol("my_add", "a.o", True), Symbol("my_add", "b.o", False), Symbol("runtime", "b.o", True)]

    assert check_symbols(settings, fine) is None
    faulty = [*fine, Symbol("my_gone", "a.o", False), Symbol("my_more", "b.o", True)]
    assert check_symbols(settings, faulty).reason == (
        "undefined symbol my_gone (in a.o); extra export my_more (in b.o)"
    )


def test_an_import_is_what_no_member_defines():
    settings = library(exports=(), prefix="my_", forbid=("getenv", "pthread_*"))
    uses = [Symbol(name, member, False) for name in ("getenv", "pthread_create") for member in ("a.o", "b.o")]

    finding = check_symbols(
        settings, [*uses, Symbol("getenv", "c.o", True), Symbol("getenv_s", "a.o", False)]
    )

    assert finding.reason == "forbidden import pthread_create (in a.o, b.o)"


NAMES = st.sets(st.text("abc_", min_size=1, max_size=3), max_size=20)


@given(NAMES, NAMES)
def test_exactness_names_every_difference_and_nothing_else(declared, defined):
    listing = "\none.o:\n" + "".join(f"0000000000000000 T _{name}\n" for name in defined)

    finding = check_symbols(library(exports=tuple(declared)), read_symbols(listing, "macho"))

    faults = {f"missing export {name}" for name in declared - defined}
    faults |= {f"extra export {name}" for name in defined - declared}
    assert set(finding.facts if finding else ()) == faults
    assert all(fault in finding.reason + finding.log for fault in faults)
