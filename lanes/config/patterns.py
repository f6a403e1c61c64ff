"""Compiles the regular expressions that users write."""

import re
from typing import AnyStr

from lanes.errors import UsageError


def compile_pattern(pattern: AnyStr, where: str) -> re.Pattern[AnyStr]:
    """`^` and `$` match at each line."""
    try:
        return re.compile(pattern, re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(
            f"{where} is not a valid regular expression: {error}.",
            "Use Python's syntax, with a backslash before a special character that is meant as itself.",
        ) from None
