"""The kernels in `kernels/`. Their `//!` lines name the function, its flags and some calls."""

import platform
import shlex
from dataclasses import dataclass
from pathlib import Path

import konrul
from konrul.frontend.source import choose, read_kernels

KERNELS = Path(__file__).resolve().parent / "kernels"


@dataclass(frozen=True)
class Call:
    """`arguments` is a Python expression in `sizes`, for `calls.arguments_of`."""

    kind: str  # with, edge or large
    arguments: str
    sizes: tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Kernel:
    path: Path
    function: str
    flags: tuple[str, ...]
    must_lift: bool
    calls: tuple[Call, ...]

    @property
    def source(self):
        lines = self.path.read_text().splitlines()
        return "\n".join(line for line in lines if not line.startswith("//!")).strip()

    @property
    def runs_here(self):
        return platform.machine() == "x86_64" or not any(f.startswith("-m") for f in self.flags)

    def lift(self, **options):
        report = konrul.lift(self.path, functions=[self.function], flags=self.flags, **options)
        return report.functions[0]

    def read(self):
        """The front end's view of it."""
        return choose(read_kernels(self.path, [self.function], self.flags), [self.function])[0]


def kernels(group="*"):
    return [k for path in sorted(KERNELS.glob(f"{group}/*.c")) for k in kernels_in(path)]


def kernels_in(path):
    """The function that it names or, if it names none, each one with a loop."""
    header, calls = {}, []
    for line in path.read_text().splitlines():
        if line.startswith("//!"):
            key, _, value = (part.strip() for part in line[3:].partition(":"))
            header[key] = value
            if key in ("with", "edge", "large"):
                calls.append(Call(key, header["args"], tuple(eval(f"dict({value})").items())))
    flags = tuple(shlex.split(header.get("flags", "")))
    names = header.get("lift", header.get("either", "")).split()[:1]
    names = names or [kernel.name for kernel in choose(read_kernels(path, (), flags), ())]
    return [Kernel(path, name, flags, "lift" in header, tuple(calls)) for name in names]
