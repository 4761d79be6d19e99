"""The source text of each function."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from konrul.project.results import Finding

_MAX_LINES = 400


@dataclass(frozen=True)
class Excerpt:
    lines: list[tuple[int, str]]
    omitted: int
    marked: int | None  # the line that the reason is about


class Excerpts:
    def __init__(self) -> None:
        self._lines = cache(_lines)

    def of(self, finding: Finding) -> Excerpt | None:
        """None if the file has gone, or is no longer long enough."""
        lines = self._lines(Path(finding.units[0].folder or "", finding.file))
        first, last = finding.line, max(finding.line, finding.last_line)
        if not 0 < first <= last <= len(lines):
            return None
        # Debug information ends at the last statement, which may come before the closing brace.
        closing = (
            at for at in range(last, min(last + 4, len(lines) + 1)) if lines[at - 1][:1] == "}"
        )
        if not lines[last - 1].rstrip().endswith("}"):
            last = next(closing, last)
        numbered = list(enumerate(lines[first - 1 : last], first))
        return Excerpt(numbered[:_MAX_LINES], len(numbered[_MAX_LINES:]), _line_of(finding))


def _lines(path: Path) -> list[str]:
    """As clang counts them."""
    try:
        contents = path.read_bytes() if path.is_file() else b""
    except OSError:
        return []
    return [line.decode("utf-8-sig", errors="replace") for line in contents.splitlines()]


def _line_of(finding: Finding) -> int | None:
    position = (finding.reason or "").partition(": ")[0]
    number = position.partition(f"{os.path.basename(finding.file)}:")[2].partition(":")[0]
    return int(number) if number.isdecimal() else None
