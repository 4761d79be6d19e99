"""`konrul cc`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from konrul.cc.settings import Settings
from konrul.cc.wrapper import wrap
from konrul.errors import InputError

if TYPE_CHECKING:
    from konrul.cli import Commands

_EXAMPLES = """examples:
  make CC="konrul cc gcc"
  cmake -B build "-DCMAKE_C_COMPILER_LAUNCHER=konrul;cc"
  konrul cc --check --exclude 'test_*' clang -O2 main.c

The diagnostics and the exit status are the compiler's.
"""


def register(commands: Commands) -> None:
    summary = "compile as a compiler would, with lifted kernels swapped in"
    parser = commands.add_parser("cc", help=summary, description=summary, epilog=_EXAMPLES)
    add = parser.add_argument
    add("--exclude", action="append", default=[], metavar="NAME", help="a function, or a pattern")
    add("--exclude-file", action="append", default=[], metavar="FILE", help="or a pattern")
    add("--blas", default=Settings.blas, metavar="LIBRARY", help="a name, a path, or 'none'")
    add("--keep-order", action="store_true", help="change no bit of any result")
    add("--check", action="store_true", help="run both versions, and report differences")
    add("--timeout", type=float, default=Settings.timeout, metavar="SECONDS", help="a function")
    add("--verbose", action="store_true", help="say what becomes of each function")
    add("command", nargs=argparse.REMAINDER, metavar="COMPILER ARGS...")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    if not options.command:
        raise InputError("name a compiler, as in: konrul cc gcc -c kernel.c")
    if not options.timeout > 0:
        raise InputError("the timeout must be a positive number of seconds")
    settings = Settings(
        tuple(options.exclude),
        tuple(options.exclude_file),
        None if options.blas == "none" else options.blas,
        options.keep_order,
        options.check,
        options.timeout,
    )
    rest = ["--", *options.flags] if options.flags else []
    return wrap([*options.command, *rest], settings, options.verbose)
