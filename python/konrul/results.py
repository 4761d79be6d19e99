"""What the API gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from konrul.einsum.program import Program


TIMEOUT = 120.0  # seconds for each function


class Strategy(StrEnum):
    EDIT = "edit"
    GUESS_ONLY = "guess-only"
    GREEDY = "greedy"
    NO_GUESS = "no-guess"


class Status(StrEnum):
    LIFTED = "lifted"
    PARTIAL = "partial"
    REFUSED = "refused"


@dataclass(frozen=True)
class Step:
    """One candidate of the search."""

    origin: str  # guess, start, behaviour, or the edit rule that made it
    einsum: str
    similarity: tuple[float, float, float] | None  # of variables, indices and operators
    accepted: bool | None  # None if it was not checked


@dataclass(frozen=True)
class Lift:
    """The outcome for one function."""

    name: str
    file: str
    line: int
    status: Status
    reason: str | None = None
    einsum: tuple[str, ...] = ()
    views: tuple[str, ...] = ()
    preconditions: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    seconds: float = 0
    test_seconds: float = 0
    proof_seconds: float = 0
    program: Program | None = field(default=None, repr=False)

    @property
    def evidence(self) -> str | None:
        return None if self.status is Status.REFUSED else "proved"

    @property
    def candidates(self) -> int:
        return len(self.steps)

    def to_json(self) -> dict[str, Any]:
        keys = ["name", "file", "line", "status"]
        if self.status is not Status.REFUSED:
            keys += ["evidence", "einsum", "views", "preconditions"]
        if self.status is not Status.LIFTED:
            keys += ["reason"]
        row = {key: getattr(self, key) for key in [*keys, "candidates"]}
        return row | {"seconds": round(self.seconds, 3)}


@dataclass(frozen=True)
class Report:
    """`code` is the target's text for the functions that lifted."""

    functions: tuple[Lift, ...]
    code: str

    @property
    def complete(self) -> bool:
        return all(function.status is Status.LIFTED for function in self.functions)

    def to_json(self) -> dict[str, Any]:
        return {"version": 1, "functions": [function.to_json() for function in self.functions]}


class Answer(StrEnum):
    EQUIVALENT = "equivalent"
    DIFFERENT = "different"
    NOT_SHOWN = "not shown"


@dataclass(frozen=True)
class Verdict:
    """`details` are the preconditions, the input that tells them apart, or the reason."""

    answer: Answer
    details: tuple[str, ...]
