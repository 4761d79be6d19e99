"""The files that a compilation depends on, so that it need not be repeated while they stay.

They are those that clang read, and any other that one of its `#include`s could have meant.
"""

from __future__ import annotations

import hashlib
import marshal
import os
import stat
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from konrul.frontend import llvm
from konrul.frontend.clang import CPP_SUFFIXES
from konrul.frontend.flags import faithful
from konrul.project.units import Unit

ENVIRONMENT = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS")
_UNTRACEABLE = (b"__DATE__", b"__TIME__", b"__TIMESTAMP__", b"__has_embed")
_TICK = 2_000_000_000  # nanoseconds, of the coarsest file system's clock
_PATIENCE = 60  # seconds


@dataclass(frozen=True)
class Inputs:
    folders: tuple[str, ...]  # where an `#include` may look
    spellings: tuple[tuple[str, frozenset[str]], ...]  # what it may look for: folder and names
    digest: bytes


class Disk:
    """Looks at each file and folder once."""

    def __init__(self) -> None:
        self._status, self._names = cache(_status), cache(_names)
        self._found = cache(self._find)

    def still_has(self, inputs: Inputs) -> bool:
        return _digest(self.look(inputs.folders, inputs.spellings)) == inputs.digest

    def look(
        self, folders: Sequence[str], spellings: Sequence[tuple[str, frozenset[str]]]
    ) -> list[_Status]:
        return [s for root in folders for each in spellings for s in self._found(root, *each)]

    def _find(self, root: str, inner: str, names: frozenset[str]) -> list[_Status]:
        folder = os.path.join(root, inner)
        present = self._names(folder)
        files = sorted(names if present is None else names & present)
        return [status for name in files if (status := self._status(os.path.join(folder, name)))]


def listing_flags(listing: Path) -> list[str]:
    """Flags that make clang list the files that it reads."""
    options = ("-dependency-file", str(listing), "-MT", "_", "-sys-header-deps")
    return [word for option in options for word in ("-Xclang", option)]


def record(unit: Unit, base: str, listing: Path, start: int) -> Inputs | None:
    """None if there is a doubt: say, a file was saved about the time that the compilation began."""
    here = os.path.join(base, unit.folder or "")
    try:
        files = [Path(here, name) for name in _listed(os.fsdecode(listing.read_bytes()))]
        asked = {name for file in files for name in _asked_for(file.read_bytes())}
        searched = _search_path(base, unit.path.suffix in CPP_SUFFIXES, _placing(unit.flags))
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    roots = {Path(here), *(Path(here, each) for each in searched), *(f.parent for f in files)}
    grouped = defaultdict(set)
    found = {str(f.relative_to(root)) for f in files for root in f.parents if root in roots}
    for inner, name in map(os.path.split, asked | found):
        grouped[inner].add(name)
    folders = tuple(sorted(map(str, roots)))
    spellings = tuple((inner, frozenset(grouped[inner])) for inner in sorted(grouped))
    seen = Disk().look(folders, spellings)
    if any(each.modified > start - _TICK or each.changed >= start for each in seen):
        return None
    complete = {Path(each.path) for each in seen}.issuperset(files)
    return Inputs(folders, spellings, _digest(seen)) if files and complete else None


class _Status(NamedTuple):
    path: str
    size: int
    inode: int
    modified: int
    changed: int


def _status(path: str) -> _Status | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    if stat.S_ISDIR(found.st_mode):
        return None
    return _Status(path, found.st_size, found.st_ino, found.st_mtime_ns, found.st_ctime_ns)


def _names(folder: str) -> frozenset[str] | None:
    """None for a folder that may be entered but not listed."""
    try:
        return frozenset(os.listdir(folder))
    except OSError as error:
        return None if isinstance(error, PermissionError) else frozenset()


def _digest(seen: list[_Status]) -> bytes:
    return hashlib.sha256(marshal.dumps(list(map(tuple, seen)), 2)).digest()


def _listed(rule: str) -> list[str]:
    """The prerequisites of a rule for make."""
    text = rule.partition(":")[2].replace("\\\n", " ").replace("\\ ", "\0")
    return [word.replace("\0", " ").replace("\\#", "#").replace("$$", "$") for word in text.split()]


def _asked_for(text: bytes) -> Iterator[str]:
    """The files whose mere presence matters. clang lists only those that it found."""
    if any(word in text for word in _UNTRACEABLE):
        raise ValueError("it depends on more than files")
    for rest in text.split(b"__has_include")[1:]:
        rest = rest[:4096].removeprefix(b"_next").lstrip(b" \t\r\n\\")
        if rest.startswith(b"("):
            operand = rest[1:].lstrip()
            if not operand.startswith((b"<", b'"')):
                raise ValueError("a macro names the file")
            yield os.fsdecode(operand[1:].partition(b">" if operand[:1] == b"<" else b'"')[0])


def _placing(flags: Sequence[str]) -> tuple[str, ...]:
    """Without those that differ from file to file, or that clang may lack, but add no folder."""
    return tuple(
        flag
        for before, flag in pairwise(["", *faithful(flags)])
        if before == "-Xclang" or flag == "-D" or not flag.startswith(("-D", "-f", "-m"))
    )


@lru_cache(maxsize=256)
def _search_path(base: str, is_cpp: bool, flags: tuple[str, ...]) -> list[str]:
    """The folders that clang searches, and those that it would if they existed."""
    language = "c++" if is_cpp else "c"
    command = [str(llvm.tool("clang")), "-x", language, *flags, "-E", "-v", "-"]
    done = subprocess.run(command, cwd=base, input=b"", capture_output=True, timeout=_PATIENCE)
    before, _, rest = os.fsdecode(done.stderr).partition('#include "..." search starts here:\n')
    found, ended, _ = rest.partition("End of search list.")
    if not ended:
        raise ValueError("clang did not list its folders")
    ignored = [line for line in before.splitlines() if line.startswith("ignoring ")]
    return [
        *(line[1:] for line in found.splitlines() if line.startswith(" ")),
        *(line.partition('"')[2][:-1] for line in ignored),
    ]
