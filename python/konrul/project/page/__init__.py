"""A scan as one self-contained page."""

from __future__ import annotations

import base64
import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import jinja2

from konrul.project.page.excerpts import Excerpt, Excerpts
from konrul.project.reasons import kind_of, unplaced
from konrul.project.results import Finding, Scan
from konrul.results import Status

_CHARTED = 12  # files


@dataclass(frozen=True)
class _Row:
    finding: Finding
    cause: str | None
    excerpt: Excerpt | None


def page(scan: Scan, title: str) -> str:
    excerpts = Excerpts()
    rows = [_Row(f, f.reason and kind_of(f.reason), excerpts.of(f)) for f in scan.ranked]
    script = _resource("page.js")
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    common = _common_folder([each.file for each in scan.functions])
    environment.filters["short"] = lambda path: path.removeprefix(common) or "./"
    environment.filters["unplaced"] = unplaced
    text = environment.from_string(_resource("page.html")).render(
        title=title,
        common=common,
        scan=scan,
        rows=rows,
        statuses=list(Status),
        counts=Counter(each.status for each in scan.functions),
        chart=_busiest(scan.functions),
        causes=Counter(row.cause for row in rows if row.cause).most_common(),
        style=_resource("page.css"),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return text.encode(errors="replace").decode()  # a file's name need not be UTF-8


def _common_folder(paths: Sequence[str]) -> str:
    try:
        folder = os.path.commonpath([os.path.dirname(path) for path in paths])
    except ValueError:  # there are none, or only some are absolute
        return ""
    return os.path.join(folder, "")


def _busiest(functions: Sequence[Finding]) -> list[tuple[str, Counter[Status]]]:
    """By file or, where most files have a single function, by folder."""
    by_file = len({each.file for each in functions}) <= max(_CHARTED, len(functions) // 2)
    by_file |= len({os.path.dirname(each.file) for each in functions}) == 1
    places = defaultdict[str, Counter[Status]](Counter)
    for each in functions:
        places[each.file if by_file else f"{os.path.dirname(each.file)}/"][each.status] += 1
    return sorted(places.items(), key=lambda place: -place[1].total())[:_CHARTED]


def _resource(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")
