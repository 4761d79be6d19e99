"""The `c` target: joining what the front end knows of a file to the exporter's fast paths."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from konrul.containment import Failure, map_contained
from konrul.einsum.program import Program
from konrul.errors import InputError, Refusal
from konrul.export import c
from konrul.frontend import clang, paths
from konrul.frontend.ast import Node, read_function
from konrul.frontend.ctype import Kind
from konrul.frontend.extract import RESULT, Nest, extract_nests
from konrul.frontend.listing import Listing
from konrul.frontend.source import Kernel, read_kernels
from konrul.lifting import lift_kernel, refused, withdrawn
from konrul.results import Lift, Report, Status, Strategy

_LIBC = frozenset({"memset", "memcpy", "memmove", "malloc", "free"})

Lifter = Callable[[Kernel], Lift]


@dataclass(frozen=True)
class Outcome:
    lift: Lift
    patches: Sequence[c.Patch] = ()  # for the function or, failing that, for some of its nests
    failed: bool = False  # by a crash, or for want of time or memory


@dataclass(frozen=True)
class Rewriter:
    path: Path
    flags: Sequence[str] = ()
    options: c.Options = field(default_factory=c.Options)

    def rewrite(self, lifted: Sequence[tuple[Kernel, Program]]) -> str:
        """The file, with a fast path in each of these functions."""
        return self._text([each for pair in lifted for each in self._whole(*pair)])

    def report(
        self,
        kernels: Sequence[Kernel],
        lifter: Lifter,
        timeout: float,
        progress: Callable[[int, int], None] | None,
    ) -> Report:
        """Lift these functions of the file, and rewrite it so far as it then still compiles."""
        outcomes = self.outcomes(kernels, lifter, timeout, progress)
        if self._first_error(outcomes):
            outcomes = list(map(self._compilable, kernels, outcomes))
        patches = [patch for outcome in outcomes for patch in outcome.patches]
        code = self._text(patches) if patches else ""
        return Report(tuple(outcome.lift for outcome in outcomes), code)

    def outcomes(
        self,
        kernels: Sequence[Kernel],
        lifter: Lifter,
        timeout: float,
        progress: Callable[[int, int], None] | None = None,
    ) -> list[Outcome]:
        results = map_contained(partial(self._outcome, lifter), kernels, timeout, progress)
        return [
            Outcome(refused(kernel, each.reason), failed=True)
            if isinstance(each, Failure)
            else each
            for kernel, each in zip(kernels, results, strict=True)
        ]

    def _outcome(self, lifter: Lifter, kernel: Kernel) -> Outcome:
        lift = lifter(kernel)
        try:
            if own := _LIBC.intersection(_defined(kernel)):
                raise Refusal(f"the file defines {min(own)}, which a fast path may call")
            if lift.program:
                return Outcome(lift, self._whole(kernel, lift.program))
            function = read_function(self.path, kernel.name, self.flags)
            found = extract_nests(function, self.path.read_bytes())
            nests = list(self._nests(kernel, function, found))
        except Refusal as refusal:
            return Outcome(withdrawn(kernel, lift, refusal.reason) if lift.program else lift)
        if nests and not lift.einsum:
            lines = tuple(line.replace(RESULT, "") for each, _ in nests for line in each.einsum)
            lift = replace(lift, status=Status.PARTIAL, einsum=lines)
        return Outcome(lift, [patch for _, patch in nests])

    def _compilable(self, kernel: Kernel, outcome: Outcome) -> Outcome:
        if not (error := self._first_error([outcome])):
            return outcome
        reason = f"with a fast path, the file would not compile: {error}"
        return Outcome(withdrawn(kernel, outcome.lift, reason))

    def _text(self, patches: Sequence[c.Patch]) -> str:
        return c.in_one_file(self.path.read_bytes(), patches).decode(errors="surrogateescape")

    def _first_error(self, outcomes: Sequence[Outcome]) -> str | None:
        if not (patches := [patch for outcome in outcomes for patch in outcome.patches]):
            return None
        with clang.replaced(self.path, c.in_one_file(self.path.read_bytes(), patches)) as overlay:
            error = clang.first_error(self.path, [*self.flags, *overlay])
        return error and error.rpartition("error: ")[2]

    def _whole(self, kernel: Kernel, program: Program) -> list[c.Patch]:
        function = read_function(self.path, kernel.name, self.flags)
        brace = function.children[-1].first
        access = partial(_access, kernel.listing, ())
        site = c.Site(program, brace.offset + brace.length, access, None, _label(kernel))
        if (whole := c.patch(site, self._options(kernel))).path:
            return [whole]
        # What stood in the way is in one nest, and looking deeper would meet it again.
        nests = extract_nests(function, self.path.read_bytes())
        outer = [nest for nest in nests if sum(each.contains(nest) for each in nests) == 1]
        others = self._nests(kernel, function, outer if len(outer) > 1 else [])
        return [patch for _, patch in others] or [whole]

    def _nests(
        self, kernel: Kernel, function: Node, nests: Sequence[Nest]
    ) -> Iterator[tuple[Lift, c.Patch]]:
        source, end = self.path.read_bytes(), function.children[-1].last.offset + 1
        if not nests:
            return
        copies = b"".join(nest.definition for nest in nests)
        try:
            with clang.replaced(self.path, source[:end] + copies + source[end:]) as overlay:
                names = [nest.name for nest in nests]
                kernels = {
                    k.name: k for k in read_kernels(self.path, names, [*self.flags, *overlay])
                }
        except InputError:  # a type may have no name that can be written out here
            return
        done: list[Nest] = []
        for nest in nests:
            if not any(outer.contains(nest) for outer in done):
                lift = lift_kernel(copy := kernels[nest.name], Strategy.NO_GUESS, or_nests=False)
                if lift.program and nest.hiding.isdisjoint(_globals(copy.listing)):
                    results = [(name, RESULT + name) for name in nest.results]
                    text = source[nest.start : nest.stop].decode(errors="surrogateescape")
                    access = partial(_access, copy.listing, nest.reachable)
                    site = c.Site(
                        lift.program, nest.start, access, c.Loop(text, results), _label(kernel)
                    )
                    if (patch := c.patch(site, self._options(kernel))).path:
                        yield lift, patch
                        done.append(nest)

    def _options(self, kernel: Kernel) -> c.Options:
        """A call of the CBLAS must not end up in the file itself."""
        is_a_blas = not self.options.loads_blas and any(
            name.startswith("cblas_") or name in ("sgemm_", "dgemm_") for name in _defined(kernel)
        )
        return replace(self.options, blas=self.options.blas and not is_a_blas)


def _globals(listing: Listing) -> list[str]:
    return [each.variable.name for each in listing.globals if each.variable]


def _label(kernel: Kernel) -> str:
    return f"{kernel.position}: {kernel.name}"


def _defined(kernel: Kernel) -> list[str]:
    """The functions of its file."""
    return [row["name"] for row in json.loads(kernel.module.definitions())]


def _access(listing: Listing, exposed: Collection[str], path: str) -> c.Access:
    steps = paths.steps(listing, path, exposed)
    through = (spelling for spelling, ctype, _ in steps[:-1] if ctype.kind is Kind.POINTER)
    stored = (
        spelling
        for spelling, ctype, reachable in steps
        if reachable and ctype.kind in (Kind.POINTER, Kind.NUMBER)
    )
    spelling, ctype, _ = steps[-1]
    in_place = ctype.kind in (Kind.STRUCT, Kind.COMPLEX)
    return c.Access(f"&{spelling}" if in_place else spelling, tuple(through), tuple(stored))
