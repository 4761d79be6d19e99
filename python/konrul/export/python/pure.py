"""The pure form of a function: shaped arrays in, new arrays out, and no sizes or strides.

Nothing here branches on data, so the result can be traced, compiled and differentiated.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from typing import TypeVar

from konrul.einsum import build
from konrul.einsum.expr import (
    Array,
    Expr,
    NotNull,
    Poly,
    Scalar,
)
from konrul.einsum.program import Holds, Program
from konrul.einsum.text import show_precondition
from konrul.errors import Refusal
from konrul.export.plan.collisions import separate
from konrul.export.plan.context import evaluated, placed, ranges_in
from konrul.export.plan.domains import normalise, normalise_expr
from konrul.export.plan.shapes import shaped
from konrul.export.plan.traverse import OWN, map_leaves, mentioned, written
from konrul.export.python.code import (
    Code,
    Line,
    Rank,
    call,
    form,
    group,
    infix,
    numbers,
    quoted,
    suffix,
    text,
)
from konrul.export.python.dialects import DEVICE, NumPy
from konrul.export.python.functional import RESULT, Functional, is_exact
from konrul.export.python.printer import render
from konrul.export.python.scope import Scope

Named = TypeVar("Named", bound=Array | Scalar | NotNull)


@dataclass(frozen=True)
class Pure:
    parameters: list[str]
    static: list[str]  # those that have to be Python integers
    doc: list[str]
    body: list[str]
    inputs: list[Array | Scalar | NotNull]  # what each parameter stands for
    outputs: list[Array]


def pure(program: Program, dialect: NumPy) -> Pure:
    """Raises `Refusal` where a shape would depend on the data."""
    layout = shaped(program)
    writer, holds = (
        Functional(layout, dialect),
        [p for p in program.preconditions if type(p) is Holds],
    )
    program, spell, exprs = layout.program, writer.spell, mentioned(layout.program)
    _refuse_unknown_shapes(writer)
    external = [array for array in layout.shapes if array.storage not in OWN]
    given = _in_order(filter(layout.is_input, external), program)
    outputs = _in_order((array for array in written(program.body) if array in external), program)
    flags = [node for node in exprs if isinstance(node, NotNull)]
    solved = _solve([array for array in given if NotNull(array.name) not in flags], writer)
    scalars = [node for node in exprs if isinstance(node, Scalar) and node not in solved]
    wanted: list[Array | Scalar | NotNull] = [*given, *scalars, *flags]
    inputs: dict[str, Array | Scalar | NotNull] = {}
    for each in _in_order(wanted, program):
        inputs.setdefault(spell(each).template, each)

    lines: list[Line] = [form("{} = {}", spell(size), code) for size, code in solved.items()]
    if dialect.device:
        lines.append(form("{} = {}", DEVICE, call("_device", *map(spell, given))))
    for node in (node for node in scalars if node.type.is_float):
        lines.append(form("{} = {}", spell(node), dialect.scalar(spell(node), node.type)))
    lines += [_expect(array, {*solved, *scalars}, writer) for array in given]
    checked = [p for p in holds if p in program.preconditions and writer.is_number(p.condition)]
    for condition in checked:
        test = writer.evaluate(normalise_expr(condition.condition), Scope()).code
        lines.append(call("_require", test, quoted(show_precondition(condition))))
    lengths = (size for size, code in solved.items() if code.rank is Rank.ATOM)
    scope = Scope(settled=tuple(build.nonnegative(Poly.of(size)) for size in lengths))
    lines += [
        *_own_arrays(writer),
        *writer.block(normalise(map_leaves(program.body, separate)), scope),
    ]
    returned = [RESULT] * bool(program.signature.returns)
    results = [*map(spell, returned), *map(spell, outputs)]
    lines.append(form(f"return {', '.join(['{}'] * len(results))}".strip(), *results))

    taken, made = (
        [_describe(a, {*solved, *scalars}, writer) for a in some] for some in (given, outputs)
    )
    doc = [f"{', '.join(taken)} -> {', '.join(['the result'] * len(returned) + made)}".strip()]
    on_data = (p for p in holds if p not in checked and not writer.is_number(p.condition))
    doc += [f"Assumes, unchecked, that {show_precondition(p)}" for p in on_data]
    static = [spell(node).template for node in scalars if not node.type.is_float]
    body = render(lines, writer.names)
    return Pure(list(inputs), static, doc, body, list(inputs.values()), outputs)


def _refuse_unknown_shapes(writer: Functional) -> None:
    layout = writer.layout
    steps = (steps for item in placed(layout.program.body) for _, steps in evaluated(*item))
    ends = {end for some in steps for r in ranges_in(some) for end in (r.start, r.stop)}
    if not all(map(writer.is_number, ends)):
        raise Refusal("the length of a loop depends on the data")
    if result := layout.program.signature.result:
        whole = layout.shapes.get(result.array) == result.shape
        if not whole or layout.is_input(result.array):
            raise Refusal("it does not fill the vector that it returns in one statement")


def _solve(given: Sequence[Array], writer: Functional) -> dict[Scalar, Code]:
    """The sizes that can be read from shapes. An axis that is exactly a size is asked first."""
    options = []
    for array in given:
        for axis, length in enumerate(writer.shapes[array]):
            if length and isinstance(size := (length - length.constant).atom, Scalar):
                code = suffix(writer.spell(array), f".shape[{axis}]", cheap=True)
                if extra := length.constant:
                    code = infix("-" if extra > 0 else "+", code, text(abs(extra)))
                options.append((abs(extra), size, code))
    solved: dict[Scalar, Code] = {}
    for _, size, code in sorted(options, key=lambda option: option[0]):
        solved.setdefault(size, code)
    return solved


def _lengths(array: Array, known: Set[Expr], writer: Functional) -> list[Code | None]:
    return [
        writer.evaluate(size, Scope()).code if size and size.free <= known else None
        for size in writer.shapes[array]
    ]


def _expect(array: Array, known: Set[Expr], writer: Functional) -> Code:
    """An axis that is exactly a size has that length. Any other may be longer than is used."""
    name, shape = writer.spell(array), writer.shapes[array]
    least = group(length or text(0) for length in _lengths(array, known, writer))
    exact = [axis for axis, size in enumerate(shape) if is_exact(size)]
    args = quoted(name.template), name, writer.dialect.stored(array.type), least
    return call("_expect", *args, exact=numbers(exact) if len(exact) < len(shape) else None)


def _describe(array: Array, known: Set[Expr], writer: Functional) -> str:
    sizes = (_plain(length) if length else "_" for length in _lengths(array, known, writer))
    return f"{writer.spell(array).template}[{', '.join(sizes)}]"


def _own_arrays(writer: Functional) -> Iterator[Code]:
    layout, dialect = writer.layout, writer.dialect
    for table in (table for table in layout.program.tables if table.array in layout.shapes):
        yield writer.bind(table.array, dialect.table(table))
    for temporary in (t for t in layout.program.temporaries if layout.is_input(t.array)):
        shape = group(writer.evaluate(build.maximum(n), Scope()).code for n in temporary.shape)
        yield writer.bind(temporary.array, dialect.zeros(shape, temporary.array.type))


def _plain(code: Code) -> str:
    parts = (
        _plain(a) if a.rank >= need else f"({_plain(a)})"
        for a, need in zip(code.args, code.needs, strict=True)
    )
    return code.template.format(*parts)


def _in_order(named: Iterable[Named], program: Program) -> list[Named]:
    return sorted(named, key=lambda node: program.signature.place_of(node.name))
