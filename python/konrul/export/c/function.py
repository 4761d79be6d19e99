"""The fast path of one function: guards that may decline the call, and then the work."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

from konrul.einsum import build
from konrul.einsum.expr import (
    ONE,
    Array,
    Expr,
    Load,
    NotNull,
    Reduce,
    Scalar,
    Storage,
)
from konrul.einsum.program import Accumulate, Program, Table, statements
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.export.c.blocks import Block
from konrul.export.c.expressions import Printer
from konrul.export.c.guards import Guards
from konrul.export.c.loops import Loops
from konrul.export.c.lower import Lowering
from konrul.export.c.steps import as_statements
from konrul.export.c.syntax import KEYWORDS, TYPES, literal, string
from konrul.export.names import Names
from konrul.export.plan import plan
from konrul.export.plan.temporaries import is_read_first
from konrul.export.plan.traverse import OWN, mentioned, nodes
from konrul.export.wording import INDENT, wrap

Input = Scalar | NotNull | Array
ON_STACK = 1024  # elements, in a temporary of constant size


@dataclass(frozen=True)
class Options:
    keep_order: bool = False  # change nothing that could change a bit of any result
    blas: bool = True
    loads_blas: bool = False  # at run time, so that the program's own `cblas_` cannot be meant
    check: bool = False  # set the results aside, for comparison with those of the original


@dataclass(frozen=True)
class FastPath:
    """A function that does the work and returns 1, or changes nothing and returns 0."""

    name: str
    parameters: Mapping[str, str]  # each one's declaration
    size_test: Sequence[str]
    rest: Sequence[str]

    def definition(self) -> str:
        return _function(f"static {self._header(self.name)}", [*self.size_test, *self.rest])

    def exported(self) -> str:
        """For another file, which has the `gate`."""
        definition = _function(self._header(self._far), [*self.size_test, *self.rest])
        return f"{self._prototype}\n{definition}"

    def gate(self) -> str:
        """The test of the size alone, which the compiler can fold into a small caller."""
        onward = f"return {self._far}({', '.join(self.parameters)});"
        header = f"static inline {self._header(self.name)}"
        return f"{self._prototype}\n{_function(header, [*self.size_test, onward])}"

    @property
    def _far(self) -> str:
        return f"{self.name}_large"

    @property
    def _prototype(self) -> str:
        return f"extern {self._header(self._far)};"

    def _header(self, name: str) -> str:
        return f"int {name}({', '.join(self.parameters.values()) or 'void'})"


def _function(header: str, body: Sequence[str]) -> str:
    lines = [header, "{", *(INDENT + line for line in body), "}"]
    return "\n".join(p for line in lines for p in ([line] if "#pragma" in line else wrap(line)))


def inputs(program: Program) -> list[Input]:
    """What the fast path takes, in the order of the function's own parameters."""
    found = dict.fromkeys(n.array if isinstance(n, Load) else n for n in mentioned(program))
    given = [
        n for n in found if isinstance(n, Input) and not (isinstance(n, Array) and n.storage in OWN)
    ]
    return sorted(given, key=lambda node: (program.signature.place_of(node.name), node.name))


