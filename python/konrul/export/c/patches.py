"""A fast path, and the text that leads to it from the user's code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from konrul.einsum.expr import Array, NotNull
from konrul.einsum.program import Program
from konrul.errors import Refusal
from konrul.export.c.function import FastPath, Options, fast_path, inputs
from konrul.export.c.syntax import TYPES
from konrul.export.wording import summary


@dataclass(frozen=True)
class Access:
    """How C reaches what a program names by a path."""

    expression: str  # a number, or a pointer to the elements
    through: tuple[str, ...] = ()  # the pointers that it follows
    stored: tuple[str, ...] = ()  # the objects that it reads, and that a store could change


@dataclass(frozen=True)
class Loop:
    """A nest that a program stands for. It sets each variable in `results` through a pointer."""

    text: str
    results: Sequence[tuple[str, str]]  # the variable, and the pointer


@dataclass(frozen=True)
class Site:
    program: Program
    offset: int  # just after the brace that opens the function's body, or at the loop
    access: Callable[[str], Access]
    loop: Loop | None = None
    label: str = ""  # for the user: a position and a name


@dataclass(frozen=True)
class Patch:
    offset: int
    use: str  # on one line, so that the user's lines keep their numbers
    comment: str
    path: FastPath | None  # None if the code is left as it was


def patch(site: Site, options: Options) -> Patch:
    program = site.program
    args, through, spans = _arguments(site)
    name = program.signature.name
    try:
        path = fast_path(program, f"konrul_fast_{name}", spans, options, site.label)
    except Refusal as refusal:
        return Patch(0, "", _comment([f"{name} is left as it was: {refusal.reason}."]), None)
    args = ["&konrul_result"] * bool(program.signature.returns) + args
    test = " && ".join([*through, f"{path.name}({', '.join(args)})"])
    use = _at_loop(site.loop, test, options) if site.loop else _at_entry(program, test, options)
    return Patch(site.offset, use, _comment(summary(program)), path)


def _arguments(site: Site) -> tuple[list[str], list[str], int]:
    """And the pointers that must not be null, and the number of spans in the last argument."""
    args, through, stored = list[str](), list[str](), list[str]()
    for node in inputs(site.program):
        access = site.access(node.name)
        through += access.through
        stored += access.stored
        if isinstance(node, NotNull):
            args.append(f"{access.expression} != 0")
        else:
            args.append("(void *)" * isinstance(node, Array) + access.expression)
    spans = [f"{{(const char *)&{it}, (const char *)(&{it} + 1)}}" for it in dict.fromkeys(stored)]
    args += [f"(const konrul_span[]){{{', '.join(spans)}}}"] * bool(spans)
    return args, list(dict.fromkeys(through)), len(spans)


def _at_entry(program: Program, test: str, options: Options) -> str:
    signature = program.signature
    leave = "return konrul_result;" if signature.returns else "return;"
    if options.check:  # while a comparison is due, every fast path declines
        original = f"{signature.name}({', '.join(signature.parameters)})"
        original = "konrul_result = " * bool(signature.returns) + original
        leave = f"{{ {original}; konrul_compare(); {leave} }}"
    if signature.returns:
        return f" {{ {TYPES[signature.returns]} konrul_result; if ({test}) {leave} }}"
    return f" if ({test}) {leave}"


def _at_loop(loop: Loop, test: str, options: Options) -> str:
    """The variables are copied, because taking their addresses would slow the original loops."""
    if loop.results or options.check:
        results = loop.results
        copies = "".join(f"__typeof__({it}) {to}[1] = {{{it}}}; " for it, to in results)
        done = "".join(f"{it} = *{to}; " for it, to in results)
        if options.check:
            kept = "".join(f"*{to} = {it}; " for it, to in results)
            done = f"{loop.text} {kept}konrul_compare(); "
        test = (
            f"__extension__ ({{ {copies}int konrul_done = {test}; "
            f"if (konrul_done) {{ {done}}} konrul_done; }})"
        )
    return f"if ({test}) {{}} else "


def _comment(lines: Sequence[str]) -> str:
    safe = (line.replace("*/", "* /").replace("/*", "/ *") for line in lines)
    return "/* " + "\n   ".join(safe) + " */"
