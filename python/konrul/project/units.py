"""A project's source files, each with its own flags."""

from __future__ import annotations

import json
import os
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path
from typing import Any

from konrul.errors import InputError
from konrul.files import with_responses

FOLDER = "-working-directory="
_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".C")
_HEADERS = (".h", ".hh", ".hpp")
_PRECOMPILING = {"c-header", "c++-header", "-xc-header", "-xc++-header"}
SUFFIXES = (*_SOURCES, *_HEADERS)


@dataclass(frozen=True)
class Unit:
    path: Path
    flags: tuple[str, ...]

    @property
    def folder(self) -> str | None:
        """Where its build runs the compiler, if that is known."""
        return next((f.removeprefix(FOLDER) for f in self.flags if f.startswith(FOLDER)), None)


def find_units(path: Path, flags: Sequence[str], also: Sequence[str] = ()) -> list[Unit]:
    """`path` is a folder, a compilation database or one source file. `flags` are added to all.

    In a folder, files whose suffixes are in `also` count as sources too.
    """
    try:
        if path.is_dir():
            units = _in_folder(path, (*_SOURCES, *also))
        elif path.suffix.lower() == ".json":
            units = _in_database(path)
        else:
            path.stat()
            units = [Unit(path, ())]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not units:
        raise InputError(f"{path}: it has no C or C++ files")
    added = tuple(with_responses(flags, Path()))
    return [Unit(unit.path, (*unit.flags, *added)) for unit in dict.fromkeys(units)]


def _in_folder(root: Path, suffixes: Sequence[str]) -> list[Unit]:
    files = sorted(
        file
        for file in root.rglob("*")
        if file.suffix in SUFFIXES
        and not any(part.startswith(".") for part in file.relative_to(root).parts)
        and file.is_file()
    )
    folders = _header_folders(root, [file for file in files if file.suffix in _HEADERS])
    flags = tuple(word for folder in folders for word in ("-idirafter", str(folder)))
    return [Unit(file, flags) for file in files if file.suffix in suffixes]


def _header_folders(root: Path, headers: Sequence[Path]) -> list[Path]:
    """Those that lead to a header, unless an `#include` could then mean either of two."""
    routes = [
        (folder, header.relative_to(folder))
        for header in headers
        for folder in header.parents
        if folder.is_relative_to(root)
    ]
    meanings = Counter(spelling for _, spelling in routes)
    ambiguous = {folder for folder, spelling in routes if meanings[spelling] > 1}
    return sorted({folder for folder, _ in routes} - ambiguous)


def _in_database(path: Path) -> list[Unit]:
    try:
        units = [_unit(entry, path.parent) for entry in json.loads(path.read_bytes())]
    except KeyError as error:
        raise InputError(f"{path}: an entry has no {error}") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not a compilation database: {error}") from None
    # CMake precompiles a header by way of a `.c` file.
    return [u for u in units if u.path.suffix in _SOURCES and _PRECOMPILING.isdisjoint(u.flags)]


def _unit(entry: Any, base: Path) -> Unit:
    folder = Path(os.path.realpath(base / entry["directory"]))
    source = folder / entry["file"]
    words = entry.get("arguments") or shlex.split(entry["command"] or "")
    if not words or isinstance(words, str):
        raise ValueError(f"the entry of {source} has no command, or no list of arguments")
    if "\0" in "".join([str(source), *words]):
        raise ValueError("an entry has a null character")
    if "--mode=compile" in words:  # libtool's own options come first
        words = words[words.index("--mode=compile") + 1 :]
    arguments = dropwhile(lambda word: not word.startswith(("-", "@")), words)  # past any launcher
    flags = (
        word
        for word in with_responses(arguments, folder)
        if word != "--" and os.path.normpath(folder / word) != os.path.normpath(source)
    )
    return Unit(source, (f"{FOLDER}{folder}", *flags))
