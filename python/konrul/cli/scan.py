"""`konrul scan`."""

from __future__ import annotations

import argparse
import json
import logging
import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import konrul
from konrul.cli.output import check_destination, progress_bar
from konrul.errors import InputError
from konrul.files import replace_file
from konrul.project.port.folder import check_folder
from konrul.project.reasons import kind_of
from konrul.project.results import TARGETS, Scan
from konrul.results import TIMEOUT, Status

if TYPE_CHECKING:
    from konrul.cli import Commands

_EXAMPLES = """examples:
  konrul scan src -- -DNDEBUG
  konrul scan build/compile_commands.json --html report.html
  konrul scan src --to torch -o ported

The exit status is 0 whatever is found, and 2 on bad input.
"""
_LINES = 3  # of each einsum, in the summary


def register(commands: Commands) -> None:
    summary = "find the functions of a project that are tensor operations"
    parser = commands.add_parser("scan", help=summary, description=summary, epilog=_EXAMPLES)
    add = parser.add_argument
    add("path", type=Path, metavar="PATH", help="a folder, or a compile_commands.json")
    add("--json", action="store_true", help="print a report as one JSON object")
    add("--html", type=Path, metavar="OUT", help="write a report as one page")
    add("--to", choices=TARGETS, help="the target of the port, and of the page's code")
    add("-o", "--output", type=Path, metavar="DIR", help="port the project into this package")
    add("-j", "--jobs", type=int, metavar="N", help="default: one for each core")
    add("--dask", metavar="ADDRESS", help="work on the cluster of this scheduler")
    add("--timeout", type=float, default=TIMEOUT, metavar="SECONDS", help="for each function")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    if options.output and not options.to:
        raise InputError(f"-o needs a target: --to {', '.join(TARGETS)}")
    if options.to and not (options.output or options.html):
        raise InputError("--to needs a folder for the port: -o DIR")
    if options.output:
        check_folder(options.output)
    if options.html:
        _check_page(options.html, options.path)
    if options.dask:  # its client would log a traceback for each task that Ctrl-C cancels
        logging.disable()
    with progress_bar("Scanning") as progress:
        found = konrul.scan(
            options.path,
            flags=options.flags,
            to=options.to or (TARGETS[0] if options.html else None),
            port=bool(options.output),
            jobs=options.jobs,
            cluster=options.dask,
            timeout=options.timeout,
            progress=progress,
        )
    if options.html:
        from konrul.project.page import page

        replace_file(options.html, page(found, str(options.path)))
    if options.output:
        from konrul.project.port.package import write_package

        port = write_package(found, options.output)
    lines = [json.dumps(found.to_json())] if options.json else list(_summary(found))
    if options.output and not options.json:
        lines += [
            f"ported: {port.ported}, with tests: {port.tested}, left: {port.left}",
            f"see {options.output / 'TODO.md'}, and run: pytest {shlex.quote(str(options.output))}",
        ]
    sys.stdout.buffer.write("".join(f"{x}\n" for x in lines).encode(errors="surrogateescape"))
    return 0


def _check_page(path: Path, project: Path) -> None:
    from konrul.project.units import SUFFIXES

    check_destination(path, [project])
    if path.exists() and path.resolve().suffix in SUFFIXES:
        raise InputError(f"{path}: the output would overwrite a source file")


def _summary(found: Scan) -> Iterator[str]:
    lifted = [each for each in found.ranked if each.status is Status.LIFTED]
    for each in lifted:
        yield f"{each.name} ({each.file}:{each.line})"
        yield from (f"    {line}" for line in each.einsum[:_LINES])
        if len(each.einsum) > _LINES:
            yield "    ..."
        yield from (f"    # calls {c.name} ({c.file}:{c.line})" for c in each.follows)
    if reasons := Counter(kind_of(each.reason) for each in found.functions if each.reason):
        yield "\nnot lifted whole:"
        yield from (f"{count:5}  {reason}" for reason, count in reasons.most_common())
    if doubts := dict.fromkeys(why for f in found.functions if f.reason for why in f.unfollowed):
        yield "\ncalls not followed:"
        yield from (f"    {why}" for why in doubts)
    if found.unread:
        yield "\nnot compiled:"
        for file, reason in ((each.file, each.reason) for each in found.unread):
            yield f"    {reason}" if reason.startswith(f"{file}:") else f"    {file}: {reason}"
    counts = Counter(each.status for each in found.functions)
    yield (
        f"\nlifted: {len(lifted)}, partial: {counts[Status.PARTIAL]}, "
        f"refused: {counts[Status.REFUSED]}, files not compiled: {len(found.unread)}"
    )
