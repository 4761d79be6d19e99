"""What becomes of one source file."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Swap:
    contents: bytes | None = None  # the object, unless the original will do
    notices: tuple[str, ...] = ()
    details: tuple[str, ...] = ()  # a line for each function
