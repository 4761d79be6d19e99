"""Small arguments that take a function down each of its paths."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from math import prod
from random import Random

import numpy as np

from konrul.crosscheck.calling import Arguments
from konrul.einsum.expr import Scalar, Storage
from konrul.einsum.program import Program
from konrul.frontend.source import Kernel
from konrul.summary.summary import summarise
from konrul.verify.trials import Recipe, Trial, Trials

_POSITIVE = tuple(n / 8 for n in range(1, 25))  # under a root or a logarithm, too
_RECIPES = (
    Recipe((2, 3, 4)),
    Recipe((3, 4, 5), range(1, 100), _POSITIVE),
    Recipe((1, 2, 3), range(1, 10), _POSITIVE),
    Recipe((2, 5, 9), [sign * 3**power for power in range(9) for sign in (1, -1)]),
    Recipe((1, 2)),
    Recipe((0, 1, 2)),
)
_ENOUGH = 12  # calls, once each path has had two
_MAX_ELEMENTS = 5000


def samples(kernel: Kernel, program: Program) -> Iterator[tuple[Arguments, bool]]:
    """Each comes with whether the C changed or returned anything."""
    trials, chance = Trials(kernel, summarise(kernel.listing), program), Random(0)
    for case in trials.cases:
        wanted = max(2, _ENOUGH // len(trials.cases))
        for trial in islice(trials.draw(case, _RECIPES * 2, chance), wanted):
            if arguments := arguments_of(trial):
                yield arguments, _has_effect(trial)


def arguments_of(trial: Trial) -> Arguments | None:
    """A trial's input as arrays, unless it reaches before the start of one, or very far."""
    machine, arrays = trial.input.machine(), {}
    for array in trial.input.pools:
        used = trial.used[array.name]
        axes = range(2 if array.storage is Storage.ROWS else 1)
        # A few elements more show a write past the end. An even number makes complex numbers.
        shape = [2 * (max((at[axis] for at in used), default=0) // 2 + 2) for axis in axes]
        if any(at < 0 for element in used for at in element) or prod(shape) > _MAX_ELEMENTS:
            return None
        values = [machine.data[array.name].first(element) for element in np.ndindex(*shape)]
        data = np.array(values, array.type.dtype).reshape(shape)
        is_complex = array.storage is Storage.COMPLEX
        arrays[array.name] = data.view(f"complex{2 * array.type.bits}") if is_complex else data
    scalars = {s.name: value for s, value in trial.input.scalars.items() if isinstance(s, Scalar)}
    present = {name: data for name, data in arrays.items() if name not in trial.input.null}
    return Arguments(scalars, present, trial.input.null)


def _has_effect(trial: Trial) -> bool:
    before = trial.input.machine().data
    return trial.result is not None or any(
        value != before[name].first(element)
        for name, cells in trial.memory.items()
        for element, value in cells.items()
    )
