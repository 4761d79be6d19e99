"""Which definition, in another file, a call means. Where there is a doubt it is not followed."""

from __future__ import annotations

import hashlib
import pickle
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from konrul.containment import Failure
from konrul.einsum import libm
from konrul.frontend.source import Kernel
from konrul.project.jobs import Action, Job, Runner
from konrul.project.sources import Function, Linkage, Source

MAX_REACH = 200  # functions, from one function. It keeps the cost linear in the project
_MATHEMATICS = {
    *libm.FUNCTIONS,
    "fmax",
    "fmin",
    "nearbyint",
    "lrint",
    "llrint",
    "lround",
    "llround",
}


@dataclass(frozen=True)
class Piece:
    """A function, cut out of its file with whatever it uses there."""

    bitcode: bytes
    fingerprint: bytes
    has_private_state: bool


@dataclass(frozen=True)
class Definition:
    source: Source
    symbol: str

    @property
    def function(self) -> Function:
        return self.source.functions[self.symbol]

    def job(self, action: Action) -> Job:
        return Job(self.source, self.symbol, action)


@dataclass(frozen=True)
class Links:
    """What a function needs from other files, and the reasons why it cannot have more."""

    callees: tuple[Definition, ...] = ()
    pieces: tuple[bytes, ...] = ()
    doubts: tuple[str, ...] = ()
    essential: tuple[str, ...] = ()  # unless these are followed, they would be taken for libm's


def own_mathematics(sources: Sequence[Source]) -> list[str]:
    """The names of libm's functions that the project defines for itself."""
    symbols = (symbol for source in sources for symbol in source.symbols.values())
    names = {s.name for s in symbols if s.is_function and s.linkage is not Linkage.PRIVATE}
    return sorted(name for name in names if {name, name.removesuffix("f")} & _MATHEMATICS)


def find_links(
    sources: Sequence[Source], callers: Sequence[Definition], runner: Runner
) -> list[Links]:
    project = _Project(sources)
    reached = [project.reach(caller) for caller in callers]
    wanted = {name: None for names in reached for name in names or ()}
    cuts = [d for name in wanted for d in project.definitions[name] if name in d.source.functions]
    results = runner.run([each.job(cut_out) for each in cuts])
    for each, result in zip(cuts, results, strict=True):
        if not isinstance(result, Failure):
            project.pieces[each] = pickle.loads(result)
    project.doubts = {name: doubt for name in wanted if (doubt := project.doubt(name))}
    own = tuple(own_mathematics(sources))
    too_far = Links(doubts=(f"it reaches more than {MAX_REACH} functions",), essential=own)
    return [
        too_far
        if names is None
        else replace(project.links(caller), essential=tuple(n for n in own if n in names))
        for caller, names in zip(callers, reached, strict=True)
    ]


def cut_out(kernel: Kernel) -> Piece:
    bitcode, text, has_private_state = kernel.module.cut_out(kernel.symbol)
    return Piece(bitcode, hashlib.sha256(text).digest(), has_private_state)


def linked(kernel: Kernel, pieces: Sequence[bytes]) -> Kernel:
    """Raises `ValueError`, with the reason, if they do not fit together."""
    if not pieces:
        return kernel
    return replace(kernel, module=kernel.module.linked(kernel.symbol, list(pieces)))


class _Project:
    def __init__(self, sources: Sequence[Source]) -> None:
        found = defaultdict(list)
        for source in sources:
            for symbol in source.symbols.values():
                if symbol.linkage is not Linkage.PRIVATE:
                    found[symbol.name].append(Definition(source, symbol.name))
        # A file that only includes the definition comes after the one that has it.
        self.definitions = {name: sorted(each, key=_is_included) for name, each in found.items()}
        self.pieces: dict[Definition, Piece] = {}
        self.doubts: dict[str, str] = {}
        # Two files that both define one of these cannot be in one program.
        self.contested = {
            source: [
                name
                for name, symbol in source.symbols.items()
                if symbol.linkage is Linkage.EXPORTED and len(found[name]) > 1
                if name == "main" or not symbol.is_function
            ]
            for source in sources
        }

    def reach(self, caller: Definition) -> list[str] | None:
        """The names that it calls in other files, at any depth, unless they are too many."""
        pending, seen, names = [caller], {caller}, dict[str, None]()
        for each in pending:
            for name in each.source.symbols[each.symbol].calls:
                if name in each.source.symbols:
                    callee = Definition(each.source, name)
                elif name in self.definitions:
                    names[name] = None
                    if name in self.doubts:
                        continue
                    callee = self.definitions[name][0]
                else:
                    continue
                if callee not in seen:
                    seen.add(callee)
                    pending.append(callee)
                if len(seen) > MAX_REACH:
                    return None
        return list(names)

    def doubt(self, name: str) -> str | None:
        first = self.definitions[name][0]
        shown = first.function.name if name in first.source.functions else name
        for each in self.definitions[name]:
            piece, model = self.pieces.get(each), self.pieces.get(first)
            file = each.source.unit.path
            if each.source.symbols[name].linkage is Linkage.REPLACEABLE:
                return f"{shown} is weak or an alias in {file}, so the linker decides what it is"
            if not piece or not model:
                return f"{shown} cannot be read as a function of {file}"
            if piece.has_private_state:
                return f"{shown} uses a static variable of {file}"
            if piece.fingerprint != model.fingerprint:
                other = first.source.unit.path
                where = f"in {other} and {file}" if other != file else f"by two builds of {file}"
                return f"{shown} is defined differently {where}"
        return None

    def links(self, caller: Definition) -> Links:
        names = self.reach(caller) or []  # again, now that it stops at each doubt
        doubts = tuple(self.doubts[name] for name in names if name in self.doubts)
        callees = tuple(self.definitions[name][0] for name in names if name not in self.doubts)
        owners: dict[str, Source] = {}
        for source in dict.fromkeys(each.source for each in (caller, *callees) if callees):
            for name in self.contested[source]:
                if (owner := owners.setdefault(name, source)) is not source:
                    files = f"{owner.unit.path} and {source.unit.path}"
                    return Links(
                        doubts=(f"{files} both define {name}, so they are not one program",)
                    )
        pieces = tuple(self.pieces[each].bitcode for each in callees)
        return Links(callees, pieces, doubts)


def _is_included(definition: Definition) -> bool:
    function = definition.source.functions.get(definition.symbol)
    return not (function and function.in_main_file)
