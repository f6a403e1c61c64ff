"""Shows users' text and bytes so that nothing is invisible and nothing steers a terminal."""

_NAMED = {"\n": "\\n", "\r": "\\r", "\t": "\\t", "\\": "\\\\"}


def _escape(letter: str) -> str:
    code = ord(letter)
    if 0xDC80 <= code <= 0xDCFF:  # a byte that is not UTF-8
        return f"\\x{code - 0xDC00:02x}"
    return _NAMED.get(letter) or (f"\\x{code:02x}" if code < 0x80 else f"\\u{{{code:x}}}")


def printable(text: str) -> str:
    """Text that cannot steer a terminal. Line ends stay."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() or letter == "\n" else _escape(letter) for letter in text)


def visible(data: bytes) -> str:
    """Bytes on one line, such that different bytes never look alike."""
    text = data.decode(errors="surrogateescape")
    return "".join(letter if letter.isprintable() and letter != "\\" else _escape(letter) for letter in text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def say(text: str) -> None:
    print(printable(text), flush=True)
