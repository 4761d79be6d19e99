"""Breaking statements into ones that plain loops and BLAS run well.

Afterwards no reduction is repeated by a loop that it does not depend on, every matrix product is
a `Gemm`, and a write reads its own array only at the element that it sets.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from math import prod

from konrul.einsum import build
from konrul.einsum.expr import (
    ONE,
    TRUE,
    ZERO,
    Apply,
    Array,
    Expr,
    Index,
    Load,
    Op,
    Poly,
    Range,
    Reduce,
    Storage,
    walk,
)
from konrul.einsum.program import Accumulate, Assign, If, Loop, Return, Statement, statements
from konrul.einsum.rewrite import rebuild, substitute
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.export.c.gemm import Exact, Gemm, Matrices, is_large, matrices, through_floats
from konrul.export.c.order import always, is_transposed, side_by_side
from konrul.export.c.steps import Branch, Repeat, Step
from konrul.export.names import Names
from konrul.export.plan.blocks import reads_elsewhere
from konrul.export.plan.bounds import extreme
from konrul.export.plan.context import (
    Steps,
    bound,
    ever,
    inner_steps,
    is_total,
    occurrences,
    ranges_in,
)
from konrul.export.plan.contract import Shortcut
from konrul.export.plan.domains import boxed, is_box, normalise_expr
from konrul.export.plan.keys import key
from konrul.export.plan.products import Product, as_product, in_place, used
from konrul.export.plan.traverse import written
from konrul.export.plan.views import indices_of

TALL = 512  # rows
PARTS = 64  # a total is summed in this many parts, however many threads there are


class Lowering:
    def __init__(self, names: Names, positive: Collection[Poly], blas: bool) -> None:
        self.names, self.blas = names, blas
        self.positive = positive  # extents that the guards have shown to be above zero
        self.sizes: dict[Array, Expr] = {}  # of the new temporaries
        self.calls_blas = False  # then threads of our own would only be in the way
        self.outer: Steps = ()
        self.out: list[Step] = []
        self.known: dict[tuple[object, ...], tuple[Expr, list[Index], frozenset[object]]] = {}

    def lower(self, body: Sequence[Statement]) -> list[Step]:
        self.calls_blas = any(
            isinstance(s, Assign) and self.has_product(s) for s in statements(body)
        )
        return self.block(body)

    def block(self, body: Sequence[Statement], *steps: Range | Expr) -> list[Step]:
        saved = self.out, self.outer, dict(self.known)
        self.out, self.outer = [], (*self.outer, *steps)
        for statement in body:
            self.statement(statement)
        result = self.out
        self.out, self.outer, self.known = saved
        return result

    def statement(self, statement: Statement) -> None:
        match statement:
            case If(condition, then, otherwise):
                test = self.visit(condition, ())
                sides = self.block(then, condition), self.block(otherwise, build.negate(condition))
                self.out.append(Branch(test, *sides))
            case Loop(r, body):
                self.forget(written(body))
                self.out.append(Repeat(r, self.block(body, r), written(body)))
            case Return(value):
                self.out.append(Return(self.visit(value, ())))
            case Assign():
                self.assign(statement)
            case Accumulate():
                pass  # the guards send every call that gets here to the original loops
        self.forget(written([statement]))

    def forget(self, arrays: Collection[Array]) -> None:
        self.known = {k: hit for k, hit in self.known.items() if hit[2].isdisjoint(arrays)}

    def assign(self, write: Assign) -> None:
        if self.unswitch(write):
            return
        if not is_box(write.ranges) and self.has_product(write) and (box := boxed(write.ranges)):
            boxed_write = box.write(write)
            assert isinstance(boxed_write, Assign)
            write = boxed_write
        steps: Steps = (*write.ranges, *build.parts(Op.AND, write.guard))
        if self.gemm_in_place(write):
            return
        guard, value = self.visit(write.guard, write.ranges), write.value
        if guard is not write.guard:
            steps = (*write.ranges, guard)
        write = replace(write, value=self.visit(value, steps), guard=guard)
        if reads_elsewhere(write, [write.target.array]) and write.ranges:
            if write.target.array in frozenset().union(
                guard.free,
                *(r.free for r in write.ranges),
                *(s.free for s in write.target.subscripts),
            ):
                raise Refusal("a statement's own output decides where it writes")
            staged = self.temporary(write.value.type, write.ranges, "staged")
            self.out.append(replace(write, target=staged))
            self.out.append(replace(write, value=staged))
        elif not self.split_columns(write):
            self.out.append(write)

    def unswitch(self, write: Assign) -> bool:
        """A choice between reductions that is the same at every point becomes a branch."""
        indices = indices_of(write.ranges)
        if not all(r.extent in self.positive for r in write.ranges) or write.guard is not TRUE:
            return False
        for node in always(write.value):
            choice = node.lowered() if isinstance(node, Shortcut) else node
            if self.blas and (product := self.product(node, write.ranges)):
                choice = through_floats(node, product, write.ranges)
            match choice:
                case Apply(Op.SELECT, (test, *sides)) if test.indices.isdisjoint(indices):
                    if any(isinstance(n, Reduce) for side in sides for n, _ in occurrences(side)):
                        test = self.visit(normalise_expr(test, self.loops), ())
                        options = [replace(write, value=_swap(write.value, node, s)) for s in sides]
                        self.out.append(Branch(test, *(self.block([w]) for w in options)))
                        return True
        return False

    @property
    def loops(self) -> tuple[Index, ...]:
        return indices_of(ranges_in(self.outer))

    def product(self, node: Expr, ranges: Sequence[Range]) -> Product | None:
        product = as_product(node, ranges) if self.blas and is_box(used(ranges, node)) else None
        return product if product and product.is_matrix and is_large(product) else None

    def has_product(self, write: Assign) -> bool:
        if not (box := boxed(write.ranges)):
            return False
        nodes = always(write.value)
        nodes += [
            inner for node in nodes if isinstance(node, Shortcut) for inner in always(node.fast)
        ]
        found = ((node, self.product(node, box.ranges)) for node in nodes)
        return any(
            p and (n.type.is_float or through_floats(n, p, box.ranges) is not n) for n, p in found
        )

    def visit(self, node: Expr, steps: Steps) -> Expr:
        """The expression with the reductions that should be statements of their own replaced."""
        if isinstance(node, Shortcut | Exact):
            return self.visit(node.literal, steps)
        if not any(isinstance(n, Reduce | Shortcut) for n, _ in occurrences(node)):
            return node
        if isinstance(node, Reduce):
            ranges = ranges_in(steps)
            kept = _closure(node, ranges)
            product = self.product(node, ranges) if node.type.is_float else None
            if (product or not kept or len(kept) < len(ranges)) and _can_move(kept, steps):
                return self.extract(node, kept, steps, product)
        return self.descend(node, steps)

    def descend(self, node: Expr, steps: Steps) -> Expr:
        if isinstance(node, Reduce):
            _refuse_scan(node, ranges_in(steps))
            return Reduce(node.op, node.ranges, self.visit(node.body, (*steps, *node.ranges)))
        children = list(node.children)
        for at, child in enumerate(children):
            # Later children see the condition as it has just been rewritten.
            so_far = Apply(node.op, tuple(children), node.type) if isinstance(node, Apply) else node
            children[at] = self.visit(child, steps + inner_steps(so_far)[at])
        return rebuild(node, children)

    def extract(
        self, node: Reduce, kept: Sequence[Range], steps: Steps, product: Product | None
    ) -> Expr:
        guard = self.reached(steps, kept)
        keys = [key(node, kept, condition) for condition in (TRUE, guard)]
        for hit, indices, _ in (self.known[k] for k in keys if k in self.known):
            return substitute(
                hit, {old: Poly.of(r.index) for old, r in zip(indices, kept, strict=True)}
            )
        if product:
            result: Expr = self.gemm(product, steps)
        elif kept:
            result = target = self.temporary(node.type, kept, node.op.name.lower())
            conditions = build.parts(Op.AND, guard)
            self.out.append(
                Assign(target, self.descend(node, (*kept, *conditions)), tuple(kept), guard)
            )
        else:
            result = self.total(node, guard)
        reads = node.free.union(guard.free, *(r.free for r in kept))
        self.known[keys[1]] = result, list(indices_of(kept)), reads
        return result

    def reached(self, steps: Steps, kept: Collection[Range]) -> Expr:
        """At which points of `kept` something inside `steps` is evaluated."""
        rest = [step for step in steps if step not in kept]
        conditions = [step for step in rest if not isinstance(step, Range)]
        for r in reversed(ranges_in(tuple(rest))):
            needed = any(r.index in step.free for step in rest)
            if r.extent in self.positive and not needed:
                rest.remove(r)
        guard = ever(tuple(rest))
        return self.visit(guard, tuple(kept)) if conditions else guard

    def total(self, node: Reduce, guard: Expr) -> Load:
        """A reduction to one value."""
        body = self.descend(node, tuple(build.parts(Op.AND, guard)))
        assert isinstance(body, Reduce)
        if guard is TRUE:
            body = self.in_parts(body, (), PARTS)
        target = self.temporary(node.type, (), "total")
        self.out.append(Assign(target, body, (), guard))
        return target

    def in_parts(self, node: Reduce, outer: tuple[Range, ...], count: int) -> Reduce:
        """Cut the first range into parts that threads can share, and reduce what they give."""
        (first, *rest), part = node.ranges, Index(self.names.fresh("part"))
        if self.calls_blas or (first.extent.value or count) < count:
            return node
        length = build.floordiv(build.maximum(first.extent) + count - 1, count)
        skipped = Poly.of(part) * length
        inner = Reduce(node.op, tuple(rest), node.body) if rest else node.body
        inner = substitute(inner, {first.index: first.start + skipped + Poly.of(first.index)})
        piece = Range(first.index, ZERO, build.minimum(length, first.extent - skipped))
        parts = Range(part, ZERO, Poly.of(count))
        partial = self.temporary(node.type, (parts, *outer), "parts")
        self.out.append(Assign(partial, build.reduction(node.op, [piece], inner), (parts, *outer)))
        return Reduce(node.op, (parts,), partial)

    def split_columns(self, write: Assign) -> bool:
        """Threads read a tall matrix faster in whole rows than in strips of its columns."""
        totals = side_by_side(write) if len(write.ranges) == 1 and not self.calls_blas else []
        if (
            len(totals) != 1
            or not is_box(totals[0].ranges)
            or not is_total(totals[0].ranges[0].extent)
        ):
            return False
        outer, self.out = self.out, []
        total = self.in_parts(totals[0], write.ranges, PARTS // 4)
        tall, self.out = (
            [*self.out, replace(write, value=_swap(write.value, totals[0], total))],
            outer,
        )
        self.out.append(Branch(build.nonnegative(totals[0].ranges[0].extent - TALL), tall, [write]))
        return True

    def temporary(self, kind: Type, ranges: Sequence[Range], hint: str) -> Load:
        array, offset, lengths = Array(self.names.fresh(hint), kind, Storage.TEMPORARY), ZERO, []
        for at, r in enumerate(ranges):
            length = extreme(Op.MAX, r.extent, ranges[:at])
            if length is None:
                raise Refusal("a temporary array would have a size that depends on the data")
            offset = offset * length + Poly.of(r.index) - r.start
            lengths.append(build.maximum(Poly.of(bound(Op.MAX, length, self.outer))))
        self.sizes[array] = prod(lengths, start=ONE)
        return Load(array, (offset,))

    def gemm(
        self, product: Product, steps: Steps, into: Load | None = None, add: bool = False
    ) -> Load:
        conditional = any(not isinstance(step, Range) for step in steps)
        if not conditional:
            product = in_place(product)
        steps = (*steps, *product.inner)
        a = self.operand(product.left, product.batch, product.rows, product.inner, steps)
        b = self.operand(product.right, product.batch, product.inner, product.columns, steps)
        shape = product.batch, product.rows, product.columns
        target = into or self.temporary(product.left.type, sum(shape, ()), "product")
        c = matrices(target, *shape)
        assert c is not None
        self.out.append(Gemm(product, a, b, c, add))
        return target

    def operand(
        self,
        value: Expr,
        batch: tuple[Range, ...],
        down: tuple[Range, ...],
        across: tuple[Range, ...],
        steps: Steps,
    ) -> Matrices:
        """A view if there is one. Otherwise a packed copy, with zeros where C reads nothing."""
        kept = (*used(batch, value), *down, *across)
        if is_transposed(value, down, across):
            kept = (*used(batch, value), *across, *down)
        guard = self.reached(steps, kept)
        if guard is TRUE and (view := matrices(value, batch, down, across)):
            return view
        packed = self.temporary(value.type, kept, "packed")
        self.assign(Assign(packed, build.select(guard, value, build.const(0, value.type)), kept))
        view = matrices(packed, batch, down, across)
        assert view is not None
        return view

    def gemm_in_place(self, write: Assign) -> bool:
        """`C = A * B` and `C += A * B` need no temporary."""
        terms = [term for term in build.parts(Op.ADD, write.value) if term is not write.target]
        add = len(build.parts(Op.ADD, write.value)) == 2 and len(terms) == 1
        node = terms[0] if add else write.value
        product = self.product(node, write.ranges) if node.type.is_float else None
        if not product or write.guard is not TRUE or write.target.array in node.free:
            return False
        placed = in_place(product)
        if len(used(write.ranges, node)) < len(write.ranges) or not is_box(write.ranges):
            return False
        if not matrices(write.target, placed.batch, placed.rows, placed.columns):
            return False
        self.gemm(product, write.ranges, write.target, add)
        return True


def _swap(expr: Expr, old: Expr, new: Expr) -> Expr:
    if expr is old:
        return new
    if isinstance(expr, Reduce | Exact) or old not in walk(expr):
        return expr
    return rebuild(expr, [_swap(child, old, new) for child in expr.children])


def _closure(node: Expr, ranges: Sequence[Range]) -> list[Range]:
    """The ranges that an expression uses, and those that their bounds use."""
    kept: list[Range] = []
    for r in reversed(ranges):
        if r.index in node.free or any(r.index in inner.free for inner in kept):
            kept.insert(0, r)
    return kept


def _can_move(kept: Sequence[Range], steps: Steps) -> bool:
    """Whether these ranges can be run without the conditions around them."""
    conditions = [at for at, step in enumerate(steps) if not isinstance(step, Range)]
    guarded = [r for r in kept if conditions and steps.index(r) > conditions[0]]
    return all(is_total(r.start, r.stop) for r in guarded) and boxed(kept) is not None


def _refuse_scan(node: Reduce, outer: Sequence[Range]) -> None:
    moving = [r for r in outer if r.index in node.free and r.index not in node.body.free]
    if any(
        r.extent.linear(m.index) and m.index in r.extent.free for r in node.ranges for m in moving
    ):
        raise Refusal("a running total is already as fast as one thread can make it")
