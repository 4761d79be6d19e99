"""The `c` target: joining what the front end knows of a file to the exporter's fast paths."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from konrul.einsum.program import Program
from konrul.errors import Refusal
from konrul.export import c
from konrul.frontend import entry
from konrul.frontend.ctype import Kind
from konrul.frontend.listing import Listing
from konrul.frontend.source import Kernel


@dataclass(frozen=True)
class Rewriter:
    path: Path
    flags: Sequence[str] = ()
    keep_order: bool = False

    def rewrite(self, lifted: Sequence[tuple[Kernel, Program]]) -> str:
        """The file, with a fast path in each of these functions."""
        sites = []
        for kernel, program in lifted:
            offset = entry.body_offset(self.path, kernel.name, self.flags)
            sites.append(c.Site(program, offset, partial(_access, kernel.listing)))
        options = c.Options(self.keep_order, blas=not _is_a_blas(lifted[0][0]))
        return c.rewrite(self.path.read_bytes(), sites, options).decode(errors="surrogateescape")

    def check(self, kernel: Kernel, program: Program) -> None:
        """Raises `Refusal` if the function cannot be given a fast path that compiles."""
        contents = self.rewrite([(kernel, program)]).encode(errors="surrogateescape")
        if error := entry.first_error(self.path, contents, self.flags):
            raise Refusal(f"with a fast path at its start, the file would not compile: {error}")


def _is_a_blas(kernel: Kernel) -> bool:
    """Whether the file defines a routine that a call of the CBLAS could end up in."""
    names = (row["name"] for row in json.loads(kernel.module.definitions()))
    return any(name.startswith("cblas_") or name in ("sgemm_", "dgemm_") for name in names)


def _access(listing: Listing, path: str) -> c.Access:
    steps = entry.steps(listing, path)
    through = (spelling for spelling, ctype, _ in steps[:-1] if ctype.kind is Kind.POINTER)
    stored = (
        spelling
        for spelling, ctype, reachable in steps
        if reachable and ctype.kind in (Kind.POINTER, Kind.NUMBER)
    )
    spelling, ctype, _ = steps[-1]
    in_place = ctype.kind in (Kind.STRUCT, Kind.COMPLEX)
    return c.Access(f"&{spelling}" if in_place else spelling, tuple(through), tuple(stored))
