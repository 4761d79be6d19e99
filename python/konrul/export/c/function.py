"""The fast path of one function: guards that may decline the call, and then the work."""

from __future__ import annotations

from collections.abc import Mapping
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
from konrul.einsum.program import Accumulate, Program, statements
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.export.c.blocks import Block
from konrul.export.c.expressions import Printer
from konrul.export.c.guards import Guards
from konrul.export.c.loops import Loops
from konrul.export.c.lower import Lowering
from konrul.export.c.steps import as_statements
from konrul.export.c.syntax import KEYWORDS, TYPES, literal
from konrul.export.names import Names
from konrul.export.plan import plan
from konrul.export.plan.temporaries import is_read_first
from konrul.export.plan.traverse import OWN, mentioned, nodes
from konrul.export.wording import INDENT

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
    guards.require_size()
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
    block.lines += [*work.lines, *["__builtin_free(heap);"] * on_heap, "return 1;"]

    parameters = [_declare(node, spellings[node], node in guards.outputs) for node in given]
    if returns := program.signature.returns:
        parameters.insert(0, f"{TYPES[returns]} *result")
    parameters += ["const konrul_span *watched"] * bool(watched)
    header = f"static int {name}({', '.join(parameters) or 'void'})"
    return [header, "{", *(INDENT + line for line in block.lines), "}"]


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


def _allocate(program: Program, extra: Mapping[Array, Expr], guards: Guards) -> bool:
    """Declare the tables and the temporaries. Says whether any are on the heap."""
    spell, lines = guards.print.array, guards.block.lines
    for table in program.tables:
        kind = table.array.type
        values = ", ".join(literal(value, kind).source for value in table.values)
        lines.append(f"static const {TYPES[kind]} {spell(table.array)}[] = {{{values}}};")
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
