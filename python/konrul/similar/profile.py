"""All that comparisons need to know of one function."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from konrul.einsum.program import Program
from konrul.embed.space import Floats
from konrul.errors import Refusal
from konrul.frontend.source import Kernel
from konrul.similar.behaviour import marks
from konrul.similar.ports import Port, ports_of
from konrul.similar.results import Function, Skipped
from konrul.similar.returns import storing_program, storing_tree
from konrul.subject import Subject
from konrul.summary.summary import Tree


@dataclass(frozen=True, eq=False)
class Profile:
    """`program` has been proved to be the function, and `tree` is the function's summary."""

    function: Function
    tree: Tree
    program: Program
    ports: tuple[Port, ...]
    marks: Floats

    @cached_property
    def embedding(self) -> Floats:
        """It does not depend on the names or the order of the ports."""
        return np.asarray(self.marks.mean(axis=0))


def profile(kernel: Kernel) -> Profile | Skipped:
    """The verifier runs the user's code, so call this only in containment."""
    position = kernel.position
    try:
        subject = Subject(kernel)
        program = storing_program(subject.verifier.check(subject.outline))
        if not (ports := ports_of(program)):
            raise Refusal("it has no effect and no result")
    except Refusal as refusal:
        return Skipped(position.file, kernel.name, str(refusal.at(position)))
    function = Function(position.file, position.line, kernel.name)
    tree = storing_tree(subject.verifier.summary.tree)
    return Profile(function, tree, program, ports, marks(program, ports))