def fast_path(program: Program, name: str, watched: int, options: Options, label: str) -> FastPath:
    """It takes a place for the result, the `inputs`, and `watched` further spans of memory that
    the arguments were read from. Raises `Refusal` where the original loops are as good.
    """
    if options.keep_order and _reorders(program):
        raise Refusal("it adds or multiplies floats in a loop, and their order is to be kept")
    given = inputs(program)
    program = plan(program, [Type.I32])
    names, block = Names({*KEYWORDS, "result", "watched", "grain", "heap", "bytes"}), Block()
    own = [*(t.array for t in program.temporaries), *(t.array for t in program.tables)]
    spellings: dict[object, str] = {
        node: names.fresh(f"has_{node.name}" if isinstance(node, NotNull) else node.name)
        for node in (*given, *own)
    }
    printer = Printer(names, spellings, vector_math=not options.keep_order)
    guards = Guards(program, printer, block)
    block.lines += (_table(table, spellings[table.array]) for table in program.tables)
    guards.require_size()
    tested = len(block.lines)
    guards.decline(" || ".join(["konrul_keeps_out()", *["konrul_pending"] * options.check]))
    positive = guards.require_points()
    guards.require_preconditions()
    guards.require_no_overlap(watched)

    lowering = Lowering(names, positive, options.blas and not options.keep_order)
    steps = lowering.lower(program.body)
    work, loops = Block(), Loops(printer, list(as_statements(steps)))
    on_heap = _allocate(program, lowering.sizes, guards)
    printer.positive = positive
    loops.block(steps, work)
    if any("konrul_threaded(" in line for line in work.lines):
        grain = "KONRUL_GRAIN_BESIDE_BLAS" if lowering.calls_blas else "KONRUL_GRAIN"
        block.lines.append(f"const double grain = {grain};")
    if options.check:
        guards.watch_outputs()
        work.lines.append(f"konrul_set_aside({string(label)});")
    block.lines += [*work.lines, *["__builtin_free(heap);"] * on_heap, "return 1;"]

    returns = program.signature.returns
    parameters = {"result": f"{TYPES[returns]} *result"} if returns else {}
    parameters |= {spellings[n]: _declare(n, spellings[n], n in guards.outputs) for n in given}
    if watched:
        parameters["watched"] = "const konrul_span *watched"
    return FastPath(name, parameters, block.lines[:tested], block.lines[tested:])


def _reorders(program: Program) -> bool:
    reductions = (node for node in nodes(program.body) if isinstance(node, Reduce))
    sums = (s for s in statements(program.body) if isinstance(s, Accumulate))
    return any(node.type.is_float for node in reductions) or any(
        s.value.type.is_float and any(r.index not in s.target.free for r in s.ranges) for s in sums
    )


def _declare(node: Input, name: str, is_output: bool) -> str:
    if not isinstance(node, Array):
        return f"{TYPES[Type.INT if node.type.is_integer else node.type]} {name}"
    pointer = "*const *" if node.storage is Storage.ROWS else "*"
    return f"{'' if is_output else 'const '}{TYPES[node.type]} {pointer}{name}"


def _table(table: Table, name: str) -> str:
    kind = table.array.type
    values = ", ".join(literal(value, kind).source for value in table.values)
    return f"static const {TYPES[kind]} {name}[] = {{{values}}};"


def _allocate(program: Program, extra: Mapping[Array, Expr], guards: Guards) -> bool:
    """Declare the temporaries. Says whether any are on the heap."""
    spell, lines = guards.print.array, guards.block.lines
    zeroed = {t.array: prod(map(build.maximum, t.shape), start=ONE) for t in program.temporaries}
    large: dict[Array, str] = {}
    for array, size in {**zeroed, **extra}.items():
        if (count := build.number(size)) is not None and count <= ON_STACK:
            lines.append(f"{TYPES[array.type]} {spell(array)}[{max(count, 1)}] = {{0}};")
        else:
            large[array] = f"konrul_bytes({guards.value(size)}, {array.type.size})"
    if large:  # in one piece, which malloc keeps for the next call where it would give back several
        lines.append(f"const long long bytes[] = {{{', '.join(large.values())}}};")
        sizes = [f"bytes[{at}]" for at in range(len(large))]
        lines.append(f"char *const heap = konrul_allocate({' + '.join(sizes)});")
        guards.decline("!heap")
        for at, array in enumerate(large):
            place = " + ".join(["heap", *sizes[:at]])
            lines.append(f"{TYPES[array.type]} *restrict {spell(array)} = (void *)({place});")
            lines += [f"__builtin_memset({spell(array)}, 0, {sizes[at]});"] * is_read_first(
                program, array
            )
    return bool(large)
