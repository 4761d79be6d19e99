"""A summary, as a program: the statements that the search then works on one at a time."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from konrul.einsum import build
from konrul.einsum.bind import shape_for
from konrul.einsum.expr import (
    ZERO,
    Apply,
    Array,
    Expr,
    Index,
    Load,
    Op,
    Poly,
    Range,
    Scalar,
    Storage,
    walk,
)
from konrul.einsum.naming import letters, tidy, tidy_write
from konrul.einsum.program import (
    Accumulate,
    Assign,
    If,
    Loop,
    Program,
    Return,
    Statement,
    Temporary,
    Write,
    statements,
)
from konrul.einsum.rewrite import substitute, substitute_poly
from konrul.errors import Refusal
from konrul.split.ordering import in_order
from konrul.split.sharing import Sharing
from konrul.summary import smt
from konrul.summary.facts import Facts
from konrul.summary.normal import normal
from konrul.summary.simplify import simplify, substitute_write
from konrul.summary.stages import Repeat, Step
from konrul.summary.summary import Case, Summary, Tree, cases

Body = tuple[Statement, ...]


def outline(summary: Summary, covers: Callable[[Tree, Program], bool]) -> Program:
    """`covers` tells whether a program does for other cases too, which then need no branch."""
    leaves = cases(summary.tree)
    nodes = list(
        walk(*(e for case in leaves for e in (*case.effect.expressions(), *case.facts.conditions)))
    )
    taken = {*summary.signature.parameters}
    taken |= {
        node.array.name if isinstance(node, Load) else node.name
        for node in nodes
        if isinstance(node, Load | Scalar)
    }
    temporaries = {t.array: t for case in leaves for t in case.temporaries}
    tables = tuple(dict.fromkeys(table for case in leaves for table in case.tables))

    def program(body: Body) -> Program:
        written = {s.target.array for s in statements(body) if isinstance(s, Assign | Accumulate)}
        inherited = {t.array for case in leaves for t in case.temporaries}
        used = tuple(t for array, t in temporaries.items() if array in written | inherited)
        return Program(summary.signature, body, used, tables)

    def body_of(tree: Tree) -> Body:
        if isinstance(tree, Case):
            return _Splitter(tree, taken, temporaries).steps(tree.effect.steps, tree.facts, {})
        then, otherwise = body_of(tree.then), body_of(tree.otherwise)
        hopeful = not (then and otherwise and _is_flag(tree.condition))
        if then == otherwise or (hopeful and covers(tree.otherwise, program(then))):
            return then
        if hopeful and covers(tree.then, program(otherwise)):
            return otherwise
        return _branch(tree.condition, then, otherwise)

    return program(body_of(summary.tree))


def _is_flag(condition: Expr) -> bool:
    """Whether it tests for one value, which is done to choose another computation."""
    match condition:
        case Apply(Op.EQ | Op.NE, (_, Poly() as value)):
            return (
                all(isinstance(atom, Scalar) for atom in value.children)
                and abs(value.constant) != 1
            )
    return not smt.is_interpreted(condition)


def _branch(condition: Expr, then: Body, otherwise: Body) -> Body:
    """With the statements that both sides begin with left outside."""
    shared = 0
    if not any(isinstance(node, Array) for node in condition.free):
        pairs = zip(then, otherwise, strict=False)
        shared = len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))
    prefix, then, otherwise = then[:shared], then[shared:], otherwise[shared:]
    return (
        *prefix,
        If(condition, then, otherwise) if then else If(build.negate(condition), otherwise),
    )


class _Splitter:
    def __init__(self, case: Case, taken: set[str], temporaries: dict[Array, Temporary]) -> None:
        self.case = case
        self.taken = taken
        self.temporaries = temporaries
        self.names: dict[Expr, str] | None = None

    def steps(self, steps: Sequence[Step], facts: Facts, indices: dict[Expr, Expr]) -> Body:
        body: list[Statement] = []
        for step in steps:
            if isinstance(step, Repeat):
                index = Index(next(letters(self._in_use(facts), "tsuv")))
                loop = Range(index, ZERO, substitute_poly(step.range.stop, indices))
                inner = {**indices, step.range.index: Poly.of(index)}
                body.append(Loop(loop, self.steps(step.steps, facts.inside([loop]), inner)))
                continue
            writes = [substitute_write(write, indices, facts) for write in step.writes]
            if step is self.case.effect.steps[-1] and (result := self.case.effect.result):
                writes.append(
                    Assign(Load(Array("return", result.type, Storage.TEMPORARY), ()), result)
                )
            match body[-1:], self._stage(writes, facts):
                case [If(test, then, ())], [If(other, otherwise, ())] if other is build.negate(
                    test
                ) and not any(isinstance(v, Array) for v in test.free):
                    body[-1] = If(test, then, otherwise)
                case _, stage:
                    body += stage
        return tuple(body)

    def _in_use(self, facts: Facts) -> set[str]:
        return self.taken | {r.index.name for r in facts.ranges}

    def _stage(self, writes: Sequence[Write], facts: Facts) -> Body:
        made: list[Array] = []

        def new_array(value: Expr) -> Array:
            stem = self._name_of(value)
            names = itertools.chain(
                [stem] if stem else [], (f"{stem or 't'}{n}" for n in itertools.count(1))
            )
            name = next(name for name in names if name not in self._in_use(facts))
            self.taken.add(name)
            made.append(Array(name, value.type, Storage.TEMPORARY))
            return made[-1]

        for reuse_outputs in (True, False):
            shared = Sharing(new_array, facts).share(writes, reuse_outputs)
            if (ordered := in_order(shared, new_array)) is not None:
                break
            self.taken -= {array.name for array in made}
        else:
            raise Refusal("its outputs overwrite one another's inputs in a way that has no order")
        for write in ordered:
            if (array := write.target.array) in made:
                self.temporaries[array] = Temporary(array, shape_for(write.ranges, facts.ranges))
        return self._guarded([tidy_write(write, self._in_use(facts)) for write in ordered], facts)

    def _guarded(self, writes: Sequence[Write], facts: Facts) -> Body:
        """Conditions that are the same at every point become branches."""
        written = {write.target.array for write in writes}

        def steady(write: Write) -> list[Expr]:
            parts = build.parts(Op.AND, write.guard)
            return [c for c in parts if c.indices <= facts.indices and c.free.isdisjoint(written)]

        def without(write: Write, condition: Expr) -> Write:
            kept = (c for c in build.parts(Op.AND, write.guard) if c is not condition)
            return replace(write, guard=build.all_of(kept))

        body: list[Statement] = []
        rest = list(writes)
        while rest:
            if not (conditions := steady(rest[0])):
                write = rest.pop(0)
                body.append(Return(write.value) if write.target.array.name == "return" else write)
                continue
            sides = []
            for side in (conditions[0], build.negate(conditions[0])):
                run = []
                while rest and side in steady(rest[0]):
                    run.append(rest.pop(0))
                sides.append(self._guarded([without(write, side) for write in run], facts))
            body.append(If(tidy(conditions[0], self._in_use(facts)), *sides))
        return tuple(body)

    def _name_of(self, value: Expr) -> str | None:
        """The source's variable that held it."""
        if self.names is None:
            named = reversed(list(self.case.names.items()))
            self.names = {
                _look(simplify(term, self.case.facts)): name
                for term, name in named
                if term.children
            }
        return self.names.get(_look(value))


def _look(value: Expr) -> Expr:
    return normal(substitute(value, dict.fromkeys(value.indices, Poly.of(Index("_")))))
