"""What `find_similar` reports."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True, order=True)
class Function:
    file: str
    line: int
    name: str

    def __str__(self) -> str:
        return f"{self.name} ({self.file}:{self.line})"


@dataclass(frozen=True)
class Member:
    """A function of a group. `arguments` pairs its names with those of the group's first."""

    function: Function
    arguments: tuple[tuple[str, str], ...]
    preconditions: tuple[str, ...]


@dataclass(frozen=True, order=True)
class NearMiss:
    """Two functions that were not proved the same. The distance is from 0 to 1."""

    distance: float
    first: Function
    second: Function


@dataclass(frozen=True)
class Skipped:
    """A function that could not be compared or, without a name, a file that could not be read."""

    file: str
    name: str | None
    reason: str


@dataclass(frozen=True)
class Similarities:
    compared: int
    groups: tuple[tuple[Member, ...], ...]
    near_misses: tuple[NearMiss, ...]
    skipped: tuple[Skipped, ...]

    def to_json(self) -> dict[str, Any]:
        def row(member: Member) -> dict[str, Any]:
            proof = {"arguments": dict(member.arguments), "preconditions": member.preconditions}
            return asdict(member.function) | proof

        return {
            "version": 1,
            "compared": self.compared,
            "groups": [list(map(row, group)) for group in self.groups],
            "near_misses": list(map(asdict, self.near_misses)),
            "skipped": list(map(asdict, self.skipped)),
        }
