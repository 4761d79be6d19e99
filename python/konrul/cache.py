"""Results kept between runs. The folder may be damaged, deleted or read-only at any time."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_DIGEST = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Entry:
    path: Path

    def read(self) -> bytes | None:
        with suppress(OSError):
            stored = self.path.read_bytes()
            if hashlib.sha256(stored[_DIGEST:]).digest() == stored[:_DIGEST]:
                return stored[_DIGEST:]
        return None

    def write(self, contents: bytes) -> None:
        draft = self.path.with_suffix(f".{os.urandom(8).hex()}")
        with suppress(OSError):
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                draft.write_bytes(hashlib.sha256(contents).digest() + contents)
                draft.replace(self.path)
            finally:
                draft.unlink(missing_ok=True)


def entry_for(*inputs: object) -> Entry | None:
    """The place for what this installation makes of these inputs, if the user has a home."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    key = hashlib.sha256(repr((_installation(), os.getcwd(), inputs)).encode()).hexdigest()
    return Entry(Path(home, "konrul", key)) if os.path.isabs(home) else None


def stamp(path: str | Path) -> tuple[str, int, int]:
    """What changes when a file does."""
    status = os.stat(path)
    return str(path), status.st_mtime_ns, status.st_size


@cache
def _installation() -> list[object]:
    """Our own files, and the versions of the libraries that take part in a lift."""
    own = [file for folder in sys.modules["konrul"].__path__ for file in _files(folder)]
    libraries = [
        name
        for folder in filter(os.path.isdir, sys.path)
        for name in sorted(os.listdir(folder))
        if name.startswith(("llvmlite-", "onnxruntime-", "z3_solver-"))
    ]
    return [*map(stamp, sorted(own)), *libraries]


def _files(root: str) -> Iterator[str]:
    for folder, _, names in os.walk(root):
        yield from (os.path.join(folder, name) for name in names if "__pycache__" not in folder)
