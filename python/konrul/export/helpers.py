"""Choosing the run-time helpers that emitted code needs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

WORD = re.compile(r"(?<![\w.\"'])[A-Za-z_]\w*")


def needed(helpers: Mapping[str, str], sources: Iterable[str]) -> list[str]:
    """The helpers that the sources mention, and those that they mention, in their own order."""
    found, waiting = set[str](), list(sources)
    while waiting:
        for word in (set(WORD.findall(waiting.pop())) & helpers.keys()) - found:
            found.add(word)
            waiting.append(helpers[word])
    return [name for name in helpers if name in found]
