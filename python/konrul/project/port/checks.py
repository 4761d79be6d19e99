"""What the generated test of one function needs: how to call it, and with what."""

from __future__ import annotations

import json
from collections.abc import Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from konrul.crosscheck import layouts
from konrul.crosscheck.calling import Arguments
from konrul.crosscheck.samples import samples
from konrul.einsum.program import Program
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.export.plan.traverse import mentioned, require_plain_memory
from konrul.frontend.source import Kernel
from konrul.project.port.views import Views

_SCOPED = "_ZN"  # how such a symbol starts


@dataclass(frozen=True)
class Storage:
    """A function or a variable that the test needs the address of."""

    name: str
    symbol: str
    is_private: bool
    size: int | None = None  # of a variable


@dataclass(frozen=True)
class Check:
    """The texts are JSON, which `harness.py` reads."""

    addresses: tuple[Storage, ...]
    interface: str
    calls: tuple[str, ...]


def check_for(kernel: Kernel, program: Program, target: str, private: Set[str]) -> Check:
    """Raises `Refusal` if no test could fail. `private` has the static and inline symbols."""
    require_plain_memory(program)
    drawn = list(samples(kernel, program))
    paths = {p for each, _ in drawn for p in (*each.scalars, *each.arrays, *each.null)}
    interface, keywords = layouts.interface(kernel.listing, paths), layouts.keywords(program)
    if hidden := keywords.keys() - {variable.path for variable in interface.variables}:
        raise Refusal(f"the global {min(hidden)} has the name of a parameter")
    views = Views(program) if target == "jax" else None
    calls = [
        (arguments, has_effect, placed)
        for arguments, has_effect in drawn
        for placed in [views.place(arguments) if views else None]
        if placed or not views
    ]
    if not any(has_effect for _, has_effect, _ in calls):
        raise Refusal("no small input was found on which it does anything")
    addresses = [Storage(kernel.name, kernel.symbol, kernel.symbol in private)]
    for each in layouts.variables(kernel.listing):
        name = each.variable.name
        sizes = (call[0].arrays[name].nbytes for call in calls if name in call[0].arrays)
        size = max([each.variable.type.size, *sizes, 1])
        addresses.append(Storage(name, each.symbol, each.symbol in private, size))
    if any(each.is_private and each.symbol.startswith(_SCOPED) for each in addresses):
        raise Refusal("it is private to a C++ namespace or class, where a test cannot reach it")
    has_floats = any(node.type is Type.F32 for node in mentioned(program))
    described = {
        **interface._asdict(),
        "keywords": keywords,
        "precision": "float32" if has_floats else "float64",
    }
    rows = dict.fromkeys(_row(arguments, placed) for arguments, _, placed in calls)
    return Check(tuple(addresses), json.dumps(described), tuple(rows))


def _row(arguments: Arguments, placed: object) -> str:
    arrays = {name: _plain(data) for name, data in arguments.arrays.items()}
    row = {"scalars": arguments.scalars, "arrays": arrays, "null": sorted(arguments.null)}
    return json.dumps(row | ({"pure": placed} if placed else {}), separators=(",", ":"))


def _plain(data: np.ndarray) -> list[Any]:
    return [data.dtype.name, data.view(data.real.dtype).tolist()]
