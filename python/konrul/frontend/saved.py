"""The first line of a file that the clang plugin saved: its candidates, and how it was compiled."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from konrul.errors import InputError

_MARK = b"// konrul saved "

# Anyone can write a comment, so it may give only flags that name no file and load nothing: those
# that choose the dialect, the layout of types, and the target. The text needs no macro or header.
_DIALECT = re.compile(
    r"-std=[\w+:]+|-fpack-struct=\d+|-fno-builtin(-\w+)?|-mlong-double-\d+"
    r"|-f(no-signed-char|short-enums|wrapv|wrapv-pointer|freestanding|ms-extensions|declspec)"
    r"|-f(blocks|enable-matrix|no-rtti|no-operator-names|no-access-control|(no-)?char8_t)"
    r"|-mms-bitfields|-cl-single-precision-constant"
)
_FRONT_END = re.compile(
    r"-fwchar-type=\w+|-f(no-)?signed-wchar|-fms-layout-compatibility=\w+|-fms-compatibility"
    r"|-flax-vector-conversions=\w+|-fstrict-flex-arrays=\d|-f(template|constexpr)-\w+=\d+"
)
_TARGET = re.compile(r"[\w.+-]+")


@dataclass(frozen=True)
class Saved:
    symbols: tuple[str, ...]
    flags: tuple[str, ...]


def read_saved(path: Path, contents: bytes) -> Saved | None:
    """None for any other file."""
    if not contents.startswith(_MARK):
        return None
    try:
        header = json.loads(contents.partition(b"\n")[0].removeprefix(_MARK))
        return Saved(tuple(map(str, header["candidates"])), tuple(_flags(header["command"])))
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InputError(f"{path}: its first line is damaged: build it again") from None


def _flags(command: Sequence[str]) -> Iterator[str]:
    """The driver's flags for these words of `clang -cc1`."""
    # No macro is expanded twice, and positions keep their whole path.
    yield from ("-undef", "-ffile-compilation-dir=/")
    if "c++" in command or "c++-cpp-output" in command:
        yield "-std=gnu++17"  # clang's default, and not ours
    for word, value in pairwise([*command, ""]):
        if _DIALECT.fullmatch(word):
            yield word
        elif _FRONT_END.fullmatch(word):
            yield from ("-Xclang", word)
        elif word == "-triple" and _TARGET.fullmatch(value):
            yield f"--target={value}"
        elif word in ("-target-cpu", "-target-feature") and _TARGET.fullmatch(value):
            yield from ("-Xclang", word, "-Xclang", value)
