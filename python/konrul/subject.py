"""What is worked out from a function before any candidate is seen."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from konrul.einsum.expr import Array, Load, Scalar, Storage
from konrul.einsum.program import Assign, Program, ReadsAhead, Statement
from konrul.einsum.scope import Scope
from konrul.einsum.text import show
from konrul.errors import Refusal
from konrul.frontend.source import Kernel
from konrul.split.outline import outline
from konrul.summary.nests import summarise_nests
from konrul.summary.summary import Tree, cases, summarise
from konrul.verify.proof import prove
from konrul.verify.verifier import Verifier


class Subject:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        summary = summarise(kernel.listing)
        self.outline = outline(summary, _covers)
        own = dict.fromkeys(t for case in cases(summary.tree) for t in case.temporaries)
        parameters = kernel.listing.parameters
        scalars = [Scalar(p.name, p.type.number) for p in parameters if p.type.number]
        self.scope = Scope.of(self.outline, list(own), scalars)
        self.verifier = Verifier(kernel, summary, self.outline)


def nest_einsums(kernel: Kernel) -> tuple[str, ...]:
    """The proved einsum of each loop nest that lifts on its own."""
    lines: list[str] = []
    with suppress(Refusal):
        for summary in summarise_nests(kernel.listing):
            with suppress(Refusal):
                program = outline(summary, _covers)
                prove(summary.tree, program)
                touched = {a.element.array for case in cases(summary.tree) for a in case.accesses}
                lines += show(
                    replace(program, body=tuple(_plain(s, touched) for s in program.body))
                )
    return tuple(lines)


def _plain(statement: Statement, arrays: set[Array]) -> Statement:
    """A variable is written without a subscript."""
    if (
        isinstance(statement, Assign)
        and (array := statement.target.array) not in arrays
        and not statement.ranges
    ):
        return replace(statement, target=Load(Array(array.name, array.type, Storage.TEMPORARY), ()))
    return statement


def _covers(tree: Tree, program: Program) -> bool:
    known = {condition for case in cases(tree) for condition in case.facts.assumed.conditions}
    try:
        return sum(not isinstance(p, ReadsAhead) for p in prove(tree, program)) <= len(known)
    except Refusal:
        return False
