"""The first guess. It is never trusted: a poor one only costs the search some edits."""

from __future__ import annotations

from konrul.einsum.scope import Scope
from konrul.einsum.syntax import Equation
from konrul.frontend.source import Kernel


def prepare() -> None:
    """Load what guessing needs, so that worker processes start with it."""


def guess(kernel: Kernel, scope: Scope) -> list[Equation]:
    """Einsums for the function, with its own names, the likeliest first. There may be none."""
    return []
