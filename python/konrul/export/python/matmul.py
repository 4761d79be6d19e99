"""A product of two operands, as a call that reaches BLAS."""

from __future__ import annotations

import string
from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING

from konrul.einsum.expr import ONE
from konrul.einsum.types import Type
from konrul.export.plan.products import Product, in_place
from konrul.export.plan.views import indices_of, strided
from konrul.export.python.code import Code, call, group, infix, numbers, quoted, suffix, text
from konrul.export.python.scope import Axes, Scope, Value

if TYPE_CHECKING:
    from konrul.export.python.vectorise import Vectoriser


def matmul(evaluate: Vectoriser, product: Product, scope: Scope) -> Value:
    if product.is_matrix:
        product = in_place(product)
    batch, rows, columns, inner = map(
        indices_of, (product.batch, product.rows, product.columns, product.inner)
    )
    left, right = (evaluate.array(side, scope) for side in (product.left, product.right))
    if not product.is_matrix:
        return _dot(evaluate, left, right, inner, product.left.type, _is_window(product, scope))
    a = _matrices(evaluate, left, batch, rows, inner, scope)
    b = _matrices(evaluate, right, batch, inner, columns, scope)
    if product.left.type.is_float:
        code = infix("@", a, b, into=evaluate.dialect.spell("matmul"))
    else:
        code = call("_integer_matmul", a, b)
    axes = (*batch, *rows, *columns)
    if len(axes) > len(batch) + 2:
        code = suffix(code, ".reshape{}", group(scope.shape(axes)), cheap=True)
    return Value(code, axes)


def _dot(
    evaluate: Vectoriser, left: Value, right: Value, inner: Axes, kind: Type, window: bool
) -> Value:
    """Memory sets the pace here, so the operands stay as they lie."""
    dialect = evaluate.dialect
    large, small = sorted((left, right), key=lambda value: -len(value.axes))
    kept = tuple(index for index in large.axes if index not in inner)
    if kind.is_float and window and len(small.axes) == 1:
        rows = evaluate.permuted(large, (*kept, *inner)).code
        return Value(call("_sliding_dot", rows, small.code), kept)
    if kind.is_float and len(small.axes) == 1 and (dialect.has_fast_gemv or not kept):
        matrix = evaluate.permuted(large, (*kept, *inner)).code
        return Value(infix("@", matrix, small.code, into=dialect.spell("matmul")), kept)
    if kind.is_float and (len(large.axes), len(small.axes)) == (2, 1):
        matrix = evaluate.permuted(large, (*kept, *inner)).code
        return Value(call("_matvec", matrix, small.code), kept)
    if not dialect.has_fast_gemv:
        dims = numbers(at for at, index in enumerate(large.axes) if index in inner)
        return Value(call("_dot", *evaluate.align([large, small], large.axes), dims), kept)
    if kind.is_float and len(inner) == 1 and large.axes == small.axes == (*kept, *inner):
        return Value(call(f"{dialect.module}.linalg.vecdot", large.code, small.code), kept)
    own = [index for index in kept if index not in small.axes]
    if kind.is_float and len(inner) == len(own) == 1:
        batch = tuple(index for index in kept if index in small.axes)
        matrices = evaluate.permuted(large, (*batch, *own, *inner)).code
        columns = suffix(evaluate.permuted(small, (*batch, *inner)).code, "[..., None]", cheap=True)
        return Value(suffix(infix("@", matrices, columns), "[..., 0]", cheap=True), (*batch, *own))
    letters = dict(zip(large.axes, string.ascii_letters[8:], strict=False))
    a, b, result = ("".join(letters[i] for i in axes) for axes in (large.axes, small.axes, kept))
    spec = quoted(f"{a},{b}->{result}")
    return Value(call(dialect.spell("einsum"), spec, large.code, small.code), kept)


def _is_window(product: Product, scope: Scope) -> bool:
    """Whether an operand's rows overlap, so that BLAS can take them only one at a time."""
    views = (strided(side, scope.indices) for side in (product.left, product.right))
    return any(view and view.strides.count(ONE) > 1 and len(product.inner) == 1 for view in views)


def _matrices(
    evaluate: Vectoriser, value: Value, batch: Axes, down: Axes, across: Axes, scope: Scope
) -> Code:
    (code,) = evaluate.align([value], (*batch, *down, *across))
    if len(down) == len(across) == 1:
        return code
    stack = [scope.axis(index).length if index in value.axes else text(1) for index in batch]
    sizes = [_size(scope.shape(axes)) for axes in (down, across)]
    return suffix(code, ".reshape{}", group([*stack, *sizes]))


def _size(shape: Sequence[Code]) -> Code:
    return reduce(lambda a, b: infix("*", a, b, cheap=True), shape)
