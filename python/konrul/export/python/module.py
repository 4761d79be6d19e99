"""A whole Python file: the functions, and the helpers that they use."""

from __future__ import annotations

import builtins
import keyword
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from konrul.einsum.program import Program
from konrul.errors import Refusal
from konrul.export.helpers import WORD, needed
from konrul.export.names import Names
from konrul.export.python.dialects import Jax, NumPy, Torch, TracedTorch
from konrul.export.python.dropin import drop_in
from konrul.export.python.pure import pure
from konrul.export.wording import INDENT, summary, wrap

_DROP_IN = {"numpy": NumPy(), "torch": Torch()}
_PURE = {"numpy": NumPy(), "torch": TracedTorch(), "jax": Jax()}
_IMPORTS = {
    **{name: f"import {name}" for name in ("builtins", "contextlib", "functools", "math", "os")},
    "SimpleNamespace": "from types import SimpleNamespace",
    "ThreadPoolExecutor": "from concurrent.futures import ThreadPoolExecutor",
    "jax": "\nimport jax",
    "jnp": "import jax.numpy as jnp",
    "np": "\nimport numpy as np",
    "torch": "\nimport torch",
}


@dataclass(frozen=True)
class Function:
    decorator: str
    name: str
    parameters: str
    doc: Sequence[str]
    body: Sequence[str]

    def code(self, siblings: Sequence[str]) -> str:
        body = "\n".join(part for line in self.body for part in wrap(line))
        return _unshadow(body, [*siblings, *WORD.findall(self.parameters)])

    def source(self, siblings: Sequence[str]) -> str:
        name = self.name + "_" * keyword.iskeyword(self.name)
        first, *rest = self.doc or ["Does nothing."]
        doc = [f'"""{first}', *rest, '"""'] if rest else [f'"""{first}"""']
        lines = [*wrap(self.decorator), *wrap(f"def {name}({self.parameters}):")]
        lines += [*(INDENT + line for line in doc), self.code(siblings)]
        alias = f'\n\n\nglobals()["{self.name}"] = {name}' * (name != self.name)
        return "\n".join(line.rstrip() for line in lines if line) + alias


def module(programs: Sequence[Program], target: str) -> str:
    helpers, names = _helpers(target), [program.signature.name for program in programs]
    for name in names:
        if name in _IMPORTS or name in helpers or not name.isidentifier():
            raise Refusal(f"the {target} code cannot have a function called {name}")
    taken = Names(names)
    parts = [part for program in programs for part in _functions(program, target, taken)]
    codes = [part.decorator + part.code(names) for part in parts if isinstance(part, Function)]
    sources = [_unshadow(helpers[name], names) for name in needed(helpers, codes)]
    modules = needed(_IMPORTS, [_PURE[target].module, *codes, *sources])
    imports = "\n".join(_IMPORTS[name] for name in modules).strip()
    functions = [part if isinstance(part, str) else part.source(names) for part in parts]
    # A decorator has to come before its use. Otherwise the user's functions are read first.
    ordered = [*sources, *functions] if target == "jax" else [*functions, *sources]
    return "\n\n\n".join([f'"""Lifted from C by KONRUL."""\n\n{imports}', *ordered]) + "\n"


def _functions(program: Program, target: str, names: Names) -> list[Function | str]:
    name, doc = program.signature.name, summary(program)
    if target == "jax":
        form = pure(program, _PURE[target])
        static = ", ".join(f'"{parameter}"' for parameter in form.static)
        parameters = ", ".join(form.parameters)
        return [Function(f"@_jit({static})", name, parameters, [*doc, *form.doc], form.body)]
    dialect = _DROP_IN[target]
    parameters, body = drop_in(program, dialect)
    first = Function(dialect.decorator, name, parameters, doc, body)
    try:
        form = pure(program, _PURE[target])
    except Refusal as refusal:
        return [first, f"# {name} has no pure form: {refusal.reason}."]
    decorator = dialect.decorator * (target == "numpy")
    parameters, doc = ", ".join(form.parameters), form.doc
    return [first, Function(decorator, names.fresh(f"{name}_pure"), parameters, doc, form.body)]


def _unshadow(source: str, names: Sequence[str]) -> str:
    """C may call a function or a parameter `max`, and the code still needs Python's."""
    for name in set(names) & set(vars(builtins)):
        source = re.sub(rf"(?<![\w.]){name}\(", f"builtins.{name}(", source)
    return source


@cache
def _helpers(target: str) -> dict[str, str]:
    """The top-level definitions of the target's run-time files, by name."""
    helpers = {}
    for stem in ("common", target):
        source = (files(__package__) / "runtime" / f"{stem}_helpers.py").read_text()
        for part in re.split(r"\n\n+(?=\S)", source.strip()):
            if found := re.search(r"^(?:def |class )?(_\w+)", part, re.MULTILINE):
                helpers[found[1]] = part
    return helpers
