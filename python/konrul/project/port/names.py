"""A module's name for each source file."""

from __future__ import annotations

import keyword
import os
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from pathlib import Path

# From inside the package's folder, a module with such a name would hide the real one.
_TAKEN = {*sys.stdlib_module_names, "numpy", "torch", "jax", "pytest", "tests", "conftest"}


def module_names(files: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """The folders below the files' common one become subpackages."""
    paths = {file: Path(os.path.abspath(file)) for file in files}
    root = os.path.commonpath([path.parent for path in paths.values()]) if paths else ""
    given: dict[Path, str] = {}
    siblings = defaultdict[Path, set[str]](set)

    def name(path: Path, wish: str) -> str:
        if path not in given:
            stem = choice = _identifier(wish)
            taken = siblings[path.parent]
            numbered = (f"{stem}_{number}" for number in count(2))
            while choice.casefold() in taken:
                choice = next(numbered)
            taken.add(choice.casefold())
            given[path] = choice
        return given[path]

    def parts(path: Path) -> tuple[str, ...]:
        folders = (Path(root, each) for each in reversed(path.relative_to(root).parents[:-1]))
        return (*(name(folder, folder.name) for folder in folders), name(path, path.stem))

    # A file whose name needs no change has the first claim to it.
    order = sorted(
        paths, key=lambda file: (_identifier(paths[file].stem) != paths[file].stem, file)
    )
    return {file: parts(paths[file]) for file in order}


def _identifier(wish: str) -> str:
    letters = unicodedata.normalize("NFKC", wish)  # as Python reads an import
    name = "".join(c if f"_{c}".isidentifier() else "_" for c in letters)
    if name.startswith("__") or not name.isidentifier():
        name = f"c_{name}"
    return name + "_" * (keyword.iskeyword(name) or name in _TAKEN)
