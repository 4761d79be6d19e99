"""The first guess. It is never trusted: a poor one only costs the search some edits."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from konrul.einsum.naming import letters
from konrul.einsum.scope import Scope
from konrul.einsum.syntax import Equation
from konrul.frontend.source import Kernel
from konrul.guess.normalise import normalise
from konrul.guess.notation import UnspeakableError, read

if TYPE_CHECKING:
    from konrul.guess.model import Model


def prepare() -> None:
    """Load what guessing needs, so that worker processes start with it."""
    _model()


def guess(kernel: Kernel, scope: Scope) -> list[Equation]:
    """Einsums for the function, with its own names, the likeliest first. There may be none."""
    try:
        source = normalise(kernel.listing)
    except (UnspeakableError, RecursionError):
        return []
    guesses = []
    for text in _model().translate(source.text):
        with suppress(UnspeakableError):
            guesses.append(read(text, source.legend, letters({*scope.scalars, *scope.tensors})))
    return guesses


@cache
def _model() -> Model:
    from konrul.guess.model import Model  # ONNX Runtime takes time to import

    return Model()
