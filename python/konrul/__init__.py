"""Lift C loops to verified einsum and fast drop-in code."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from konrul.errors import InputError
from konrul.frontend.llvm import plugin
from konrul.results import Answer, Lift, Report, Status, Strategy, Verdict

if TYPE_CHECKING:
    from konrul.api import check, lift
    from konrul.project.results import Scan
    from konrul.project.scanner import scan
    from konrul.similar import find_similar

__all__ = [
    "Answer",
    "InputError",
    "Lift",
    "Report",
    "Scan",
    "Status",
    "Strategy",
    "Verdict",
    "check",
    "find_similar",
    "lift",
    "plugin",
    "scan",
]


def __getattr__(name: str) -> Any:
    """The solver and LLVM load when they are first needed."""
    if name in ("check", "lift"):
        return getattr(import_module("konrul.api"), name)
    if name in ("scan", "Scan"):
        return getattr(import_module("konrul.project.scanner"), name)
    if name == "find_similar":
        return import_module("konrul.similar").find_similar
    raise AttributeError(f"module 'konrul' has no attribute '{name}'")
