"""`konrul lift`."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import konrul
from konrul import export
from konrul.cli.output import check_destination, progress_bar
from konrul.files import replace_file
from konrul.results import TIMEOUT, Lift, Status, Strategy

if TYPE_CHECKING:
    from konrul.cli import Commands

_EXAMPLES = """examples:
  konrul lift kernel.c
  konrul lift kernel.c -f matmul --to torch -o matmul.py
  konrul lift src/blas.c --json -- -Iinclude -DNDEBUG

The exit status is 0 if every function lifted, 1 if one did not, and 2 on bad input.
"""


def register(commands: Commands) -> None:
    summary = "lift C functions to verified einsum, or to drop-in code"
    parser = commands.add_parser("lift", help=summary, description=summary, epilog=_EXAMPLES)
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="C, or LLVM IR with debug information")
    add(
        "-f",
        "--function",
        action="append",
        default=[],
        metavar="NAME",
        help="default: each one with a loop",
    )
    add("--to", choices=["einsum", *export.TARGETS], default="einsum", help="default: einsum")
    add("-o", "--output", type=Path, metavar="OUT", help="default: standard output")
    add("--json", action="store_true", help="print a report as one JSON object")
    add("--strategy", choices=list(map(str, Strategy)), default="edit", help="default: edit")
    add("--guess", metavar="EINSUM", help="start the search from this")
    add("--timeout", type=float, default=TIMEOUT, metavar="SECONDS", help="for each function")
    add("--keep-order", action="store_true", help="with --to c, change no bit of any result")
    add("--explain", action="store_true", help="show the guess, each edit and the evidence")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    if options.output:
        check_destination(options.output, options.files)
    with progress_bar("Lifting") as progress:
        report = konrul.lift(
            *options.files,
            functions=options.function,
            to=options.to,
            flags=options.flags,
            strategy=options.strategy,
            guess=options.guess,
            timeout=options.timeout,
            keep_order=options.keep_order,
            progress=progress,
        )
    for function in report.functions:
        if options.explain:
            print(*_explanation(function), sep="\n", file=sys.stderr)
        if function.reason and not options.json:
            outcome = "not lifted" if function.status is Status.REFUSED else "partly lifted"
            print(f"{function.reason} [{function.name}: {outcome}]", file=sys.stderr)
    if not report.functions:
        print("konrul: no function has a loop; name one with -f", file=sys.stderr)
    if options.output and report.code:
        check_destination(options.output, [Path(function.file) for function in report.functions])
        replace_file(options.output, report.code)
    if options.json:
        homeless = {"code": report.code} if options.to != "einsum" and not options.output else {}
        print(json.dumps(report.to_json() | homeless))
    elif not options.output:
        sys.stdout.buffer.write(report.code.encode(errors="surrogateescape"))
    return 0 if report.complete else 1


def _explanation(function: Lift) -> Iterator[str]:
    yield f"{function.name} ({function.file}:{function.line})"
    for number, step in enumerate(function.steps, 1):
        yield f"  {number}. {step.origin}"
        yield from (f"       {line}" for line in step.einsum.splitlines())
        if step.similarity:
            yield "       similarity: variables {:.2f}, indices {:.2f}, operators {:.2f}".format(
                *step.similarity
            )
        if step.accepted is not None and step.origin != "behaviour":
            yield f"       {'accepted' if step.accepted else 'rejected'} by the verifier"
    if function.evidence:
        yield f"  evidence: {function.evidence}, for all data and all sizes"
        yield from (f"    provided that {condition}" for condition in function.preconditions)
