"""The paper's Algorithm 2, with each rule's parameters read off the measured difference."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from rapidfuzz.distance import Levenshtein

from konrul.edit import rules
from konrul.edit.rules import Edit
from konrul.edit.trees import Leaf, Path, at, label, leaves, nodes, spelling
from konrul.einsum.syntax import Equation, Operation, Tensor, Term, children, with_children
from konrul.measure.metrics import Similarity

Operand = tuple[Path, Leaf]


def edit(candidate: Equation, source: Equation, similarity: Similarity) -> Edit | None:
    """Repair variables, then indices, then operators. `source` is what the pass read in the IR."""
    repairs = [
        (similarity.variables, _variables),
        (similarity.indices, _indices),
        (similarity.operators, _operators),
    ]
    # A metric of 1 can hide a difference, such as a wrong name, so those are tried last.
    repairs.sort(key=lambda repair: repair[0] == 1 and repair[1] is not _variables)
    return next((e for _, repair in repairs for e in repair(candidate, source) if e), None)


def _by_name(term: Term) -> list[Operand]:
    return sorted(leaves(term), key=lambda operand: (label(operand[1]), spelling(operand[1])))


def _variables(candidate: Equation, source: Equation) -> Iterator[Edit | None]:
    have, want = _by_name(candidate.value), _by_name(source.value)
    steps = Levenshtein.editops(*([label(leaf) for _, leaf in side] for side in (have, want)))
    if not steps:
        return
    extra, missing = _surplus(have, want), _surplus(want, have)
    if extra and missing:
        yield rules.replace_operand(candidate, extra[0][0], missing[0][1])
    elif extra:
        yield rules.remove_operand(candidate, extra[0][0])
    else:
        yield _added(candidate, source, [path for path, _ in missing])


def _surplus(these: list[Operand], those: list[Operand]) -> list[Operand]:
    """The operands that have no partner of their name, in the order of the text."""
    spare = Counter(label(leaf) for _, leaf in these) - Counter(label(leaf) for _, leaf in those)
    partnered = Counter(spelling(leaf) for _, leaf in those)
    unmatched = []
    for path, leaf in sorted(these, key=lambda operand: operand[0]):
        partnered[spelling(leaf)] -= 1
        if partnered[spelling(leaf)] < 0 and spare[label(leaf)] > 0:
            spare[label(leaf)] -= 1
            unmatched.append((path, leaf))
    return unmatched


def _added(candidate: Equation, source: Equation, missing: list[Path]) -> Edit:
    """Join a missing operand to what it is combined with in the source."""
    new = at(source.value, missing[0])
    assert isinstance(new, Leaf)
    for depth in reversed(range(len(missing[0]))):
        parent, side = at(source.value, missing[0][:depth]), missing[0][depth]
        if isinstance(parent, Operation) and len(parent.operands) == 2:
            sibling = (*missing[0][:depth], 1 - side)
            if present := _without(parent.operands[1 - side], sibling, missing):
                places = (
                    path
                    for path, node in nodes(candidate.value)
                    if _operands(node) == _operands(present)
                )
                return rules.add_operand(
                    candidate, next(places, ()), parent.symbol, new, first=not side
                )
    return rules.add_operand(candidate, (), "*", new, first=False)


def _without(term: Term, path: Path, missing: list[Path]) -> Term | None:
    if isinstance(term, Leaf):
        return None if path in missing else term
    kept = [
        k for n, child in enumerate(children(term)) if (k := _without(child, (*path, n), missing))
    ]
    return with_children(term, kept) if len(kept) == len(children(term)) else next(iter(kept), None)


def _operands(term: Term) -> list[str]:
    return sorted(spelling(leaf) for _, leaf in leaves(term))


def _indices(candidate: Equation, source: Equation) -> Iterator[Edit | None]:
    if children(candidate.target) != children(source.target):
        yield rules.set_indices(candidate, None, children(source.target))
    have, want = _by_name(candidate.value), _by_name(source.value)
    for step in Levenshtein.editops(
        *([spelling(leaf) for _, leaf in side] for side in (have, want))
    ):
        if step.tag != "insert":
            path, leaf = have[step.src_pos]
            lacking = Counter(w for _, w in want if label(w) == label(leaf)) - Counter(
                h for _, h in have
            )
            for wanted in lacking:
                if isinstance(leaf, Tensor) or isinstance(wanted, Tensor):
                    yield rules.set_indices(candidate, path, children(wanted))


def _operators(candidate: Equation, source: Equation) -> Iterator[Edit | None]:
    """Go down to the smallest subterm that differs, while both sides split their operands alike."""
    path: Path = ()
    mine, theirs = candidate.value, source.value
    while spelling(mine) != spelling(theirs):
        own, wanted = list(children(mine)), list(children(theirs))
        if _is_negation(theirs) != _is_negation(mine):
            inner = (wanted if _is_negation(theirs) else own)[0]
            if spelling(inner) == spelling(mine if _is_negation(theirs) else theirs):
                yield rules.flip_sign(candidate, path)
        if (
            isinstance(theirs, Operation)
            and theirs.symbol in "+*"
            and own
            and _operands(own[0]) != _operands(wanted[0])
        ):
            wanted.reverse()
        alike = type(mine) is type(theirs) and not isinstance(mine, Leaf)
        alike = alike and list(map(_operands, own)) == list(map(_operands, wanted))
        if (
            alike
            and isinstance(mine, Operation)
            and isinstance(theirs, Operation)
            and mine.symbol != theirs.symbol
        ):
            yield rules.replace_operator(candidate, path, theirs.symbol)
        differing = [
            n
            for n, (a, b) in enumerate(zip(own, wanted, strict=False))
            if spelling(a) != spelling(b)
        ]
        if not alike or not differing:
            yield rules.regroup(candidate, path, theirs)
            return
        path, mine, theirs = (*path, differing[0]), own[differing[0]], wanted[differing[0]]


def _is_negation(term: Term) -> bool:
    return isinstance(term, Operation) and len(term.operands) == 1
