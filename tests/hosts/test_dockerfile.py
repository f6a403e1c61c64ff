"""Reading a Dockerfile's bases, and Docker's platform names."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanes.hosts.docker_platform import Platform
from lanes.hosts.dockerfile import Dockerfile, Source


@pytest.mark.parametrize(
    ("text", "images"),
    [
        ("from alpine as a\nFROM A\nFROM scratch\nCOPY --from=a / /\nCOPY --from=0 / /", ["alpine"]),
        ('ARG V=3.22 N="alpine"\nARG BASE=$N:${V}\nFROM "$BASE"', ["alpine:3.22"]),
        ("ARG V\nFROM alpine:${V:-3}${V:+-slim}", ["alpine:3"]),
        ("ARG B=one\nFROM $B\nARG B=two\nFROM $B", ["one"]),
        ("FROM \\\r\n# comment\r\n\r\n  alpine\r\n", ["alpine"]),
        ("# escape=`\nFROM `\n alpine\nRUN dir \\\nFROM debian", ["alpine", "debian"]),
        ("# FROM one\nFROM two\nRUN echo \\\nFROM three", ["two"]),
        ("FROM scratch\nCOPY --chown=1 --from=busybox:1 /bin /bin", ["busybox:1"]),
        ("FROM --platform=$BUILDPLATFORM one\nFROM two-$TARGETARCH", []),
    ],
)
def test_the_images_that_a_dockerfile_names(text, images):
    assert Dockerfile(text).sources == [Source(image) for image in images]


def test_only_the_images_are_replaced_and_lines_keep_their_numbers():
    dockerfile = Dockerfile("FROM --platform=linux/386 \\\n  one AS a\nFROM one\nRUN echo one \\\n two")
    text = dockerfile.with_images({Source("one", "linux/386"): "x", Source("one"): "y"})
    assert text == "FROM --platform=linux/386   x AS a\n\nFROM y\nRUN echo one \\\n two"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ARG BASE=alpine\nFROM $BASE\nLABEL title=x", True),
        ("FROM alpine\nENV A=1", False),
        ("FROM alpine\nLABEL crosslane.stand-in=Other", False),
        ("FROM alpine\nFROM debian", False),
        ("FROM scratch", False),
    ],
)
def test_a_dockerfile_that_adds_nothing(text, expected):
    assert Dockerfile(text).adds_nothing == expected


WORDS = [
    "FROM ",
    "ARG ",
    "COPY ",
    "--from=",
    " AS ",
    "a",
    "b=",
    "$b",
    "${b:-",
    "}",
    "\\",
    "\n",
    "#",
    '"',
    " ",
]


@given(st.lists(st.sampled_from(WORDS), max_size=30).map("".join))
def test_any_text_keeps_its_lines_and_names_only_the_new_image(text):
    dockerfile = Dockerfile(text)
    changed = dockerfile.with_images(dict.fromkeys(dockerfile.sources, "sha256:1"))
    assert changed.count("\n") == text.count("\n")
    assert {source.image for source in Dockerfile(changed).sources} <= {"sha256:1"}


def test_lines_that_only_continue():
    assert not Dockerfile("\\\n\\\n \\").adds_nothing


@pytest.mark.parametrize(
    ("wanted", "image", "matches", "accepts"),
    [
        ("linux/arm64", "arm64/v8", True, True),
        ("linux/arm64/v8", "arm64", True, True),
        ("linux/aarch64", "arm64", True, True),
        ("linux/arm", "arm/v7", True, True),
        ("linux/arm/v7", "arm/v6", False, True),
        ("linux/arm/v6", "arm/v7", False, False),
        ("linux/arm/v7", "arm64/v8", False, False),
        ("linux/386", "amd64", False, False),
        ("linux/riscv64", "riscv64/rva20u64", True, True),
    ],
)
def test_which_images_serve_a_platform(wanted, image, matches, accepts):
    wanted, image = Platform.parse(wanted), Platform.parse(image)
    assert (wanted.matches(image), wanted.accepts(image)) == (matches, accepts)


def test_only_32_bit_x86_counts_as_native_to_another_architecture():
    assert Platform("386").is_native_to(Platform("amd64"))
    assert not Platform("arm", "v7").is_native_to(Platform("arm64"))
