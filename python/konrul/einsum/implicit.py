"""Einstein's convention: an index that the left side lacks is summed over."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from konrul.einsum.syntax import (
    Binder,
    Equation,
    Operation,
    Reduction,
    Tensor,
    Term,
    children,
    free_names,
    subterms,
    with_children,
)


def explicit_sums(equation: Equation, scalars: Collection[str]) -> Equation:
    """A sum covers the smallest subterm with every use of its index, or that term's product."""
    bound = {*scalars, *free_names(equation.target), *(binder.name for binder in equation.binders)}
    tensors = (term for term in subterms(equation.value) if isinstance(term, Tensor))
    subscripts = {name for tensor in tensors for name in free_names(tensor)}
    summed = [name for name in free_names(equation.value) if name in subscripts - bound]
    return replace(equation, value=_place(equation.value, summed))


def _place(term: Term, indices: Sequence[str]) -> Term:
    if not indices:
        return term
    here = [index for index in indices if not _goes_lower(term, index)]
    lower = [index for index in indices if index not in here]
    term = with_children(
        term,
        [_place(child, [i for i in lower if i in free_names(child)]) for child in children(term)],
    )
    return Reduction("sum", tuple(map(Binder, here)), term) if here else term


def _goes_lower(term: Term, index: str) -> bool:
    if isinstance(term, Tensor):
        return False
    users = [part for part in _factors(term) or children(term) if index in free_names(part)]
    if len(users) != 1:
        return False
    # It stays with the product, unless it is wholly inside one factor's brackets.
    return not _factors(term) or _goes_lower(users[0], index)


def _factors(term: Term) -> list[Term]:
    if isinstance(term, Operation) and term.symbol == "*":
        return [factor for side in term.operands for factor in _factors(side) or [side]]
    return []
