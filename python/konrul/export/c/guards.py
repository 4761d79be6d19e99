"""The tests at the start of a fast path. Each one that fails leaves the call to the original."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from math import prod

from konrul.einsum import build
from konrul.einsum.expr import (
    FALSE,
    TRUE,
    Apply,
    Array,
    Expr,
    Load,
    Op,
    Poly,
    Range,
    Scalar,
    Storage,
    walk,
)
from konrul.einsum.program import Accumulate, Disjoint, Holds, Program
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.export.c.blocks import Block
from konrul.export.c.expressions import Printer
from konrul.export.c.loops import work
from konrul.export.c.syntax import call, string
from konrul.export.plan.aliases import needs_copy
from konrul.export.plan.bounds import interval, nonempty
from konrul.export.plan.context import (
    Steps,
    bound,
    evaluated,
    ever,
    is_total,
    placed,
    ranges_in,
    reads_nothing,
)
from konrul.export.plan.domains import normalise_expr
from konrul.export.plan.traverse import OWN, mentioned, written
from konrul.export.plan.views import volume


class Guards:
    def __init__(self, program: Program, printer: Printer, block: Block) -> None:
        self.program, self.print, self.block = program, printer, block
        self.outputs = written(program.body)
        self.uses = [use for item in placed(program.body) for use in evaluated(*item)]

    def value(self, expr: Expr, on_entry: bool = False) -> str:
        """Evaluate now what has to hold later too, unless it is about memory `on_entry`."""
        if not on_entry and not expr.free.isdisjoint(self.outputs):
            raise Refusal("which memory it uses depends on values that it computes")
        expr = normalise_expr(expr)
        self.print.share(expr)
        return self.print(expr, self.block).source

    def decline(self, test: str) -> None:
        self.block.lines += [f"if ({test})", "    return 0;"]

    def require(self, condition: Expr, on_entry: bool = False) -> None:
        if condition is not TRUE:
            self.decline(self.value(build.negate(condition), on_entry))

    def require_size(self) -> None:
        """A small call is not worth the other guards, and subscripts are `long long`."""
        spaces = dict.fromkeys(ranges_in(steps) for _, steps in self.uses)
        largest = max(map(volume, spaces), default=0)
        sizes = (work(s, self.print, self.block) for s in spaces if volume(s) == largest)
        self.decline(
            " && ".join(dict.fromkeys(f"{size} < KONRUL_MIN_WORK" for size in sizes)) or "1"
        )
        atoms = (a for n in mentioned(self.program) if isinstance(n, Poly) for a in n.children)
        for atom in dict.fromkeys(a for a in atoms if isinstance(a, Scalar) and a.type is Type.U64):
            self.decline(f"{self.print.spellings[atom]} < 0")

    def require_points(self) -> set[Poly]:
        """Decline empty ranges and colliding sums. Gives the extents that are then positive."""
        failures: dict[Expr, None] = {}
        for statement, steps in placed(self.program.body):
            if isinstance(statement, Accumulate):
                ranges = statement.ranges
                if all(isinstance(s, Range) or s is build.all_of(nonempty(ranges)) for s in steps):
                    raise Refusal("it adds into elements that it may meet more than once")
                failures[ever(steps)] = None
        positive = set()
        for steps in dict.fromkeys(steps for _, steps in self.uses):
            for at, r in enumerate(steps):
                if (
                    isinstance(r, Range)
                    and not r.extent.indices
                    and r.free.isdisjoint(self.outputs)
                ):
                    empty = build.negate(build.all_of(nonempty([r])))
                    if empty is not TRUE:
                        failures[empty if is_total(empty) else ever((*steps[:at], empty))] = None
                        positive.add(r.extent)
        self.require(build.negate(build.any_of(filter(is_total, failures))))
        for failure in (failure for failure in failures if not is_total(failure)):
            self.require(build.negate(failure))
        return positive

    def require_preconditions(self) -> None:
        for holds in (p for p in self.program.preconditions if isinstance(p, Holds)):
            # They are often about overflow, and must not overflow themselves.
            sizes = (_magnitude(node) for node in walk(holds.condition) if node.type is Type.INT)
            self.print.wide, self.block.values = max(sizes, default=0) > Type.I64.highest, {}
            self.require(holds.condition, on_entry=True)
        self.print.wide, self.block.values = False, {}

    def require_no_overlap(self, watched: int) -> None:
        loaded = dict.fromkeys(node.array for node, _ in self.uses if isinstance(node, Load))
        outputs = [array for array in self.outputs if array.storage not in OWN]
        tables = [array for array in loaded if array.storage is Storage.ROWS]
        pairs = [p for p in self.program.preconditions if isinstance(p, Disjoint)]
        pairs = [pair for pair in pairs if pair.output in loaded and pair.other in loaded]
        needed = [array for pair in pairs for array in (pair.output, pair.other)]
        needed += [*outputs, *tables] if outputs and (watched or tables) else []
        spans = {array: self.span(array) for array in dict.fromkeys(needed)}
        for pair in pairs:
            overlap = call("konrul_overlap", spans[pair.output], spans[pair.other])
            self.decline(" && ".join([overlap.source, *self.not_same(pair)]))
        for output in outputs:
            if watched:
                self.decline(f"konrul_overlap_any({spans[output]}, watched, {watched})")
            for table in tables:
                self.decline(f"konrul_overlap({spans[output]}, {spans[table]}_table)")

    def not_same(self, pair: Disjoint) -> list[str]:
        """That the two are not one array used in a way that the fast path can take."""
        rows = Storage.ROWS in (pair.output.storage, pair.other.storage)
        if pair.same_if is FALSE or rows or needs_copy(self.program.body, pair):
            return []
        apart = f"(const void *){self.print.array(pair.output)} != {self.print.array(pair.other)}"
        if pair.same_if is TRUE:
            return [apart]
        return [f"({apart} || !({self.value(pair.same_if, on_entry=True)}))"]

    def watch_outputs(self) -> None:
        """Have what is now in the outputs saved, for a checking binary."""
        lines = self.block.lines
        places = [
            ("the result", "konrul_elements(result, 0, 0, sizeof *result)", "", returns)
            for returns in filter(None, [self.program.signature.returns])
        ]
        for array in (array for array in self.outputs if array.storage not in OWN):
            uses, pointer, loop = self.subscripts(array), self.print.array(array), ""
            if array.storage is Storage.ROWS:
                top, bottom = self.ends([(at[0], steps) for at, steps in uses], exact=True)
                row = self.print.names.fresh("row")
                loop = f"for (long long {row} = {top}; {row} <= {bottom}; {row}++) "
                pointer += f"[{row}]"
            columns = self.ends([(at[-1], steps) for at, steps in uses], exact=True)
            span = call("konrul_elements", pointer, *columns, str(array.type.size))
            places.append((array.name, span.source, loop, array.type))
        for name, where, loop, kind in places:
            lines.append(
                f"{loop}konrul_watch({string(name)}, {where}, {kind.size}, {kind.is_float:d});"
            )

    def subscripts(self, array: Array) -> list[tuple[tuple[Poly, ...], Steps]]:
        return [
            (n.subscripts, at) for n, at in self.uses if isinstance(n, Load) and n.array is array
        ]

    def span(self, array: Array) -> str:
        """Declare the bytes from the first element that is used to the last."""
        uses = self.subscripts(array)
        name, pointer = self.print.names.fresh(f"{array.name}_span"), self.print.array(array)
        columns = [*self.ends([(at[-1], steps) for at, steps in uses]), str(array.type.size)]
        if array.storage is not Storage.ROWS:
            self.block.lines.append(
                f"const konrul_span {name} = {call('konrul_elements', pointer, *columns)};"
            )
            return name
        # The table is read, so its bounds have to be exact.
        rows = self.ends([(at[0], steps) for at, steps in uses], exact=True)
        table = call("konrul_elements", pointer, *rows, "sizeof(void *)")
        self.print.names.taken.add(f"{name}_table")
        self.block.lines += [f"const konrul_span {name}_table = {table};", f"konrul_span {name};"]
        is_output = str(int(array in self.outputs))
        self.decline(f"!{call('konrul_rows', f'&{name}', pointer, *rows, *columns, is_output)}")
        return name

    def ends(self, uses: Sequence[tuple[Poly, Steps]], exact: bool = False) -> list[str]:
        ends = []
        for op in (Op.MIN, Op.MAX):
            # A division is printed with a test of its divisor.
            each = dict.fromkeys(bound(op, *use, exact, reads_nothing) for use in uses)
            ends.append(self.value(reduce(partial(build.apply, op), each)))
        return ends


def _magnitude(node: Expr) -> int:
    match node:
        case Poly(terms):
            return sum(abs(factor) * prod(map(_magnitude, atoms)) for atoms, factor in terms)
        case Apply(_, args, Type.INT):
            return max(map(_magnitude, args))
    return max(map(abs, interval(node)))
