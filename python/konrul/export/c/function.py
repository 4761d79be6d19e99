"""The fast path of one function: guards that may decline the call, and then the work."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import reduce
from math import prod

from konrul.einsum import build
from konrul.einsum.expr import (
    FALSE,
    ONE,
    TRUE,
    Array,
    Expr,
    Load,
    NotNull,
    Op,
    Poly,
    Range,
    Reduce,
    Scalar,
    Storage,
    walk,
)
from konrul.einsum.program import Accumulate, Disjoint, Holds, Program, statements
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.export.c.blocks import Block
from konrul.export.c.expressions import Printer
from konrul.export.c.loops import Loops, work
from konrul.export.c.lower import Lowering
from konrul.export.c.syntax import KEYWORDS, TYPES, call, literal
from konrul.export.names import Names
from konrul.export.plan import flatten, plan
from konrul.export.plan.aliases import needs_copy
from konrul.export.plan.bounds import nonempty
from konrul.export.plan.context import Steps, bound, evaluated, ever, is_total, placed, ranges_in
from konrul.export.plan.domains import normalise_expr
from konrul.export.plan.traverse import OWN, mentioned, nodes, written
from konrul.export.plan.views import volume

Input = Scalar | NotNull | Array
ON_STACK = 1024  # elements, in a temporary of constant size


@dataclass(frozen=True)
class Options:
    keep_order: bool = False  # change nothing that could change a bit of any result
    blas: bool = True


def inputs(program: Program) -> list[Input]:
    """What the fast path takes, in the order of the function's own parameters."""
    found = dict.fromkeys(n.array if isinstance(n, Load) else n for n in mentioned(program))
    given = [
        n for n in found if isinstance(n, Input) and not (isinstance(n, Array) and n.storage in OWN)
    ]
    order = {name: at for at, name in enumerate(program.signature.parameters)}
    return sorted(
        given, key=lambda node: (order.get(node.name.partition(".")[0], len(order)), node.name)
    )


def fast_path(program: Program, name: str, watched: int, options: Options) -> list[str]:
    """A function that does the work and returns 1, or changes nothing and returns 0.

    It takes a place for the result, the `inputs`, and `watched` further spans of memory that the
    arguments were read from. Raises `Refusal` where the original loops are as good.
    """
    if options.keep_order and _reorders(program):
        raise Refusal("it adds or multiplies floats in a loop, and their order is to be kept")
    return _FastPath(program, options, watched).lines(name)


def _reorders(program: Program) -> bool:
    reductions = (node for node in nodes(program.body) if isinstance(node, Reduce))
    sums = (s for s in statements(program.body) if isinstance(s, Accumulate))
    return any(node.type.is_float for node in reductions) or any(
        s.value.type.is_float and any(r.index not in s.target.free for r in s.ranges) for s in sums
    )


