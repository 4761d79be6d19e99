"""The lifts of files that have not changed. It may be damaged, deleted or read-only at any time."""

from __future__ import annotations

import hashlib
import os
import pickle
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

import konrul
from konrul.frontend import llvm
from konrul.frontend.clang import preprocess
from konrul.project.units import Unit
from konrul.results import Lift

_DIGEST = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Entry:
    path: Path

    def read(self) -> list[Lift] | None:
        with suppress(OSError):
            stored = self.path.read_bytes()
            if hashlib.sha256(stored[_DIGEST:]).digest() == stored[:_DIGEST]:
                return list(pickle.loads(stored[_DIGEST:]))
        return None

    def write(self, lifts: Sequence[Lift]) -> None:
        contents = pickle.dumps([replace(each, program=None) for each in lifts])
        with suppress(OSError):
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self.path.parent, delete=False) as draft:
                draft.write(hashlib.sha256(contents).digest() + contents)
            os.replace(draft.name, self.path)


def entry_for(unit: Unit) -> Entry | None:
    """Keyed on the preprocessed text, so that a changed or newly shadowed header is noticed."""
    text = preprocess(unit.path, unit.flags)
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if text is None or not os.path.isabs(home):
        return None
    parts = (_installation(), unit, os.getcwd(), unit.path.read_bytes(), text)
    return Entry(Path(home, "konrul", hashlib.sha256(repr(parts).encode()).hexdigest()))


@cache
def _installation() -> list[object]:
    """Our own files, clang, and the libraries that take part in a lift."""
    own = (file for file in Path(konrul.__file__).parent.rglob("*") if file.is_file())
    files = sorted(file for file in own if file.suffix != ".pyc")
    files += [llvm.plugin(), llvm.tool("clang")]
    stamps = [(file, file.stat().st_mtime_ns, file.stat().st_size) for file in files]
    return [*stamps, *map(version, ("llvmlite", "onnxruntime", "z3-solver"))]
