"""Where the shaped arrays of a pure function lie in the flat memory that C is given."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from konrul.crosscheck.calling import Arguments
from konrul.einsum.evaluate import Interpreter
from konrul.einsum.expr import Array, Expr, NotNull, Scalar, Storage, walk
from konrul.einsum.program import Program
from konrul.export.plan.shapes import shaped
from konrul.export.plan.traverse import OWN, mentioned
from konrul.export.python.dialects import Jax
from konrul.export.python.pure import pure


class View(NamedTuple):
    path: str
    shape: list[int]
    strides: list[int]  # in elements


class Placed(NamedTuple):
    inputs: list[View | int | float | None]
    outputs: list[View | None]


class Views:
    def __init__(self, program: Program) -> None:
        self.layout = layout = shaped(program)
        self.arrays = [array for array in layout.shapes if array.storage not in OWN]
        sizes = (p for a in self.arrays for p in (*layout.shapes[a], *layout.strides[a]) if p)
        nodes = [*mentioned(layout.program), *walk(*sizes)]
        self.scalars = list(dict.fromkeys(node for node in nodes if isinstance(node, Scalar)))
        form = pure(program, Jax())
        self.inputs, self.outputs = form.inputs, form.outputs

    def place(self, arguments: Arguments) -> Placed | None:
        """None if these arguments stand for no real shapes: one is empty, or overlaps itself."""
        flat = {name: data.view(data.real.dtype) for name, data in arguments.arrays.items()}
        # A size that is read from an array, as `shape[0]` is, has the name `shape0`.
        known = {f"{n}{at}": v for n, data in flat.items() for at, v in enumerate(data.tolist())}
        known |= arguments.scalars
        values: dict[Expr, int | float] = {node: known[node.name] for node in self.scalars}
        machine = Interpreter(values, {}, arguments.null)
        views: dict[Array, View] = {}
        for array in (array for array in self.arrays if array.name in flat):
            if not (view := self._view(array, flat[array.name], machine)):
                return None
            views[array] = view

        def given(node: Array | Scalar | NotNull) -> View | int | float | None:
            if node.name in arguments.null:
                return None
            return views[node] if isinstance(node, Array) else values.get(node, True)

        return Placed(list(map(given, self.inputs)), list(map(views.get, self.outputs)))

    def _view(self, array: Array, data: np.ndarray, machine: Interpreter) -> View | None:
        if array.storage is Storage.ROWS:
            strides, most = [data.shape[1], 1], list(data.shape)
        else:
            strides = [int(machine.evaluate(stride)) for stride in self.layout.strides[array]]
            most = [data.size // max(stride, 1) for stride in strides]
        sizes = zip(self.layout.shapes[array], most, strict=True)
        shape = [int(machine.evaluate(size)) if size else longest for size, longest in sizes]
        if min([*shape, *strides], default=1) < 1:
            return None
        places = np.tensordot(strides, np.indices(shape), 1)
        fits = places.max() < data.size and np.unique(places).size == places.size
        return View(array.name, shape, strides) if fits else None
