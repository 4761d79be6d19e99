"""Candidates as trees that edits can take apart, with their indices and sums kept consistent."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from konrul.einsum.implicit import explicit_sums
from konrul.einsum.printer import print_term
from konrul.einsum.syntax import (
    Binder,
    Equation,
    Name,
    Number,
    Operation,
    Reduction,
    Tensor,
    Term,
    children,
    free_names,
    subterms,
    with_children,
)
from konrul.measure.features import index_name

Path = tuple[int, ...]
Leaf = Name | Number | Tensor


def nodes(term: Term, path: Path = ()) -> Iterator[tuple[Path, Term]]:
    """Parents first. A tensor's subscripts are part of it."""
    yield path, term
    for at, child in enumerate(() if isinstance(term, Tensor) else children(term)):
        yield from nodes(child, (*path, at))


def leaves(term: Term) -> list[tuple[Path, Leaf]]:
    return [(path, node) for path, node in nodes(term) if isinstance(node, Leaf)]


def at(term: Term, path: Path) -> Term:
    return at(children(term)[path[0]], path[1:]) if path else term


def replaced(term: Term, path: Path, new: Term) -> Term:
    if not path:
        return new
    parts = list(children(term))
    parts[path[0]] = replaced(parts[path[0]], path[1:], new)
    return with_children(term, parts)


def label(leaf: Leaf) -> str:
    """What the variable metric sees of it."""
    return f"{float(leaf.text):.6g}" if isinstance(leaf, Number) else leaf.name


def spelling(term: Term) -> str:
    """The same for terms that differ only in the order of commuting operands."""
    if isinstance(term, Leaf):
        return label(term) if isinstance(term, Number) else print_term(term)
    parts = list(map(spelling, children(term)))
    head = term.symbol if isinstance(term, Operation) else term.name.removesuffix("f")
    return f"{head}({','.join(sorted(parts) if head in '+*' else parts)})"


def canonical(equation: Equation, scalars: Collection[str]) -> Equation:
    """A plain assignment with explicit sums, and indices numbered as the pass numbers loops."""
    target, value = equation.target, explicit_sums(equation, scalars).value
    if equation.symbol != "=":
        value = Operation(equation.symbol[0], (target, value))
    tensors = sorted((leaf for _, leaf in leaves(value) if isinstance(leaf, Tensor)), key=label)
    indices = [
        name for tensor in (target, *tensors) for s in children(tensor) for name in free_names(s)
    ]
    names = {
        n: index_name(k)
        for k, n in enumerate(dict.fromkeys(n for n in indices if n not in scalars))
    }
    target, value = rename_target(target, names), rename(value, names)
    uses = Counter(
        t.name for t in subterms(value) if isinstance(t, Name) and t.name in names.values()
    )
    summed = Counter(
        {name: count for name, count in uses.items() if name not in free_names(target)}
    )
    return explicit_sums(Equation(target, _rescoped(value, summed)), scalars)


def rename_target(target: Name | Tensor, names: Mapping[str, str]) -> Name | Tensor:
    subscripts = tuple(rename(subscript, names) for subscript in children(target))
    return Tensor(target.name, subscripts) if subscripts else target


def rename(term: Term, names: Mapping[str, str]) -> Term:
    if isinstance(term, Name):
        return Name(names.get(term.name, term.name))
    if isinstance(term, Reduction):
        term = replace(term, binders=tuple(Binder(names.get(b.name, b.name)) for b in term.binders))
    return with_children(term, [rename(child, names) for child in children(term)])


def _rescoped(term: Term, summed: Counter[str]) -> Term:
    """Each reduction takes the indices whose every use it holds, and goes if there are none."""
    term = with_children(term, [_rescoped(child, summed) for child in children(term)])
    if not isinstance(term, Reduction):
        return term
    uses = Counter(t.name for t in subterms(term.body) if isinstance(t, Name))
    own = [name for name in sorted(free_names(term.body)) if uses[name] == summed.get(name)]
    return replace(term, binders=tuple(map(Binder, own))) if own else term.body
