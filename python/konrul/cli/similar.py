"""`konrul similar`."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import konrul
from konrul.cli.output import progress_bar

if TYPE_CHECKING:
    from konrul.cli import Commands
    from konrul.similar import Similarities

_EXAMPLES = """examples:
  konrul similar src
  konrul similar old/dsp.c new/dsp.c --json -- -Iinclude

The exit status is 0 whatever is found, and 2 on bad input.
"""


def register(commands: Commands) -> None:
    summary = "find the functions that compute the same thing, or nearly the same"
    parser = commands.add_parser("similar", help=summary, description=summary, epilog=_EXAMPLES)
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="a C file, or a folder of them")
    add("--json", action="store_true", help="print a report as one JSON object")
    add("--within", type=float, default=0.25, metavar="DISTANCE", help="of a near miss, up to 1")
    add("--timeout", type=float, default=30, metavar="SECONDS", help="for each function or pair")
    add("--explain", action="store_true", help="show the preconditions of each proof")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    with progress_bar("Comparing") as progress:
        found = konrul.find_similar(
            *options.paths,
            flags=options.flags,
            within=options.within,
            timeout=options.timeout,
            progress=progress,
        )
    if options.json:
        print(json.dumps(found.to_json()))
        return 0
    for each in found.skipped:
        print(f"{each.reason} [{each.name or each.file}: not compared]", file=sys.stderr)
    text = "".join(f"{line}\n" for line in _lines(found, options.explain))
    sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    return 0


def _lines(found: Similarities, explain: bool) -> Iterator[str]:
    for group in found.groups:
        yield "proved the same:"
        for member in group:
            renamed = ", ".join(f"{a} as {b}" for a, b in member.arguments if a != b)
            yield f"  {member.function}{renamed and ', with '}{renamed}"
            if explain:
                yield from (f"    provided that {each}" for each in member.preconditions)
        yield ""
    if found.near_misses:
        yield "near misses, by distance:"
        yield from (f"  {m.distance:.4f}  {m.first}  {m.second}" for m in found.near_misses)
        yield ""
    yield (
        f"functions compared: {found.compared}, groups: {len(found.groups)}, "
        f"near misses: {len(found.near_misses)}, skipped: {len(found.skipped)}"
    )
