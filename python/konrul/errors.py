"""The two ways in which a lift ends without a result."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Position:
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return ":".join([self.file, *(str(part) for part in (self.line, self.column) if part)])


class InputError(Exception):
    """The input, the usage or the installation is at fault. The message is one line."""


class Refusal(Exception):  # noqa: N818
    """A function cannot be lifted, for a reason that a C programmer can act on."""

    def __init__(self, reason: str, position: Position | None = None) -> None:
        super().__init__(reason, position)
        self.reason = reason
        self.position = position

    def at(self, position: Position | None) -> Refusal:
        """Give it a position, unless it has one."""
        self.position = self.position or position
        return self

    def __str__(self) -> str:
        return f"{self.position}: {self.reason}" if self.position else self.reason
