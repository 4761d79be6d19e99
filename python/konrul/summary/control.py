"""Choices about how to execute a function, which is run again each time that one is made."""

from __future__ import annotations

from dataclasses import dataclass, replace

from konrul.einsum.expr import Expr


@dataclass(frozen=True)
class Plan:
    """None of these can make a summary wrong: they only decide whether there is one."""

    sequential: frozenset[int] = frozenset()  # loops, by header, that stay loops
    unrolled: frozenset[int] = frozenset()  # loops that are run one iteration at a time
    barriers: frozenset[int] = frozenset()  # loops that begin a new stage
    returned: int | None = None  # the allocation that a returned vector owns
    struct_arrays: frozenset[str] = frozenset()  # pointers to more than one struct
    members: frozenset[str] = frozenset()  # names of members that are written, in any struct
    splits_on_flags: bool = True  # within loops. Otherwise they are tested like data

    @property
    def layout(self) -> Plan:
        """The choices about the arguments, which every case has to see in the same way."""
        none = frozenset[int]()
        return replace(self, sequential=none, unrolled=none, barriers=none, returned=None)


class Retry(Exception):  # noqa: N818
    def __init__(self, plan: Plan) -> None:
        self.plan = plan


class Split(Exception):  # noqa: N818
    """Execute the function once with this condition on its arguments, and once without."""

    def __init__(self, condition: Expr) -> None:
        self.condition = condition
