"""Identifiers for emitted code."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


class Names:
    """Hands out identifiers close to the ones asked for, never the same one twice."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self.hints: dict[object, str] = {}

    def suggest(self, thing: T, hint: str) -> T:
        """What to call something, should it come to need a name. The first suggestion counts."""
        self.hints.setdefault(thing, hint)
        return thing

    def hint(self, thing: object) -> str:
        return self.hints.get(thing, "t")

    def fresh(self, wish: str) -> str:
        stem = "".join(c if c.isalnum() else "_" for c in wish.replace("'", "")).strip("_")
        stem = stem if stem[:1].isalpha() else f"t{stem}"
        options = itertools.chain([stem], (f"{stem}{n}" for n in itertools.count(2)))
        name = next(option for option in options if option not in self.taken)
        self.taken.add(name)
        return name
