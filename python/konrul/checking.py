"""Answering whether an einsum that the user wrote is a function."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from konrul.einsum.bind import bind
from konrul.einsum.syntax import Line
from konrul.einsum.text import show_precondition
from konrul.errors import Refusal
from konrul.frontend.source import Kernel
from konrul.results import Answer, Verdict
from konrul.subject import Subject
from konrul.verify.moves import FINITE, factors_inward
from konrul.verify.trials import Counterexample

_SHOWN_ELEMENTS = 24


def check_einsum(kernel: Kernel, lines: Sequence[Line]) -> Verdict:
    try:
        subject = Subject(kernel)
    except Refusal as refusal:
        return Verdict(Answer.NOT_SHOWN, (str(refusal.at(kernel.position)),))
    program, reasons = bind(lines, subject.scope), []
    for rewrite, further in ((None, ()), (factors_inward, (FINITE,))):
        try:
            proved = subject.verifier.check(program, rewrite)
        except Refusal as refusal:
            reasons.append(str(refusal.at(kernel.position)))
        else:
            return Verdict(
                Answer.EQUIVALENT, (*map(show_precondition, proved.preconditions), *further)
            )
    if example := subject.verifier.refute(program):
        return Verdict(Answer.DIFFERENT, tuple(_lines(example)))
    return Verdict(Answer.NOT_SHOWN, (reasons[0],))


def _lines(example: Counterexample) -> Iterator[str]:
    yield from (f"{name} = {value}" for name, value in sorted(example.scalars.items()))
    for name, cells in example.arrays.items():
        shown = [
            f"{''.join(f'[{at}]' for at in element)} = {value}" for element, value in cells.items()
        ]
        if len(shown) > _SHOWN_ELEMENTS:
            shown[_SHOWN_ELEMENTS:] = [f"and {len(shown) - _SHOWN_ELEMENTS} more"]
        if shown:
            yield f"{name} = {{{', '.join(shown)}}}"
    yield f"{example.where} is {example.function} in C, and {example.einsum} in the einsum"
