"""Reasons that differ only in their place are stated once."""

import pytest

from lanes.commands.release.reasons import stated_once


@pytest.mark.parametrize(
    ("reasons", "once"),
    [
        (
            ["linux on a: lost.", "plain on c: lost.", "linux on b, a: lost."],
            "linux on a, b; plain on c: lost.",
        ),
        (["linux: it was filtered.", "plain: it was filtered."], "linux; plain: it was filtered."),
        (["linux on a: stale (run 1).", "linux on b: stale (run 1)."], "linux on a, b: stale (run 1)."),
        (
            ["linux on a: a stand-in (Debian (12)). Move.", "linux on b: a stand-in (Wine). Move."],
            "linux on a (Debian (12)), b (Wine): a stand-in. Move.",
        ),
    ],
)
def test_one_reason_names_all_its_places(reasons, once):
    assert stated_once(reasons, ["linux", "plain"]) == (once,)


def test_different_reasons_stay_as_they_are():
    reasons = (
        "linux on a: 1 cell is 'crashed': x (1).c [dev].",
        "linux on b: 1 cell is 'crashed': y (2).c [dev].",
        "linux on c: 1 cell is 'crashed': y (3).c [dev].",
        "linux on a: its host was emulated (qemu).\nMore.",
        "x.tar: not a pack.",
        "y.tar: not a pack.",
    )
    assert stated_once(reasons, ["linux"]) == reasons
