"""Turning verified programs into code. `plan` decides what to do, and each target prints it."""

from __future__ import annotations

from collections.abc import Sequence

from konrul.einsum.program import Program

TARGETS = ("numpy", "torch")


def emit(programs: Sequence[Program], target: str) -> str:
    """A whole file. Raises `Refusal` for a program that the target cannot express."""
    from konrul.export.python.module import module

    return module(programs, target)
