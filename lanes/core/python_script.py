"""Writes the text of a script that starts a Python file with the caller's environment."""

import re
import shlex
import sys

_FITS_FIRST_LINE = re.compile(
    r"[\w/.@+-]{1,480}", re.ASCII
)  # macOS splits that line at spaces, and reads 512 bytes


def python_script(file: str, *words: str) -> str:
    """The file gets `words`, and then the script's own arguments."""
    if sys.platform == "darwin" and _FITS_FIRST_LINE.fullmatch(sys.executable):
        # System Integrity Protection would remove the DYLD_* variables at /bin/sh.
        return (
            f"#!{sys.executable} -IS\nimport runpy, sys\nsys.argv[1:1] = {list(words)!a}\n"
            f"runpy.run_path({file!a}, run_name='__main__')\n"
        )
    return f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-S", file, *words])} "$@"\n'
