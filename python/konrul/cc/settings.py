"""What the user asks of the wrapper."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    excluded: tuple[str, ...] = ()  # shell patterns, for the names of functions
    excluded_files: tuple[str, ...] = ()
    blas: str | None = "openblas"  # a library's name or path
    keep_order: bool = False
    check: bool = False
    timeout: float = 30.0  # seconds for each function: a build is waiting
