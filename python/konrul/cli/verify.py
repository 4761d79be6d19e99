"""`konrul verify`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

import konrul
from konrul.results import TIMEOUT, Answer

if TYPE_CHECKING:
    from konrul.cli import Commands

_EXAMPLES = """examples:
  konrul verify kernel.c -f matmul 'C[i,j] = A[i,k] * B[k,j]'
  konrul verify kernel.c -f dot 'return x[i] * y[i]' -- -Iinclude

The exit status is 0 if they are equivalent, 1 if that is not shown, and 2 on bad input.
"""
_HEADINGS = {
    Answer.EQUIVALENT: "equivalent: proved for all data and all sizes",
    Answer.DIFFERENT: "different, on this input:",
    Answer.NOT_SHOWN: "not shown: neither a proof nor a counterexample was found",
}


def register(commands: Commands) -> None:
    summary = "prove that an einsum is a function, or find an input on which they differ"
    parser = commands.add_parser("verify", help=summary, description=summary, epilog=_EXAMPLES)
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="C, or LLVM IR with debug information")
    add("-f", "--function", required=True, metavar="NAME")
    add("einsum", metavar="EINSUM", help="written with the function's own names")
    add("--json", action="store_true", help="print the answer as one JSON object")
    add("--timeout", type=float, default=TIMEOUT, metavar="SECONDS")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    verdict = konrul.check(
        options.file, options.function, options.einsum, flags=options.flags, timeout=options.timeout
    )
    equivalent = verdict.answer is Answer.EQUIVALENT
    if options.json:
        print(json.dumps({"version": 1, "answer": verdict.answer, "details": verdict.details}))
    else:
        print(_HEADINGS[verdict.answer])
        for detail in verdict.details:
            print(f"  {'provided that ' * equivalent}{detail}")
    return 0 if equivalent else 1
