"""The user's C file, with a guarded fast path at the entry of each lifted function.

The new code goes above the user's first line and includes no header, so no macro or declaration
of either can disturb the other. The user's lines keep their numbers.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from konrul.einsum.expr import Array, NotNull
from konrul.einsum.program import Program
from konrul.errors import Refusal
from konrul.export.c.function import Options, fast_path, inputs
from konrul.export.c.syntax import TYPES
from konrul.export.helpers import needed
from konrul.export.wording import summary, wrap

__all__ = ["Access", "Options", "Site", "rewrite"]


@dataclass(frozen=True)
class Access:
    """How C reaches what a program names by a path."""

    expression: str  # a number, or a pointer to the elements
    through: tuple[str, ...] = ()  # the pointers that it follows
    stored: tuple[str, ...] = ()  # the objects that it reads, and that a store could change


@dataclass(frozen=True)
class Site:
    program: Program
    entry: int  # the offset in the file just after the brace that opens the function's body
    access: Callable[[str], Access]


def rewrite(source: bytes, sites: Sequence[Site], options: Options) -> bytes:
    functions, insertions = [], []
    for site in sites:
        name = site.program.signature.name
        try:
            definition, use = _fast_path(site, f"konrul_fast_{name}", options)
        except Refusal as refusal:
            functions.append(f"/* {name} is left as it was: {refusal.reason}. */")
            continue
        comment = [line.replace("*/", "* /").replace("/*", "/ *") for line in summary(site.program)]
        functions.append("\n".join(["/* " + "\n   ".join(comment) + " */", *definition]))
        insertions.append((site.entry, use))
    for entry, use in sorted(insertions, reverse=True):
        source = source[:entry] + use.encode() + source[entry:]
    helpers = _helpers()
    used = [helpers[name] for name in needed(helpers, functions)]
    parts = [helpers["(begin)"], *used, *functions, helpers["(end)"]] if insertions else functions
    prelude = "\n\n".join([*parts, "#line 1\n"]).encode()
    mark = codecs.BOM_UTF8 * source.startswith(codecs.BOM_UTF8)
    return mark + prelude + source[len(mark) :]


def _fast_path(site: Site, name: str, options: Options) -> tuple[list[str], str]:
    """The definition, and the statement that calls it."""
    program, args, through, stored = site.program, list[str](), list[str](), list[str]()
    for node in inputs(program):
        access = site.access(node.name)
        through += access.through
        stored += access.stored
        if isinstance(node, NotNull):
            args.append(f"{access.expression} != 0")
        else:
            args.append(
                f"(void *){access.expression}" if isinstance(node, Array) else access.expression
            )
    if spans := [
        f"{{(const char *)&{it}, (const char *)(&{it} + 1)}}" for it in dict.fromkeys(stored)
    ]:
        args.append(f"(const konrul_span[]){{{', '.join(spans)}}}")
    returns = program.signature.returns
    attempt = f"{name}({', '.join(['&konrul_result'] * bool(returns) + args)})"
    test = " && ".join([*dict.fromkeys(through), attempt])
    use = f" if ({test}) return;"
    if returns:
        use = f" {{ {TYPES[returns]} konrul_result; if ({test}) return konrul_result; }}"
    lines = fast_path(program, name, len(spans), options)
    return [part for line in lines for part in ([line] if "#pragma" in line else wrap(line))], use


@cache
def _helpers() -> dict[str, str]:
    """The parts of the run-time file, each under the name that its first line gives."""
    parts = re.split(r"(?m)^//: (\S+)\n", (files(__package__) / "runtime.c").read_text())
    return {name: part.strip() for name, part in zip(parts[1::2], parts[2::2], strict=True)}
