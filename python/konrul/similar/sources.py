"""The functions in files and folders."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from konrul.containment import cores
from konrul.errors import InputError
from konrul.frontend import llvm
from konrul.frontend.source import Kernel, choose, read_kernels
from konrul.project.units import Unit, find_units
from konrul.similar.results import Skipped

_ALSO = (".h",)  # some libraries keep all their kernels in headers


def read_sources(paths: Sequence[Path], flags: Sequence[str]) -> tuple[list[Kernel], list[Skipped]]:
    """Each function with a loop, and the files that do not compile."""

    def read(unit: Unit) -> list[Kernel] | Skipped:
        try:
            return choose(read_kernels(unit.path, (), unit.flags), ())
        except InputError as error:
            return Skipped(str(unit.path), None, str(error))

    units: dict[Path, Unit] = {}
    for unit in (unit for path in paths for unit in find_units(path, flags, _ALSO)):
        units.setdefault(unit.path.resolve(), unit)
    llvm.tool("clang")  # a missing compiler is no file's fault
    with ThreadPoolExecutor(cores()) as pool:
        outcomes = list(pool.map(read, units.values()))
    kernels = [kernel for each in outcomes if isinstance(each, list) for kernel in each]
    return kernels, [each for each in outcomes if isinstance(each, Skipped)]
