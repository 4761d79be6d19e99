"""The output of the user's own preprocessor: what is proved is then what their compiler reads."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_MARKER = re.compile(rb'^(# \d+ "(.*)")((?: \d)*)$', re.MULTILINE)
_LOOP = re.compile(rb"\b(for\s*\(|goto\b|while\s*\((?!\s*0\s*\)))")
_DEFINITIONS = rb"define|undef"  # which -g3 keeps
# Written in one compiler's own builtins. Clang has its own intrinsics, and needs no fortifying.
_INTRINSICS = re.compile(rb".*/(\w*intrin\w*\.h|arm_\w+\.h)")
_FORTIFIED = b"_fortified.h"


@dataclass(frozen=True)
class _Run:
    """A line marker, and the text up to the next."""

    marker: re.Match[bytes]
    text: bytes

    @property
    def file(self) -> bytes:
        return self.marker[2]

    @property
    def is_system(self) -> bool:
        return b"3" in self.marker[3]


@dataclass(frozen=True)
class Preprocessed:
    text: bytes

    @property
    def may_loop(self) -> bool:
        return any(_LOOP.search(run.text) for run in self._runs() if not run.is_system)

    @property
    def is_from_gcc(self) -> bool:
        return any(run.file == b"<command-line>" for run in self._runs())

    @property
    def includes_unseen_files(self) -> bool:
        """Through assembly."""
        return b".incbin" in self.text or b".include" in self.text

    @property
    def foreign_word(self) -> str | None:
        """Of an attribute or a pragma that changes gcc's meaning, and that clang passes over."""
        words = ("scalar_storage_order", "wrapv", "single-precision-constant", "rounding-math")
        return next((word for word in words if word.encode() in self.text), None)

    def for_clang(self, has_openmp: bool) -> tuple[bytes, list[str]]:
        """The text, with everything at the same offset and in the main file; and flags for it."""
        pieces, headers, outer = [], dict[bytes, None](), None
        for run in self._runs():
            intrinsics = _INTRINSICS.fullmatch(run.file) if run.is_system else None
            if intrinsics and not outer and b"1" in run.marker[3]:
                headers[intrinsics[1]] = None
            is_foreign = intrinsics or (run.is_system and run.file.endswith(_FORTIFIED))
            pieces.append(run.marker[1].ljust(len(run.marker[0])))
            pieces.append(b" " * (len(run.text) - 1) + b"\n" if is_foreign else run.text)
            outer = intrinsics
        idle = _DEFINITIONS if has_openmp else _DEFINITIONS + rb"|pragma\s+omp"
        text = re.sub(rb"(?m)^#(%s)\b.*" % idle, lambda m: b" " * len(m[0]), b"".join(pieces))
        flags = ["-DKONRUL_GCC"] * self.is_from_gcc
        for header in (Path(__file__).with_name("dialect.h"), *(h.decode() for h in headers)):
            flags += ["-include", str(header)]
        return text.rjust(len(self.text)), flags

    def with_prelude(self, prelude: bytes) -> bytes:
        """It goes after the first markers, which name the file for a debugger."""
        at = next(run.marker.start() for run in self._runs() if run.file == b"<built-in>")
        return self.text[:at] + b'# 1 "<konrul>"\n' + prelude + self.text[at:]

    def _runs(self) -> Iterator[_Run]:
        markers = list(_MARKER.finditer(self.text))
        for marker, after in zip(markers, [*markers[1:], None], strict=False):
            yield _Run(marker, self.text[marker.end() : after and after.start()])
