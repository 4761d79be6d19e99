"""What a scan gives back."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from konrul.results import Lift, Report, Status

if TYPE_CHECKING:
    from konrul.project.port.checks import Check
    from konrul.project.units import Unit

TARGETS = ("numpy", "torch", "jax")


@dataclass(frozen=True)
class Unread:
    """A file that does not compile."""

    file: str
    reason: str


@dataclass(frozen=True)
class Callee:
    """A function of another file, whose definition there is part of the result."""

    name: str
    file: str
    line: int


@dataclass(frozen=True)
class Translation:
    """A lifted function in the target. `problem` is why it has no code, or else no check."""

    code: str | None
    check: Check | None = field(default=None, repr=False)
    problem: str | None = None


@dataclass(frozen=True)
class Finding(Lift):
    """The outcome for one function of a project."""

    last_line: int = 0
    indices: int = 0  # the most around one operation: the work grows as a size to this power
    follows: tuple[Callee, ...] = ()
    unfollowed: tuple[str, ...] = ()  # the reasons
    translation: Translation | None = None
    units: tuple[Unit, ...] = field(default=(), repr=False)  # its own, and then its callees'

    @property
    def code(self) -> str | None:
        return self.translation.code if self.translation else None

    @property
    def problem(self) -> str | None:
        return self.translation.problem if self.translation else None

    def to_json(self) -> dict[str, Any]:
        extra: dict[str, Any] = {
            "follows": list(map(asdict, self.follows)),
            "unfollowed": self.unfollowed,
            "untested" if self.code else "unported": self.problem,
        }
        return super().to_json() | {key: value for key, value in extra.items() if value}


@dataclass(frozen=True)
class Scan:
    functions: tuple[Finding, ...]
    unread: tuple[Unread, ...]
    target: str | None = None

    @property
    def ranked(self) -> list[Finding]:
        """Lifted functions first, with those that do the most work before the others."""
        return sorted(self.functions, key=lambda f: (list(Status).index(f.status), -f.indices))

    def to_json(self) -> dict[str, Any]:
        return Report(self.functions, "").to_json() | {"unread": list(map(asdict, self.unread))}
