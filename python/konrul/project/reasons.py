"""Grouping refusals by their cause."""

from __future__ import annotations

import re

_PARTICULARS = {
    r"^\S+\[.*\] reads .*, which|^an element of .*, which": "an element is read that",
    r"^(more than one iteration may write) .*,": r"\1 an element,",
    r"^(it (?:calls|frees|assigns to(?: the global)?)) [^,]+,": r"\1 X,",
    r"^[\w.]+(,? (?:depends on|is|holds|could not|in an array)\b)": r"X\1",
    r"\b(variable|parameter|scratch array|(?:subscript|write|row|padding|capacity|copy) of)"
    r" (?!that\b)[\w.]+": r"\1 X",
}


def unplaced(reason: str) -> str:
    return re.sub(r"^.*?:\d+(:\d+)?: ", "", reason)


def kind_of(reason: str) -> str:
    """The reason without the position and the names that are particular to one function."""
    reason = unplaced(reason)
    for pattern, replacement in _PARTICULARS.items():
        reason = re.sub(pattern, replacement, reason)
    return reason
