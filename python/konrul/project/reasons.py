"""Grouping refusals by their cause."""

from __future__ import annotations

import re

_PARTICULARS = {
    r"^.*?:\d+(:\d+)?: ": "",
    r"^\S+\[.*\] reads .*\], which|^an element of .*, which": "an element is read that",
    r"^(it (?:calls|assigns to)) [^,]+,": r"\1 X,",
    r"^[\w.]+ (depends on|is) ": r"X \1 ",
}


def kind_of(reason: str) -> str:
    """The reason without the position and the names that are particular to one function."""
    for pattern, replacement in _PARTICULARS.items():
        reason = re.sub(pattern, replacement, reason)
    return reason
