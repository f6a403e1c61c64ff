"""Builds C for the bare-metal targets, as the example does."""

import tomllib

from workspace import CHECKOUT, need_programs

EXAMPLE = CHECKOUT / "examples/bare-metal"


def picolibc_compiler(triple):
    """The command, less its source and its output."""
    settings = tomllib.loads((EXAMPLE / "lanes.toml").read_text())
    values = settings["targets"][triple]["vars"]
    need_programs(values["gcc"])
    words = settings["compiler"]["build"]
    words = [word for word in words[: words.index("{source}")] if word != "{flags}"]
    return [word.replace("{var:", "{").format(**values) for word in words]
