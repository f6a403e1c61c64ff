"""Wrong values that experiments show to be no bugs, with this Python as both sides."""

from contextlib import suppress

import pytest

from lanes.core.syntax import syntax_by_suffix
from lanes.triage.mutation.excuses import excuse, unspecified


class Library:
    def __init__(self, **members):
        self.__dict__.update(members)

    def __getattr__(self, _):
        return None


def output(program, names):
    lines = []
    with suppress(Exception):
        exec(program, {"print": lambda value: lines.append(f"{value}\n"), **names})
    return "".join(lines).encode()


def excuse_of(program, oracle, compiler):
    def run(text):
        return output(text, oracle), output(text, compiler)

    assert len(set(run(program))) == 2
    return excuse(program, run(program), run)


@pytest.mark.parametrize(
    "program", [b"print(lib.size)", b"print(lib.size == 3)", b"print('size' in vars(lib))"]
)
def test_a_name_that_one_side_lacks_is_excused(program):
    full, bare = {"lib": Library(size=3)}, {"lib": Library()}

    assert excuse_of(program, full, bare) == "the compiler does not know the name size"
    assert excuse_of(program, bare, full) == "the oracle does not know the name size"


@pytest.mark.parametrize("program", [b"print(lib.size)", b"print(lib.size == 3)", b"print(3 == lib.size)"])
def test_a_wrong_value_of_a_known_name_is_not(program):
    assert not excuse_of(program, {"lib": Library(size=3)}, {"lib": Library(size=4)})


@pytest.mark.parametrize(("first", "cause"), [(b"a = lib", True), (b"a = lib; lib.keep('size')", False)])
def test_a_name_on_the_last_line_is_excused_unless_an_earlier_one_has_it(first, cause):
    bare, full = ({"lib": Library(keep=len, **more)} for more in ({}, {"size": 3}))

    assert bool(excuse_of(first + b"\nprint(a.size)\n", bare, full)) == cause


def test_a_search_that_misses_is_not():
    assert not excuse_of(b"print(find('pineapple', 'apple'))", {"find": str.find}, {"find": lambda *_: -1})


def test_the_last_digit_is_open_only_where_all_numbers_are_doubles():
    program = b"print(18014398509481984)"

    def cause(seen, reads):
        def run(text):
            return (b"%d\n" % reads(text[6:-1].decode()),) * 2

        return excuse(program, (b"18014398509481984\n", seen), run)

    assert cause(b"18014398509481985\n", float)
    assert not cause(b"18014398509481985\n", int)
    assert not cause(b"18014398509481988\n", float)


@pytest.mark.parametrize(
    ("suffix", "program", "is_open"),
    [
        (".js", "print(Date.parse('1-1-100T33:8:21.63Z'));", True),
        (".js", "print(Date.parse(12));", True),
        (".js", "print(new Date('May 1').getTime());", True),
        (".js", "print(Date.parse('2012-01-02T03:04:05.006+01:00'));", False),
        (".js", 'print(new Date("+002012-01").getTime());', False),
        (".js", "print(new Date(0).setUTCFullYear());", False),
        (".js", "print(new Date('1', 2).getTime());", False),
        (".js", "print((-0.9).toString(16));", True),
        (".js", "print(1e21.toString(36));", True),
        (".js", "print((255).toString(16), 0.5.toString(), 0.5.toString(10));", False),
        (".js", "print('a'.localeCompare('B'));", True),
        (".js", "print('a'.toLocaleString()); // unlike 'a'.localeCompare('b')", False),
        (".js", "try {\n  function a() {}\n} catch (e) {}", True),
        (".js", "for (;a(0);) {\n  function b() {}\n}", True),
        (".js", "function a(b) {\n  function c() {}\n}", False),
        (".lua", "print(#{1, nil, 3})", True),
        (".lua", "print(#{1, 2, nil})", False),
        (".py", "print(hash('a'))", True),
        (".py", "print(1000 is 10 ** 3)", True),
        (".py", "print('a' is not None, valid(1))", False),
    ],
)
def test_what_a_language_leaves_open(suffix, program, is_open):
    assert bool(unspecified(program.encode(), syntax_by_suffix(suffix, None))) == is_open
