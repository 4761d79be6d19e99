"""The `konrul` command: a thin layer over the Python API.

Each command is a module with `register(commands)`. It imports what it needs only when it runs.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn, TypeAlias

from konrul.errors import InputError

Commands: TypeAlias = "argparse._SubParsersAction[Parser]"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")


def _parser() -> Parser:
    parser = Parser(prog="konrul", description="Lift C loops to verified einsum and drop-in code.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for command in ():
        command.register(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    cut = words.index("--") if "--" in words else len(words)
    try:
        options = _parser().parse_args(words[:cut])
        options.flags = words[cut + 1 :]
        return int(options.run(options))
    except InputError as error:
        print(f"konrul: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
