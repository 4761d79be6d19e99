"""A whole Python file: the functions, and the helpers that they use."""

from __future__ import annotations

import builtins
import keyword
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from konrul.einsum.program import Program
from konrul.errors import Refusal
from konrul.export.helpers import WORD, needed
from konrul.export.python.dialects import NumPy, Torch
from konrul.export.python.dropin import drop_in
from konrul.export.wording import INDENT, summary, wrap

_DIALECTS = {dialect.name: dialect for dialect in (NumPy(), Torch())}
_IMPORTS = {
    "builtins": "import builtins",
    "contextlib": "import contextlib",
    "math": "import math",
    "os": "import os",
    "ThreadPoolExecutor": "from concurrent.futures import ThreadPoolExecutor",
    "np": "\nimport numpy as np",
    "torch": "\nimport torch",
}


def module(programs: Sequence[Program], target: str) -> str:
    dialect, helpers = _DIALECTS[target], _helpers(target)
    names = [program.signature.name for program in programs]
    for name in names:
        if name in _IMPORTS or name in helpers or not name.isidentifier():
            raise Refusal(f"the {target} code cannot have a function called {name}")
    functions = [_function(program, dialect, names) for program in programs]
    bodies = [body for _, body, _ in functions]
    sources = [_unshadow(helpers[name], names) for name in needed(helpers, bodies)]
    modules = needed(_IMPORTS, [dialect.module, *bodies, *sources])
    imports = "\n".join(_IMPORTS[name] for name in modules).strip()
    parts = [*("".join(function) for function in functions), *sources]
    return "\n\n\n".join([f'"""Lifted from C by KONRUL."""\n\n{imports}', *parts]) + "\n"


def _function(program: Program, dialect: NumPy, siblings: Sequence[str]) -> tuple[str, str, str]:
    """The lines before the body, the body, and the lines after it."""
    name = spelling = program.signature.name
    after = ""
    if keyword.iskeyword(name):
        spelling = f"{name}_"
        after = f'\n\n\nglobals()["{name}"] = {spelling}'
    parameters, lines = drop_in(program, dialect)
    first, *rest = summary(program) or ["Does nothing."]
    doc = [f'"""{first}', *rest, '"""'] if rest else [f'"""{first}"""']
    head = [dialect.decorator, *wrap(f"def {spelling}({parameters}):"), *(INDENT + d for d in doc)]
    body = "".join(f"\n{part}" for line in lines for part in wrap(line))
    return "\n".join(head), _unshadow(body, [*siblings, *WORD.findall(parameters)]), after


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
        for part in source.strip().split("\n\n\n"):
            if found := re.search(r"^(?:def )?(_\w+)", part, re.MULTILINE):
                helpers[found[1]] = part
    return helpers
