"""The frame codec."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanes.core.errors import HarnessError
from lanes.runner.frames import Decoder, FrameKind, decode_fields, encode_fields, encode_frame

FRAMES = st.lists(st.tuples(st.sampled_from(FrameKind), st.integers(0, 2**32 - 1), st.binary(max_size=40)))


@given(FRAMES, st.integers(1, 64))
def test_frames_survive_any_split(frames, step):
    data, decoder = b"".join(encode_frame(*frame) for frame in frames), Decoder()
    assert [
        frame for at in range(0, len(data), step) for frame in decoder.feed(data[at : at + step])
    ] == frames


@given(FRAMES.filter(bool), st.integers(1, 9))
def test_a_cut_frame_is_never_delivered(frames, missing):
    data = b"".join(encode_frame(*frame) for frame in frames)
    assert list(Decoder().feed(data[:-missing])) == frames[:-1]


@given(st.lists(st.binary().map(lambda data: data.replace(b"\0", b"").decode(errors="surrogateescape"))))
def test_fields_keep_any_bytes(fields):
    assert decode_fields(encode_fields(fields)) == fields


@pytest.mark.parametrize("field", ["a\0b", "\ud800"])
def test_what_no_system_takes_is_refused(field):
    with pytest.raises(HarnessError):
        encode_fields([field])


def test_text_is_not_a_frame():
    with pytest.raises(ValueError, match="Last login"):
        list(Decoder().feed(b"Last login: yesterday"))
