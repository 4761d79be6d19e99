"""The user's C file, with a guarded fast path before each lifted function body or loop nest.

The new code includes no header, so no macro or declaration of the user's can disturb it. The
user's lines keep their numbers.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from konrul.export.c.function import Options
from konrul.export.c.patches import Access, Loop, Patch, Site, patch
from konrul.export.helpers import needed

__all__ = [
    "Access",
    "Loop",
    "Options",
    "Parts",
    "Patch",
    "Site",
    "in_one_file",
    "in_parts",
    "patch",
]


@dataclass(frozen=True)
class Parts:
    """The fast paths in a file of their own, so that they can have their own flags.

    Every name that the parts share starts with `konrul_`. The library needs `konrul_is_linked()`.
    """

    library: str
    declarations: str  # to go above `source`
    source: bytes


def in_one_file(source: bytes, patches: Sequence[Patch]) -> bytes:
    parts = [
        f"{each.comment}\n{each.path.definition()}" if each.path else each.comment
        for each in patches
    ]
    if any(each.path for each in patches):
        parts = _with_helpers(["(begin)", *parts, "(end)"], "runtime.c")
    prelude = "\n\n".join([*parts, "#line 1\n"]).encode(errors="surrogateescape")
    mark = codecs.BOM_UTF8 * source.startswith(codecs.BOM_UTF8)
    return mark + prelude + _patched(source, patches)[len(mark) :]


def in_parts(source: bytes, patches: Sequence[Patch]) -> Parts:
    paths = [each.path for each in patches if each.path]
    library = ["(begin)", *(path.exported() for path in paths), "(end)"]
    gates = ["(declarations)", *(path.gate() for path in paths)]
    uses = [each.use for each in patches]
    return Parts(
        "\n\n".join(_with_helpers(library, "runtime.c", "library.c")) + "\n",
        "\n\n".join(_with_helpers(gates, "runtime.c", "library.c", also=uses)) + "\n",
        _patched(source, patches),
    )


def _patched(source: bytes, patches: Sequence[Patch]) -> bytes:
    pieces, done = [], 0
    for each in sorted(patches, key=lambda each: each.offset):
        pieces += [source[done : each.offset], each.use.encode(errors="surrogateescape")]
        done = each.offset
    return b"".join([*pieces, source[done:]])


def _with_helpers(parts: Sequence[str], *origins: str, also: Sequence[str] = ()) -> list[str]:
    """The helpers go after the first part. A part that is a helper's name stands for its text."""
    helpers = {name: text for origin in origins for name, text in _helpers(origin).items()}
    first, *rest = (helpers.get(part, part) for part in parts)
    return [first, *(helpers[name] for name in needed(helpers, [*rest, *also])), *rest]


@cache
def _helpers(origin: str) -> dict[str, str]:
    """The parts of a run-time file, each under the name that its first line gives."""
    parts = re.split(r"(?m)^//: (\S+)\n", (files(__package__) / origin).read_text())
    return {name: part.strip() for name, part in zip(parts[1::2], parts[2::2], strict=True)}
