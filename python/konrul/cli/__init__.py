"""The `konrul` command: a thin layer over the Python API.

Each command is a module with `register(commands)`. It imports what it needs only when it runs.
"""

from __future__ import annotations

import argparse
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn, TypeAlias

from konrul.errors import InputError

Commands: TypeAlias = "argparse._SubParsersAction[Parser]"

_MODULES = ("lift", "verify", "scan", "cc", "bench", "similar", "embed", "setup")
_EXAMPLES = """examples:
  konrul lift kernel.c                        the einsum of each function with a loop
  konrul lift kernel.c --to torch -o fast.py  drop-in PyTorch functions
  make CC="konrul cc gcc"                     build with lifted kernels swapped in
  konrul verify kernel.c -f dot 'return x[i] * y[i]'
"""


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**{"formatter_class": argparse.RawDescriptionHelpFormatter, **options})

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")


def _parser(first: str) -> Parser:
    """With only the command that `first` names, if it names one, which starts sooner."""
    parser = Parser(
        prog="konrul",
        description="Lift C loops to verified einsum and drop-in code.",
        epilog=_EXAMPLES,
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in [first] if first in _MODULES[:-1] else _MODULES:
        import_module(f"konrul.cli.{module}").register(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    gc.set_threshold(50_000)  # imports and expression trees make many objects, and few cycles
    words = list(sys.argv[1:] if arguments is None else arguments)
    cut = words.index("--") if "--" in words else len(words)
    try:
        options = _parser(words[0] if words else "").parse_args(words[:cut])
        options.flags = words[cut + 1 :]
        return int(options.run(options))
    except InputError as error:
        print(f"konrul: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        sys.stdout = sys.stderr  # the reader has gone, so there is nothing left to flush
        return 141
    except KeyboardInterrupt:
        return 130
