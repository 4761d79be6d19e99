"""`konrul scan`."""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import konrul
from konrul.cli.output import progress_bar
from konrul.project.reasons import kind_of
from konrul.results import Lift, Scan, Status

if TYPE_CHECKING:
    from konrul.cli import Commands

_EXAMPLES = """examples:
  konrul scan src -- -DNDEBUG
  konrul scan build/compile_commands.json --json

The exit status is 0 whatever is found, and 2 on bad input.
"""


def register(commands: Commands) -> None:
    summary = "find the functions of a project that are tensor operations"
    parser = commands.add_parser("scan", help=summary, description=summary, epilog=_EXAMPLES)
    add = parser.add_argument
    add("path", type=Path, metavar="PATH", help="a folder, or a compile_commands.json")
    add("--json", action="store_true", help="print a report as one JSON object")
    add("-j", "--jobs", type=int, metavar="N", help="default: one for each core")
    add("--timeout", type=float, default=120, metavar="SECONDS", help="for each function")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    with progress_bar("Scanning") as progress:
        found = konrul.scan(
            options.path,
            flags=options.flags,
            jobs=options.jobs,
            timeout=options.timeout,
            progress=progress,
        )
    lines = [json.dumps(found.to_json())] if options.json else _summary(found)
    sys.stdout.buffer.write("".join(f"{x}\n" for x in lines).encode(errors="surrogateescape"))
    return 0


def _summary(found: Scan) -> Iterator[str]:
    lifted = [each for each in found.functions if each.status is Status.LIFTED]
    for each in sorted(lifted, key=_indices, reverse=True):
        yield f"{each.name} ({each.file}:{each.line})"
        yield from (f"    {line}" for line in each.einsum[:3])
        if len(each.einsum) > 3:
            yield "    ..."
    if reasons := Counter(kind_of(each.reason) for each in found.functions if each.reason):
        yield "\nnot lifted whole:"
        yield from (f"{count:5}  {reason}" for reason, count in reasons.most_common())
    if found.unread:
        yield "\nnot compiled:"
        yield from (f"    {each.file}: {each.reason}" for each in found.unread)
    counts = Counter(each.status for each in found.functions)
    yield (
        f"\nlifted: {len(lifted)}, partial: {counts[Status.PARTIAL]}, "
        f"refused: {counts[Status.REFUSED]}, files not compiled: {len(found.unread)}"
    )


def _indices(function: Lift) -> int:
    """The most that one line has. The work grows as a size to this power."""
    return max(len(set(re.findall(r"(?<=[\[,])\w+(?=[,\]])", line))) for line in function.einsum)
