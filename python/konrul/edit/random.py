"""Edits chosen by chance, for the paper's greedy baseline."""

from __future__ import annotations

from random import Random

from konrul.edit import rules
from konrul.edit.rules import Edit
from konrul.edit.trees import leaves, nodes
from konrul.einsum.syntax import Equation, Name, Number, Operation, Tensor, children
from konrul.measure.features import index_name


def random_edit(candidate: Equation, source: Equation, chance: Random) -> Edit | None:
    """Of the source it uses only the names, the constants and the number of indices."""
    operands = [leaf for _, leaf in leaves(source.value)]
    indices = {s for leaf in (source.target, *operands) for s in children(leaf)}
    names = [Name(index_name(number)) for number in range(len(indices))]
    path, leaf = chance.choice(leaves(candidate.value))
    place, _ = chance.choice(list(nodes(candidate.value)))
    operators = [
        p
        for p, node in nodes(candidate.value)
        if isinstance(node, Operation) and len(node.operands) == 2
    ]
    new, symbol = chance.choice(operands), chance.choice("+-*/")
    if isinstance(new, Tensor):
        new = Tensor(new.name, tuple(chance.choices(names, k=len(new.subscripts))))
    subscripts = list(children(leaf))
    at = chance.randrange(len(subscripts) + 1)
    subscripts[at : at + chance.randrange(2)] = chance.sample(
        names, chance.randrange(2) if names else 0
    )
    options = [
        rules.replace_operand(candidate, path, new),
        rules.add_operand(candidate, place, symbol, new, first=chance.random() < 0.5),
        rules.remove_operand(candidate, path),
        rules.replace_operator(candidate, chance.choice(operators), symbol) if operators else None,
        rules.flip_sign(candidate, path),
        None if isinstance(leaf, Number) else rules.set_indices(candidate, path, tuple(subscripts)),
    ]
    return chance.choice([option for option in options if option])
