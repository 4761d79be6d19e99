"""Kernels of no known shape: loops, branches and assignments, nested at random over few names.

They make stores, loads and scalars meet across loops, where forwarding and staging can go wrong.
"""

from fuzz.loops import loop
from fuzz.terms import EXTENTS


def block(kernel, indices=(), depth=0, test=None):
    """`kernel` is the one being written. One `test` recurs, so that branches are correlated."""
    if test is None or kernel.maybe(0.2):
        test = kernel.condition(indices)
    count = kernel.pick(1, 2, 2, 3) if depth < 2 else kernel.pick(1, 1, 2)
    return " ".join(_statement(kernel, indices, depth, test) for _ in range(count))


def _statement(kernel, indices, depth, test):
    if len(indices) < 2 and depth < 3 and kernel.maybe(0.4 if indices else 0.75):
        return _loop(kernel, indices, depth, test)
    if depth < 3 and kernel.maybe(0.2):
        head = kernel.pick(test, test, f"!({test})")
        return f"if ({head}) {{ {block(kernel, indices, depth + 2, test)} }}"
    scalars = [kernel.local("s"), kernel.local("r")]
    own = indices[-1:] if kernel.maybe(0.7) else indices
    operands = [*scalars, *(kernel.element(array, own) for array in "yyzzab")]
    value = kernel.pick(*operands)
    if kernel.maybe(0.6):
        value += f" {kernel.pick(*'++-')} {kernel.pick(*operands, '1', *indices)}"
    kernel.result = kernel.result or kernel.pick(None, None, *scalars)
    return f"{kernel.pick(*operands[:6])} {kernel.pick('=', '=', '+=')} {value};"


def _loop(kernel, indices, depth, test):
    index = "i" if "i" not in indices and (indices or kernel.maybe(0.6)) else "j"
    index = "p" if index in indices else index
    body = block(kernel, (*indices, index), depth + 1, test)
    rest = f"{kernel.element('y', (index,))} += 1;"
    extent = kernel.pick(*[EXTENTS[index]] * 6, "2", *indices)
    return kernel.pick(
        *[loop(kernel.chance, index, extent, body, kernel.size)] * 8,
        f"{{ int {index} = 0; do {{ {body} }} while (++{index} < {extent}); }}",
        f"for (int {index} = 0;; {index}++) {{ {body} if ({index} >= {extent}) break; {rest} }}",
    )
