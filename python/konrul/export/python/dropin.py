"""A drop-in function: its checks, and then its statements."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from konrul.einsum import build
from konrul.einsum.expr import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Array,
    Expr,
    Load,
    Op,
    Poly,
    Scalar,
    Storage,
    walk,
)
from konrul.einsum.program import (
    Disjoint,
    Holds,
    If,
    Program,
    ReadsAhead,
    Statement,
    Write,
    expressions,
)
from konrul.einsum.text import show_precondition
from konrul.einsum.types import Type
from konrul.export.names import Names
from konrul.export.plan import plan
from konrul.export.plan.aliases import needs_copy
from konrul.export.plan.bounds import follows
from konrul.export.plan.context import is_total, placed
from konrul.export.plan.domains import normalise_expr
from konrul.export.plan.traverse import OWN, arrays, mentioned, written
from konrul.export.python.code import (
    Code,
    Let,
    Line,
    Suite,
    call,
    form,
    group,
    quoted,
    suffix,
    text,
)
from konrul.export.python.dialects import DEVICE, NumPy, Torch
from konrul.export.python.memory import Entry, Memory
from konrul.export.python.printer import render
from konrul.export.python.scope import Scope
from konrul.export.python.signature import RESERVED, Parameters
from konrul.export.python.statements import Writer, sizes_needed

_MAX_SIZE = (1 << 62) - 1


def drop_in(program: Program, dialect: NumPy) -> tuple[str, list[str]]:
    """The parameter list and the body."""
    function = _Function(plan(program, dialect.narrowest, raw_memory=False), dialect)
    return function.parameters.header(), render(function.lines(), function.names)


class _Function:
    def __init__(self, program: Program, dialect: NumPy) -> None:
        self.program, self.dialect = program, dialect
        self.names = Names({*RESERVED, "device"})
        self.parameters = Parameters(program, dialect, self.names)
        self.memory = Memory(program, dialect, self.parameters, self.names)
        self.evaluate = self.memory.evaluate
        self.entries: list[Entry] = []  # those on the way to the current branch
        loaded = (node.array for node in mentioned(program) if isinstance(node, Load))
        self.arrays = list(dict.fromkeys(loaded))
        pairs = [
            pair
            for pair in program.preconditions
            if isinstance(pair, Disjoint) and {pair.output, pair.other} <= set(self.arrays)
        ]
        # Fields are worked on in copies, so what may overlap them is tested in the arguments.
        self.in_structs = [p for p in pairs if Storage.FIELD in (p.output.storage, p.other.storage)]
        self.pairs = [pair for pair in pairs if pair not in self.in_structs]
        aliases = [pair for pair in self.pairs if pair.same_if is not FALSE]
        self.copied = [pair for pair in aliases if needs_copy(program.body, pair)]
        self.writer = Writer(self.memory, [pair for pair in aliases if pair not in self.copied])

    def lines(self) -> list[Line]:
        lines = self.arguments()
        for holds in (p for p in self.program.preconditions if type(p) is Holds):
            check = call("_require", self.test(holds.condition), quoted(show_precondition(holds)))
            lines += [self.entry(), check]
        for scalar in _wide_sizes(self.program):
            small = build.nonnegative(Poly.of(_MAX_SIZE) - Poly.of(scalar))
            check = call("_require", self.test(small), quoted(f"{scalar.name} is below 2**62"))
            lines += [self.entry(), check]
        for pair in self.copied:
            other, output = (self.memory.buffers[array] for array in (pair.other, pair.output))
            copy: Line = form("{} = {}", other, call("_unshared", other, output))
            if pair.same_if is not TRUE:
                copy = Suite(form("if {}", self.test(pair.same_if)), [copy])
            lines += [self.entry(), copy]
            self.memory.buffers[pair.other] = other.but(version=other.version + 1)
        member, made = self.parameters.member, self.program.signature.made
        for pair in self.in_structs:
            same = None if pair.same_if is FALSE else self.test(pair.same_if)
            check = call(
                "_apart", *member(pair.output.name), *member(pair.other.name), or_same=same
            )
            lines += [self.entry(), check]
        work = [*self.path(self.program.body, ()), *([self.leave()] if made else [])]
        stored = [
            group([*member(array.name), self.memory.buffers[array]])
            for array in self.writer.outputs
            if array.storage is Storage.FIELD and array not in made
        ]
        return [*lines, Suite(form("with {}", call("_storing", *stored)), work) if stored else work]

    def leave(self) -> Code:
        result = self.program.signature.result
        if record := self.program.signature.record:
            members = [(m, self.memory.buffers[m.array]) for m in record]
            values = (
                group([quoted(m.array.name), flat if m.shape else suffix(flat, ".item()")])
                for m, flat in members
            )
            return form("return {}", call("_record", *values))
        return (
            form("return {}", self.parameters.path(result.array.name)) if result else text("return")
        )

    def test(self, condition: Expr, scope: Scope | None = None) -> Code:
        return self.evaluate(normalise_expr(condition), scope or Scope()).code

    def arguments(self) -> list[Line]:
        """Give each argument the type that C gives it."""
        parameters, lines = self.parameters, list[Line]()
        signature = self.program.signature
        given = [a for a in self.arrays if a.storage not in OWN and a not in signature.made]
        if isinstance(self.dialect, Torch):
            device = call("_device", *(parameters.path(array.name) for array in given))
            lines.append(form("{} = {}", DEVICE, device))
        sizes = [scalar for scalar in parameters.scalars if scalar.type.is_integer]
        sizes.sort(key=lambda scalar: list(parameters.spellings).index(scalar.name))
        rows = [sizes[at : at + 4] for at in range(0, len(sizes), 4)]
        for row in rows + [[scalar] for scalar in parameters.scalars if scalar not in sizes]:
            holes = ", ".join(["{}"] * len(row))
            names = [parameters.path(scalar.name) for scalar in row]
            lines.append(form(f"{holes} = {holes}", *names, *map(parameters.converted, row)))
        for array in given:
            source = name = parameters.path(array.name)
            if source.args or array.storage is Storage.ROWS or array.name in parameters.nullable:
                name = text(self.names.fresh(array.name if source.args else f"{array.name}_flat"))
            output = text("True") if array in self.writer.outputs else None
            function = "_parts" if array.storage is Storage.COMPLEX else "_flat"
            kind = self.dialect.stored(array.type)
            flat = call(function, quoted(array.name), source, kind, output=output)
            if array.storage is Storage.FIELD:
                where = parameters.member(array.name)
                flat = call("_field", *where, kind, output=output, device=self.dialect.device)
            lines.append(form("{} = {}", name, flat))
            self.memory.buffers[array] = name
        for each in signature.record:
            name = self.memory.buffers[each.array] = text(self.names.fresh(each.array.name))
            size = group([text(prod(length.constant for length in each.shape))])
            zeros = self.dialect.zeros(size, each.array.type).but(version=-len(lines))  # its own
            lines.append(form("{} = {}", name, zeros))
        if result := signature.result:
            self.memory.buffers[result.array] = name = parameters.path(result.array.name)
            length = self.test(build.maximum(result.shape[0]))
            lines += [
                self.entry(),
                form("{} = {}", name, self.dialect.zeros(group([length]), result.array.type)),
            ]
        for table in self.program.tables:
            code = self.dialect.table(table)
            self.memory.buffers[table.array] = self.names.suggest(code, table.array.name)
        return lines

    def entry(self) -> list[Line]:
        """The views that have been asked for since the last call."""
        entry, self.memory.entry = self.memory.entry, Entry()
        self.evaluate.done.clear()
        self.entries.append(entry)
        return [*map(Let, entry.fields), *(Let(view.code) for view in entry.views), *entry.checks]

    def path(self, body: Sequence[Statement], settled: tuple[Expr, ...]) -> list[Line]:
        """Branches that enclose everything come first, so that each side checks only its own."""
        scope = Scope(settled=settled)
        match body:
            case [If(condition, then, otherwise)]:
                pass
            case _ if sizes := _shared_sizes(body, settled):
                condition, then, otherwise = build.all_of(sizes), tuple(body), ()
            case _:
                return self.leaf(body, scope)
        opposite = build.negate(condition)
        header = form("if {}", self.test(condition if otherwise else opposite, scope))
        entry = self.entry()
        depth = len(self.entries)

        def side(statements: Sequence[Statement], known: Expr) -> list[Line]:
            parts = build.parts(Op.AND, known)
            lasting = (part for part in parts if part.free.isdisjoint(self.writer.outputs))
            del self.entries[depth:]
            return self.path(statements, (*settled, *lasting))

        if not otherwise:
            return [entry, Suite(header, [self.leave()]), side(then, condition)]
        return [
            entry,
            Suite(header, side(then, condition)),
            Suite(text("else"), side(otherwise, opposite)),
        ]

    def leaf(self, body: Sequence[Statement], scope: Scope) -> list[Line]:
        memory = self.memory
        memory.dirty = set()
        for temporary in (t for t in self.program.temporaries if t.array in arrays(body)):
            size = prod(map(build.maximum, temporary.shape), start=ONE)
            needed = build.select(_is_used(temporary.array, body), size, ZERO)
            zeros = self.dialect.zeros(group([self.test(needed, scope)]), temporary.array.type)
            zeros = zeros.but(version=self.program.temporaries.index(temporary))  # each is its own
            memory.buffers[temporary.array] = self.names.suggest(zeros, temporary.array.name)
        work = self.writer.block(body, scope)
        memory.dirty = set()
        entry = memory.entry
        used = Entry([view for each in (*self.entries, entry) for view in each.views])
        used.scattered.update(*(each.scattered for each in (*self.entries, entry)))
        checks = [check for pair in self.pairs for check in self.disjoint(pair, used, scope)]
        if not self.dialect.has_negative_strides:
            _synchronise(entry)
        if entry.needs_undo:
            outputs = (memory.buffers[array] for array in written(body) if array.storage not in OWN)
            work = [Suite(form("with {}", call("_undo", *outputs)), work)]
        stored = (
            a for a in arrays(body) if a.storage is Storage.TEMPORARY and a not in memory.local
        )
        return [self.entry(), [Let(memory.buffers[a]) for a in stored], list[Line](checks), work]

    def disjoint(self, pair: Disjoint, entry: Entry, scope: Scope) -> list[Code]:
        shared = pair in self.writer.aliases
        args = []
        for array in (pair.output, pair.other):
            views = [view.code for view in entry.views if view.array is array]
            if array in entry.scattered or (shared and entry.scattered & {pair.output, pair.other}):
                views = [self.memory.buffers[array]] * bool(views or array in entry.scattered)
            if not views:
                return []
            args += [quoted(array.name), group(dict.fromkeys(views), "[]")]
        return [
            call("_disjoint", *args, or_same=self.test(pair.same_if, scope) if shared else None)
        ]


def _is_used(array: Array, body: Sequence[Statement]) -> Expr:
    """A test of the scalars that holds wherever a branch that mentions the array is taken."""
    uses = (steps for s, steps in placed(body) if any(array in e.free for e in expressions(s)))
    return build.any_of(
        build.all_of(c for c in steps if isinstance(c, Expr) and not c.indices and is_total(c))
        for steps in uses
    )


def _wide_sizes(program: Program) -> list[Scalar]:
    """Unsigned scalars that meet indices, which are signed 64-bit arrays, or bound a search."""
    searches = any(isinstance(p, ReadsAhead) for p in program.preconditions)
    polys = (n for n in mentioned(program) if isinstance(n, Poly) and (n.indices or searches))
    wide = (v for poly in polys for v in walk(poly) if isinstance(v, Scalar) and v.type is Type.U64)
    return list(dict.fromkeys(wide))


def _shared_sizes(body: Sequence[Statement], settled: tuple[Expr, ...]) -> list[Expr]:
    """The sizes without which no statement does anything."""
    needs = [sizes_needed(s.ranges) if isinstance(s, Write) else [] for s in body]
    changing = written(body)
    shared = [size for size in needs[0] if all(size in sizes for sizes in needs)] if needs else []
    return [s for s in shared if s.free.isdisjoint(changing) and not follows(s, settled)]


def _synchronise(entry: Entry) -> None:
    """Without negative strides, a view that runs backwards is a copy, and has to be kept true."""
    for store in entry.stores:
        copies = [
            view.code for view in entry.views if view.array is store.array and view.may_reverse
        ]
        if store.view and (store.view in copies or store.late):
            store.after.append(call("_write_back", store.view))
        if stale := [code for code in dict.fromkeys(copies) if code is not store.view]:
            store.after.append(call("_read_again", *stale))