class _FastPath:
    def __init__(self, program: Program, options: Options, watched: int) -> None:
        self.inputs, self.watched, self.options = inputs(program), watched, options
        self.program = program = flatten(plan(program, [Type.I32]))
        self.names = Names({*KEYWORDS, "result", "watched", "grain", "done"})
        own = [item.array for item in (*program.temporaries, *program.tables)]
        spellings: dict[object, str] = {
            node: self.names.fresh(f"has_{node.name}" if isinstance(node, NotNull) else node.name)
            for node in (*self.inputs, *own)
        }
        self.print = Printer(self.names, spellings, vector_math=not options.keep_order)
        self.block, self.outputs = Block(), written(program.body)
        self.changing: set[object] = set(self.outputs)
        self.uses = [use for item in placed(program.body) for use in evaluated(*item)]

    def lines(self, name: str) -> list[str]:
        block, printer = self.block, self.print
        self.require_size()
        positive = self.require_points()
        lowering = Lowering(self.names, positive, self.options.blas)
        steps = lowering.block(self.program.body)
        self.require_preconditions()
        self.require_no_overlap()
        sizes = {
            t.array: prod(map(build.maximum, t.shape), start=ONE) for t in self.program.temporaries
        }
        heap = self.allocate({**sizes, **lowering.sizes}, zeroed=sizes)
        printer.positive = positive
        first = len(block.lines)
        Loops(printer).block(steps, block)
        if any("konrul_threaded(" in line for line in block.lines):
            uses_blas = any("gemm(" in line for line in block.lines)
            grain = "KONRUL_GRAIN_BESIDE_BLAS" if uses_blas else "KONRUL_GRAIN"
            block.lines.insert(first, f"const double grain = {grain};")
        block.lines += [*(f"__builtin_free({array});" for array in heap), "return 1;"]
        return [
            f"static int {name}({', '.join(self.parameters())})",
            "{",
            *(f"    {line}" for line in block.lines),
            "}",
        ]

    def parameters(self) -> Iterator[str]:
        if returns := self.program.signature.returns:
            yield f"{TYPES[returns]} *result"
        for node in self.inputs:
            name, kind = self.print.spellings[node], TYPES[node.type]
            if isinstance(node, Array):
                element = kind if node in self.outputs else f"const {kind}"
                yield (
                    f"{element} *const *{name}"
                    if node.storage is Storage.ROWS
                    else f"{element} *{name}"
                )
            else:
                yield f"{TYPES[Type.INT] if node.type.is_integer else kind} {name}"
        if self.watched:
            yield "const konrul_span *watched"

    def value(self, expr: Expr, on_entry: bool = False) -> str:
        """Evaluate now what has to hold later too, unless it is about memory `on_entry`."""
        if not on_entry and not expr.free.isdisjoint(self.changing):
            raise Refusal("which memory it uses depends on values that it computes")
        expr = normalise_expr(expr)
        self.print.share(expr)
        return self.print(expr, self.block).source

    def decline(self, test: str) -> None:
        self.block.lines += [f"if ({test})", "    return 0;"]

    def require(self, condition: Expr, on_entry: bool = False) -> None:
        if condition is FALSE:
            raise Refusal("it adds into elements that it may meet more than once")
        if condition is not TRUE:
            self.decline(self.value(build.negate(condition), on_entry))

    def require_size(self) -> None:
        """Subscripts are computed as `long long`, and a small call is not worth the guards."""
        atoms = {a for node, _ in self.uses if isinstance(node, Poly) for a in node.children}
        atoms |= {a for n in mentioned(self.program) if isinstance(n, Poly) for a in n.children}
        for node in (n for n in self.inputs if n in atoms and n.type is Type.U64):
            self.decline(f"{self.print.spellings[node]} < 0")
        spaces = dict.fromkeys(ranges_in(steps) for _, steps in self.uses)
        largest = max(map(volume, spaces), default=0)
        sizes = dict.fromkeys(
            f"{work(space, self.print, self.block)} < KONRUL_MIN_WORK"
            for space in spaces
            if volume(space) == largest
        )
        self.decline(" && ".join(sizes) or "1")

    def require_points(self) -> set[Poly]:
        """Leave empty ranges and colliding sums to the original, so that the loops need no tests."""
        found: dict[Expr, Poly | None] = {}
        for statement, steps in placed(self.program.body):
            if isinstance(statement, Accumulate):
                if not any(isinstance(step, Expr) for step in steps):
                    self.require(FALSE)
                found[ever(steps)] = None
        for _, steps in self.uses:
            for at, r in enumerate(steps):
                if (
                    isinstance(r, Range)
                    and not r.extent.indices
                    and r.free.isdisjoint(self.changing)
                ):
                    empty = build.negate(build.all_of(nonempty([r])))
                    if empty is not TRUE:
                        found[empty if is_total(empty) else ever((*steps[:at], empty))] = r.extent
        simple = [test for test in found if is_total(test) and not _has_reduction(test)]
        for test in [build.any_of(simple), *(test for test in found if test not in simple)]:
            self.require(build.negate(test))
        return {extent for extent in found.values() if extent}

    def require_preconditions(self) -> None:
        self.print.wide = True
        self.block.values.clear()
        for holds in (p for p in self.program.preconditions if isinstance(p, Holds)):
            self.require(holds.condition, on_entry=True)
        self.block.values.clear()
        self.print.wide = False

    def require_no_overlap(self) -> None:
        loaded = {node.array for node, _ in self.uses if isinstance(node, Load)}
        outputs = [array for array in self.outputs if array.storage not in OWN]
        pairs = [
            pair
            for pair in self.program.preconditions
            if isinstance(pair, Disjoint) and {pair.output, pair.other} <= loaded
        ]
        tables = [
            a
            for a in self.inputs
            if a in loaded and isinstance(a, Array) and a.storage is Storage.ROWS
        ]
        needed = [array for pair in pairs for array in (pair.output, pair.other)]
        needed += [*outputs, *tables] if self.watched or tables else []
        spans = {array: self.span(array) for array in dict.fromkeys(needed)}
        for pair in pairs:
            test = f"konrul_overlap({spans[pair.output]}, {spans[pair.other]})"
            flat = Storage.ROWS not in (pair.output.storage, pair.other.storage)
            if pair.same_if is not FALSE and flat and not needs_copy(self.program.body, pair):
                same = f"(const void *){self.print.array(pair.output)} == {self.print.array(pair.other)}"
                test += f" && !({same}{'' if pair.same_if is TRUE else f' && ({self.value(pair.same_if, True)})'})"
            self.decline(test)
        for output in outputs:
            if self.watched:
                self.decline(f"konrul_overlap_any({spans[output]}, watched, {self.watched})")
            for table in tables:
                self.decline(f"konrul_overlap({spans[output]}, {spans[table]}_table)")

    def span(self, array: Array) -> str:
        """Declare the bytes between the first and the last element that is used."""
        uses = [(n, steps) for n, steps in self.uses if isinstance(n, Load) and n.array is array]
        name, rows = self.names.fresh(f"{array.name}_span"), array.storage is Storage.ROWS
        ends = []
        for axis in range(1 + rows):
            for op in (Op.MIN, Op.MAX):
                each = [
                    self.end(op, load.subscripts[axis], steps, rows and not axis)
                    for load, steps in uses
                ]
                ends.append(
                    self.value(
                        reduce(lambda a, b, op=op: build.apply(op, a, b), dict.fromkeys(each))
                    )
                )  # type: ignore[misc]
        spelling, size = self.print.array(array), str(array.type.size)
        if not rows:
            self.block.lines.append(
                f"const konrul_span {name} = {call('konrul_elements', spelling, *ends, size)};"
            )
            return name
        self.names.taken.add(f"{name}_table")
        table = call("konrul_elements", spelling, *ends[:2], "sizeof(void *)")
        self.block.lines += [f"const konrul_span {name}_table = {table};", f"konrul_span {name};"]
        self.decline(
            f"!{call('konrul_rows', f'&{name}', spelling, *ends, size, str(int(array in self.outputs)))}"
        )
        return name

    def end(self, op: Op, subscript: Poly, steps: Steps, exact: bool) -> Expr:
        if not exact and is_total(subscript, *(r.extent for r in ranges_in(steps))):
            steps = ranges_in(steps)  # conditions only ever leave points out
        return bound(op, subscript, steps, exact)

    def allocate(self, sizes: dict[Array, Expr], zeroed: Collection[Array]) -> list[str]:
        lines, heap = self.block.lines, []
        for table in self.program.tables:
            values = ", ".join(literal(value, table.array.type).source for value in table.values)
            lines.append(
                f"static const {TYPES[table.array.type]} {self.print.array(table.array)}[] = {{{values}}};"
            )
        counts = {array: self.value(size) for array, size in sizes.items()}
        for array, size in sizes.items():
            name, kind, count = self.print.array(array), TYPES[array.type], build.number(size)
            if count is not None and count <= ON_STACK:
                lines.append(f"{kind} {name}[{max(count, 1)}] = {{0}};")
            else:
                memory = call(
                    "konrul_allocate", counts[array], f"sizeof *{name}", str(int(array in zeroed))
                )
                lines.append(f"{kind} *{name} = {memory};")
                heap.append(name)
        if heap:
            with self.block.nested(f"if ({' || '.join(f'!{name}' for name in heap)})") as failed:
                failed.lines += [*(f"__builtin_free({name});" for name in heap), "return 0;"]
        return heap


def _has_reduction(expr: Expr) -> bool:
    return any(isinstance(node, Reduce) for node in walk(expr))
