"""`konrul bench`."""

from __future__ import annotations

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from konrul.errors import Refusal

if TYPE_CHECKING:
    from konrul.cli import Commands

_EXAMPLES = """examples:
  konrul bench kernel.c -f matmul
  konrul bench kernel.c -f matmul --to torch --set m=512 --set n=512 --set k=64

The original is built by $CC, or gcc, with -O3 -march=native. The spread is how far the median run
is above the best. The exit status is 1 if the function does not lift or a result disagrees.
"""


def register(commands: Commands) -> None:
    summary = "time the lifted code beside the original"
    parser = commands.add_parser("bench", help=summary, description=summary, epilog=_EXAMPLES)
    add = parser.add_argument
    add("file", type=Path, metavar="FILE")
    add("-f", "--function", required=True, metavar="NAME")
    add("--to", action="append", choices=["c", "numpy", "torch"], help="default: all that can run")
    add("--set", action="append", default=[], type=setting, metavar="NAME=VALUE", help="a scalar")
    parser.set_defaults(run=run)


def setting(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    return name, int(value) if value.lstrip("-").isdigit() else float(value)


def run(options: argparse.Namespace) -> int:
    from konrul.bench import bench

    targets = options.to or ["c", "numpy", *["torch"] * bool(find_spec("torch"))]
    try:
        result = bench(
            options.file,
            options.function,
            targets=targets,
            settings=dict(options.set),
            flags=options.flags,
        )
    except Refusal as refusal:
        print(f"{refusal} [{options.function}: not lifted]", file=sys.stderr)
        return 1
    print(options.function, *(f"{name}={value}" for name, value in result.settings.items()))
    print(f"{'':10}{'best':>12}{'spread':>8}{'speed-up':>10}")
    for timing in (result.original, *result.targets):
        speedup = f"{result.original.best / timing.best:.2f}x" if timing.agrees else "DISAGREES"
        print(f"{timing.name:10}{timing.best * 1e3:9.3f} ms{timing.spread:8.0%}{speedup:>10}")
    return int(not all(timing.agrees for timing in result.targets))
