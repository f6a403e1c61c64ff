"""The differences that are no finding for a mutant."""

import pytest

from lanes.judge.latitude import latitude


@pytest.mark.parametrize(
    ("expected", "actual", "cause"),
    [
        (b"1\n2\n", b"1\n3\n", ""),
        (b"-1\n", b"1\n", ""),
        (b"true false\n", b"false false\n", ""),
        (b"number NaN\n", b"undefined undefined\n", ""),
        (b"1e+21\n", b"1e21\n", ""),
        (b"9007199254740993000\n", b"9007199254740993001\n", ""),
        (b"apple pear\n", b"pear\n", ""),
        (b"1\n", b"1", ""),
        (b"1\nTypeError\n", b"2\nRangeError\n", ""),
        (b"3\n", b"RangeError\n", "an error that the program caught"),
        (b"cannot index nil\n", b"attempt to index nil\n", "the implementation's own words"),
        (b"table: 0x55d0a1b2\n", b"table: 0x41c0ffee\n", "how an object or an address is shown"),
        (b"{1, 2}\n", b"{2, 1}\n", "order"),
        (b"a: 1,\nb: 2\n", b"b: 2,\na: 1\n", "order"),
        (b"apple(1)\n", b"apple(1,)\n", "how an object or an address is shown"),
        (b"1.921fb54442d18\n", b"1.921fb54442d2\n", "rounding"),
        (b"1.921fb54442d18\n", b"1.921fc54442d18\n", ""),
        (b"20,apple\n", b"2apple,0\n", "order"),
        (b"12,3\n", b"13,2\n", ""),
        (b"a\nb\n", b"b\na\n", "order"),
        (b"x 1.0986122886681098\n", b"x 1.0986122886681096\n", "rounding"),
        (b"x18446744073709552000\n", b"x18446744073709553000\n", "rounding"),
        (b"function\n", b"undefined\n", "a value that the implementation lacks"),
        (b"a\0\n", b"a\xc0\x80\n", "how a character is encoded or escaped"),
        (b"a\0\n", b"a\xc0\x81\n", ""),
        ("😀\n".encode(), b"\xed\xa0\xbd\xed\xb8\x80\n", "how a character is encoded or escaped"),
        ("😁\n".encode(), b"\xed\xa0\xbd\xed\xb8\x80\n", ""),
        ('"\u2029"\n'.encode(), b'"\\u2029"\n', "how a character is encoded or escaped"),
        (b'"\\u0001"\n', b'"\x01"\n', ""),
        ("É\n".encode(), "é\n".encode(), ""),
        (b"[object global]\n", b"[object]\n", "how an object or an address is shown"),
        (b"1\n", b"[object]\n", ""),
        (b"-nan\n", b"nan\n", "the sign of a NaN"),
        (b"-inf\n", b"inf\n", ""),
        (b"1,\n", b",1\n", "order"),
        (b"4.7683715820312e-07\n", b"4.7683715820313e-07\n", "rounding"),
        (b"4.7683715820312e-07\n", b"4.7683715820412e-07\n", ""),
        (b"8.043e-321\n", b"8.045e-321\n", "rounding"),
    ],
)
def test_only_what_is_left_to_the_implementation_is_excused(expected, actual, cause):
    assert latitude(expected, actual, b'print("apple", "pear")', same_implementation=False) == cause


def test_a_line_that_a_handler_prints_is_a_caught_error():
    source = b"try:\n    print(f())\nexcept:\n    print('no')\n"

    assert latitude(b"1\n", b"no\n", source, same_implementation=False)
    assert not latitude(b"1\n", b"2\n", source, same_implementation=False)
    assert latitude(b"", b"4.5\n", b"try { f() } catch (e) {\n  print(4.5)\n}", same_implementation=False)


def test_two_modes_have_to_agree_on_order_and_errors():
    assert not latitude(b"1 2\n", b"2 1\n", b"", same_implementation=True)
    assert not latitude(b"3\n", b"RangeError\n", b"", same_implementation=True)
