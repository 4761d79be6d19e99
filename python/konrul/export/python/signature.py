"""C's parameters, struct fields and globals, as a Python function sees them."""

from __future__ import annotations

import keyword
from collections.abc import Iterable

from konrul.einsum.expr import Array, Expr, Load, NotNull, Scalar, walk
from konrul.einsum.program import Program
from konrul.einsum.types import Type
from konrul.export.names import Names
from konrul.export.plan.traverse import OWN, mentioned
from konrul.export.python.code import Code, call, choice, infix, quoted, suffix, text
from konrul.export.python.dialects import NumPy

RESERVED = frozenset({*keyword.kwlist, "np", "torch", "jax", "jnp", "math", "builtins"})


def paths(exprs: Iterable[Expr]) -> list[str]:
    named = (node.array if isinstance(node, Load) else node for node in exprs)
    return [
        node.name
        for node in named
        if isinstance(node, Scalar | NotNull)
        or (isinstance(node, Array) and node.storage not in OWN)
    ]


class Parameters:
    def __init__(self, program: Program, dialect: NumPy, names: Names) -> None:
        self.dialect, self.names, exprs = dialect, names, mentioned(program)
        self.positional, result = program.signature.parameters, program.signature.result
        self.lengths = {f"{vector}.size": vector for vector in program.signature.vectors}
        own = [*{array.name.partition(".")[0] for array in program.signature.made}]
        exprs = list(dict.fromkeys([*exprs, *walk(*result.shape)])) if result else exprs
        roots = dict.fromkeys(path.partition(".")[0] for path in paths(exprs))
        self.globals = tuple(root for root in roots if root not in (*self.positional, *own))
        self.spellings = _spell([*self.positional, *self.globals, *own], names)
        self.nullable = {node.name for node in exprs if isinstance(node, NotNull)}
        self.scalars = [node for node in exprs if isinstance(node, Scalar) and "." not in node.name]
        self.widths: dict[Scalar, Code] = {}

    def header(self) -> str:
        stars = ["*"] * bool(self.globals)
        return ", ".join(
            self.spellings.get(p, p) for p in (*self.positional, *stars, *self.globals)
        )

    def member(self, name: str) -> tuple[Code, Code]:
        """A path and the argument that it starts at, for the helpers that follow it themselves."""
        return quoted(name), text(self.spellings[name.partition(".")[0]])

    def path(self, name: str, absent: str = "None") -> Code:
        root, *fields = name.split(".")
        code, present = text(self.spellings[root]), []
        for field in fields:
            if root in self.nullable:
                present.append(infix("is not", code, text("None"), cheap=True))
            root += f".{field}"
            plain = field.isidentifier() and not keyword.iskeyword(field)
            code = (
                suffix(code, f".{field}", cheap=True)
                if plain
                else call("getattr", code, quoted(field))
            )
        for test in reversed(present):
            code = choice(test, code, text(absent))
        return code

    def converted(self, node: Scalar) -> Code:
        if node.name in self.lengths:
            return call(
                "_length", quoted(self.lengths[node.name]), self.path(self.lengths[node.name])
            )
        number = self.path(node.name, "0")
        if node.type.is_float:
            return self.dialect.scalar(number, node.type)
        return call("bool" if node.type is Type.BOOL else "int", number)

    def value(self, node: Scalar | NotNull) -> Code:
        if isinstance(node, NotNull):
            return infix("is not", self.path(node.name), text("None"), cheap=True)
        if node in self.widths:
            return self.widths[node]
        if node in self.scalars:  # converted on entry, under its own name
            return self.path(node.name)
        return self.names.suggest(self.converted(node), node.name)

    def width(self, array: Array) -> Scalar:
        """The length of the rows of a `T **`."""
        node = Scalar(f"{array.name}[]", Type.U32)
        code = call("_width", quoted(array.name), self.path(array.name))
        self.widths[node] = self.names.suggest(code, f"{array.name}_width")
        return node


def _spell(wishes: list[str], names: Names) -> dict[str, str]:
    """The user's names, with an underscore after those that Python or the helpers need."""
    spellings: dict[str, str] = {}
    for wish in wishes:
        name = wish if wish.isidentifier() else names.fresh(wish or "unnamed")
        if wish in RESERVED or wish.startswith("_") or wish == "device":
            while (name := name + "_") in wishes or name in spellings.values():
                pass
        spellings[wish] = name
        names.taken.add(name)
    return spellings
