"""Turning verified programs into code. `plan` decides what to do, and each target prints it.

The `c` target rewrites a file rather than making one: see `konrul.export.c`.
"""

from __future__ import annotations

from collections.abc import Sequence

from konrul.einsum.program import Program

TARGETS = ("numpy", "torch", "jax", "taco", "c")


def emit(programs: Sequence[Program], target: str) -> str:
    """A whole file. Raises `Refusal` for a program that the target cannot express."""
    assert target != "c"
    if target == "taco":
        from konrul.export import taco

        return taco.module(programs)
    from konrul.export.python.module import module

    return module(programs, target)
