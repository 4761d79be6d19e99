"""Statements as parallel, vectorised loops and calls of BLAS."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import prod

from konrul.einsum import build
from konrul.einsum.expr import ONE, TRUE, Expr, Index, Load, Op, Poly, Range, Reduce
from konrul.einsum.program import Assign, Return, Statement, expressions
from konrul.einsum.rewrite import substitute, transform
from konrul.einsum.types import Type
from konrul.export.c.accumulators import Accumulator
from konrul.export.c.blocks import Block
from konrul.export.c.expressions import Printer
from konrul.export.c.gemm import Gemm
from konrul.export.c.order import TILE, is_short, may_be_a_batch, side_by_side, transposes
from konrul.export.c.steps import Branch, Repeat, Step
from konrul.export.c.syntax import Text, call, infix, prefix
from konrul.export.plan.blocks import Rows, fuse
from konrul.export.plan.bounds import extreme
from konrul.export.plan.context import evaluated, is_total, ranges_in
from konrul.export.plan.traverse import map_expressions, written
from konrul.export.plan.views import TYPICAL_SIZE, volume

STRIP = 2048  # the most running totals that a loop keeps side by side


class Loops:
    def __init__(self, printer: Printer, everything: Sequence[Statement]) -> None:
        self.print, self.everything = printer, everything

    def block(self, steps: Sequence[Step], block: Block) -> None:
        for simple, run in itertools.groupby(steps, lambda step: isinstance(step, Assign)):
            parts: Sequence[Step | Rows] = list(run)
            if simple:
                writes = [part for part in parts if isinstance(part, Assign)]
                fused = fuse(writes, [write for write in writes if _cuts_first_range(write)])
                parts = [part for part in fused if isinstance(part, Assign | Rows)]
            for part in parts:
                self.step(part, block)

    def step(self, step: Step | Rows, block: Block) -> None:
        printer = self.print
        match step:
            case Return(value):
                printer.share(value)
                block.lines.append(f"*result = {printer(value, block)};")
            case Branch(condition, then, otherwise):
                printer.share(condition)
                with block.nested(f"if ({printer(condition, block)})") as inner:
                    self.block(then, inner)
                if otherwise:
                    with block.nested("else") as inner:
                        self.block(otherwise, inner)
            case Repeat(r, body, writes):
                with printer.loop(r, block, writes=writes) as inner:
                    inner.always_runs = False
                    self.block(body, inner)
            case Gemm():
                self.gemm(step, block)
            case Rows((write,)) | (Assign() as write):
                write = self.merged(write)
                printer.share(*expressions(write))
                self.nest(write, block, self.parallel([write], block))
            case Rows():
                self.rows(step, block)

    def rows(self, rows: Rows, block: Block) -> None:
        printer, thread = self.print, Index("#thread")
        wide = {write.target.array for write in rows.writes if write.ranges[1:]}
        private = [array for array in rows.private(self.everything) if array in wide]
        private *= not is_short(rows.range)  # a short loop starts no team of its own

        def own_row(node: Expr) -> Expr:
            if isinstance(node, Load) and node.array in private:
                return substitute(node, {rows.range.index: Poly.of(thread)})
            return node

        body = map_expressions(rows.writes, lambda expr: transform(expr, own_row))
        writes = [write for write in body if isinstance(write, Assign)]
        threads = self.parallel(writes, block)
        simd = "" if private else _with_simd(threads)
        with printer.loop(rows.range, block, threads, written(writes), simd) as inner:
            if private:  # a thread's number is below the number of rows, if it has one to do
                inner.indices = [*inner.indices, thread]
                inner.lines.append(f"const long long {printer.counter(thread)} = konrul_thread();")
            printer.share(*(expr for write in writes for expr in expressions(write)))
            for write in writes:
                self.nest(replace(write, ranges=write.ranges[1:]), inner, "")

    def merged(self, write: Assign) -> Assign:
        result = self.print.merged(write.ranges, [write.target, write.value, write.guard]).write(
            write
        )
        assert isinstance(result, Assign)
        return result

    def parallel(self, writes: Sequence[Assign], block: Block) -> str:
        """The pragma that shares out the first range. No result depends on how it is shared."""
        if not writes[0].ranges:
            return ""
        first = writes[0].ranges[0]
        spaces = [ranges_in(s) for write in writes for _, s in evaluated(write, ())]
        uneven = any(first.index in r.extent.free for space in spaces for r in space)
        schedule = "static, 1" if uneven and first.extent.value is None else "static"
        size = work(max(spaces, key=volume), self.print, block)
        return f"parallel for schedule({schedule}) if (parallel: konrul_threaded({size}, grain))"

    def nest(self, write: Assign, block: Block, threads: str) -> None:
        printer, ranges, writes = self.print, write.ranges, [write.target.array]
        if totals := side_by_side(write):
            return self.strips(write, totals, block, threads)
        if len(ranges) >= 2 and transposes(write):
            *outer, down, across = ranges
            with (
                self.outer(outer, block, threads, write) as block,
                self.cut(down, Poly.of(TILE[0]), block, "" if outer else threads, write) as (
                    block,
                    down,
                ),
                self.cut(across, Poly.of(TILE[1]), block, "", write) as (block, across),
                printer.loops([down, across], block, "simd", writes) as inner,
            ):
                return self.store(write, inner)
        if not ranges:
            return self.store(write, block)
        if threads and may_be_a_batch(ranges):
            with (
                self.paired(write, block, threads) as pair,
                printer.loops(ranges[2:], pair, "simd", writes) as inner,
            ):
                return self.store(write, inner)
        simd = _with_simd(threads) if threads else "simd"
        with (
            printer.loop(ranges[0], block, threads, writes, simd) as first,
            printer.loops(ranges[1:], first, "simd", writes) as inner,
        ):
            return self.store(write, inner)

    @contextmanager
    def outer(
        self, ranges: Sequence[Range], block: Block, threads: str, write: Assign
    ) -> Iterator[Block]:
        writes = [write.target.array]
        if not ranges:
            yield block
            return
        with (
            self.print.loop(ranges[0], block, threads, writes) as first,
            self.print.loops(ranges[1:], first, writes=writes) as inner,
        ):
            yield inner

    @contextmanager
    def paired(self, write: Assign, block: Block, threads: str) -> Iterator[Block]:
        """The first two ranges as one loop, so that a batch of one still has work to share."""
        printer, (outer, inner) = self.print, write.ranges[:2]
        pair, width = Index(f"{outer.index.name}{inner.index.name}"), _length(inner, printer)
        both = Range(pair, Poly.of(0), _length(outer, printer) * width)
        with printer.loop(both, block, threads, [write.target.array]) as body:
            for r, symbol in ((outer, "/"), (inner, "%")):
                at = infix(symbol, printer(pair, body), printer(width, body))
                at = infix("+", printer(r.start, body), at) if r.start.terms else at
                body.lines.append(f"const long long {printer.counter(r.index)} = {at};")
            body.indices = [pair, outer.index, inner.index]
            yield body

    @contextmanager
    def cut(
        self, r: Range, length: Poly, block: Block, threads: str, write: Assign
    ) -> Iterator[tuple[Block, Range]]:
        """A loop over pieces of a range, and the piece."""
        piece = Index(f"{r.index.name}_piece")
        count = build.floordiv(r.extent + length - 1, length)
        with self.print.loop(
            Range(piece, Poly.of(0), count), block, threads, [write.target.array]
        ) as inner:
            start, stop = Index(f"{r.index.name}_first"), Index(f"{r.index.name}_stop")
            first = r.start + Poly.of(piece) * length
            for name, value in ((start, first), (stop, build.minimum(first + length, r.stop))):
                inner.lines.append(
                    f"const long long {self.print.counter(name)} = {self.print(value, inner)};"
                )
            inner.indices = [piece, start, stop]
            part = Range(r.index, Poly.of(start), Poly.of(stop))
            self.print.positive = {*self.print.positive, part.extent}
            yield inner, part

    def strips(self, write: Assign, totals: Sequence[Reduce], block: Block, threads: str) -> None:
        """Keep a strip of running totals, so that the innermost loop runs along memory."""
        printer, (*outer, last) = self.print, write.ranges
        length = Poly.of(STRIP)
        if threads and not outer:
            width = Index(printer.names.fresh("width"))
            size = call("konrul_strip", printer(last.extent, block), str(STRIP))
            block.lines.append(f"const long long {printer.counter(width)} = {size};")
            length = Poly.of(width)
        with (
            self.outer(outer, block, threads, write) as block,
            self.cut(last, length, block, "" if outer else threads, write) as (block, strip),
        ):
            at, results = printer(Poly.of(strip.index) - strip.start, block), dict[Expr, Text]()
            for node in totals:
                total, name = Accumulator(printer.ordered(node)), printer.names.fresh("totals")
                block.lines.append(f"{total.type} {name}[{STRIP}];")
                with printer.loop(strip, block) as inner:
                    inner.lines.append(f"{name}[{at}] = {total.unit};")
                with (
                    printer.loops(total.node.ranges, block) as terms,
                    printer.loop(strip, terms, simd="simd") as inner,
                ):
                    printer.accumulate(total, f"{name}[{at}]", inner)
                results[node] = total.result(Text(f"{name}[{at}]"))
            with printer.loop(strip, block, writes=[write.target.array], simd="simd") as inner:
                inner.values.update(results)
                self.store(write, inner)

    def store(self, write: Assign, block: Block) -> None:
        printer = self.print
        if write.guard is not TRUE:
            with block.nested(f"if ({printer(write.guard, block)})") as inner:
                return self.store(replace(write, guard=TRUE), inner)
        value = printer(write.value, block)
        block.lines.append(f"{printer.element(write.target, block)} = {value};")
        return block.forget([write.target.array])

    def gemm(self, gemm: Gemm, block: Block) -> None:
        printer, product = self.print, gemm.product
        printer.share()
        with printer.loops(product.batch, block, writes=[gemm.c.first.array]) as inner:
            groups = product.rows, product.columns, product.inner
            sizes = [prod((_length(r, printer) for r in group), start=ONE) for group in groups]
            args = [printer(size, inner) for size in sizes]
            for matrices in (gemm.a, gemm.b, gemm.c):
                args.append(prefix("&", printer.element(matrices.first, inner)))
                args += [printer(matrices.down, inner), printer(matrices.across, inner)]
            function = "konrul_sgemm" if product.left.type is Type.F32 else "konrul_dgemm"
            inner.lines.append(f"{call(function, *args, str(int(gemm.add)))};")
        block.forget([gemm.c.first.array])


def _length(r: Range, printer: Printer) -> Poly:
    return r.extent if r.extent in printer.positive else build.maximum(r.extent)


def work(space: Sequence[Range], printer: Printer, block: Block) -> Text:
    """An estimate of the number of points, which is safe to evaluate anywhere."""
    size = Text("1.0")
    for at, r in enumerate(space):
        length = extreme(Op.MAX, r.extent, space[:at])
        known = length and (is_total(length) or length in printer.positive)
        size = infix(
            "*", size, printer(length if length and known else Poly.of(TYPICAL_SIZE), block)
        )
    return size


def _with_simd(threads: str) -> str:
    return threads.replace("parallel for", "parallel for simd", 1)


def _cuts_first_range(write: Assign) -> bool:
    depth = len(write.ranges)
    return (depth == 1 and bool(side_by_side(write))) or (depth == 2 and transposes(write))
