"""Exact match, up to renaming and commutation."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from konrul.edit.trees import canonical, spelling
from konrul.einsum.naming import letters
from konrul.guess.model import Model
from konrul.guess.notation import Legend, Role, UnspeakableError, read
from konrul.guess.training.pairs import Example

# Each placeholder stands for itself, but a constant has to be a number.
_LEGEND = Legend(
    {
        (role, str(at + 1) if role is Role.CONSTANT else word): word
        for role in Role
        for at, word in enumerate(role.value)
    }
)


@dataclass(frozen=True)
class Matches:
    first: int
    in_beam: int


def matches(model: Model, examples: Iterable[Example]) -> Matches:
    first = in_beam = 0
    for example in examples:
        label = meaning(example.label)
        beam = [meaning(text) for text in model.translate(example.source)] if label else []
        first += label in beam[:1]
        in_beam += label in beam
    return Matches(first, in_beam)


def meaning(text: str) -> str | None:
    """The same for texts that differ only in index names and the order of commuting operands."""
    try:
        equation = canonical(read(text, _LEGEND, letters(set())), Role.VARIABLE.value)
    except UnspeakableError:
        return None
    return f"{spelling(equation.target)} = {spelling(equation.value)}"
