"""The functions in files and folders."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from konrul.containment import cores
from konrul.errors import InputError
from konrul.frontend import llvm
from konrul.frontend.source import Kernel, choose, read_kernels
from konrul.similar.results import Skipped

_SUFFIXES = (".c", ".h")  # some libraries keep all their kernels in headers


def read_sources(paths: Sequence[Path], flags: Sequence[str]) -> tuple[list[Kernel], list[Skipped]]:
    """Each function with a loop, and the files that do not compile."""

    def read(file: Path) -> list[Kernel] | Skipped:
        try:
            return choose(read_kernels(file, (), flags), ())
        except InputError as error:
            return Skipped(str(file), None, str(error))

    files: dict[Path, Path] = {}
    for file in (file for path in paths for file in _files(path)):
        files.setdefault(file.resolve(), file)
    llvm.tool("clang")  # a missing compiler is no file's fault
    with ThreadPoolExecutor(cores()) as pool:
        outcomes = list(pool.map(read, files.values()))
    kernels = [kernel for each in outcomes if isinstance(each, list) for kernel in each]
    return kernels, [each for each in outcomes if isinstance(each, Skipped)]


def _files(path: Path) -> list[Path]:
    try:
        path.stat()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not path.is_dir():
        return [path]
    found = sorted(file for file in path.rglob("*") if file.suffix in _SUFFIXES and file.is_file())
    if not found:
        raise InputError(f"{path}: the folder has no C files")
    return found
