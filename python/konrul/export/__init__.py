"""Turning verified programs into code. `plan` decides what to do, and each target prints it.

The `c` target rewrites a file rather than making one: see `konrul.export.c`.
"""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module

from konrul.einsum.program import Program

# Each of these modules has `module(programs, target)`, and loads only when it is used.
_MODULES = {
    "numpy": "python.module",
    "torch": "python.module",
    "jax": "python.module",
    "taco": "taco",
}
TARGETS = (*_MODULES, "c")


def emit(programs: Sequence[Program], target: str) -> str:
    """A whole file. Raises `Refusal` for a program that the target cannot express."""
    return str(import_module(f"{__name__}.{_MODULES[target]}").module(programs, target))
