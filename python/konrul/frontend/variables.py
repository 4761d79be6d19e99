"""How a function's syntax tree uses its variables. Every answer errs on the safe side."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum, auto

from konrul.frontend.ast import Node

LOOPS = ("ForStmt", "WhileStmt", "DoStmt")
CASES = ("CaseStmt", "DefaultStmt")


class Use(Enum):
    READ = auto()
    WRITE = auto()
    DECAY = auto()  # an array, as a pointer to its elements
    OTHER = auto()  # its address, its size, or an array inside it


def uses(root: Node) -> Iterator[tuple[Node, Use]]:
    return ((node, _use(node)) for node in root.walk() if node.kind == "DeclRefExpr")


def _use(name: Node) -> Use:
    part, is_member = name, False
    for user in name.ancestors():
        match user.kind, user.detail:
            case "ParenExpr", _:
                part = user
            case "MemberExpr", member if member != "->":
                part, is_member = user, True
            case "ImplicitCastExpr", "LValueToRValue":
                return Use.READ
            case "ImplicitCastExpr", "ArrayToPointerDecay" if not is_member:
                return Use.DECAY
            case ("BinaryOperator", "=") | ("CompoundAssignOperator", _) | (_, "++" | "--"):
                return Use.WRITE if user.children[0] is part else Use.OTHER
            case _:
                break
    return Use.OTHER


def is_live_after(variable: Node, statement: Node) -> bool:
    """Whether its value may be read once the statement has ended. There must be no `goto`."""
    for parent in statement.ancestors():
        later = parent.children[parent.children.index(statement) + 1 :]
        if parent.kind in LOOPS:
            repeated = parent.children[parent.kind == "ForStmt" :]
            if any(_reads(part, variable) for part in repeated):
                return True
        elif _reads_in_turn(later if parent.kind == "CompoundStmt" else (), variable):
            return True
        statement = parent
    return False


def _reads(node: Node, variable: Node) -> bool:
    """Whether it may read the value that the variable has on entry."""
    match node.kind:
        case "DeclRefExpr":
            return node.id == variable.id
        case _ if variable.detail in node.type.partition("[")[2]:
            return True  # the size of an array, which the tree shows only as text
        case "BinaryOperator" if node.detail == "=" and node.children[0].id == variable.id:
            return _reads(node.children[1], variable)
        case "CompoundStmt":
            return _reads_in_turn(node.children, variable)
        case "ForStmt" if _sets(node.children[0], variable) and not _has_case(node):
            return _reads(node.children[0], variable)
    return any(_reads(child, variable) for child in node.children)


def _reads_in_turn(statements: Sequence[Node], variable: Node) -> bool:
    for at, statement in enumerate(statements):
        if _reads(statement, variable):
            return True
        if _sets(statement, variable) and not any(map(_has_case, statements[at:])):
            break
    return False


def _sets(node: Node, variable: Node) -> bool:
    match node.kind, node.detail:
        case "BinaryOperator", "=":
            return node.children[0].id == variable.id
        case "BinaryOperator", ",":
            return any(_sets(child, variable) for child in node.children)
        case "ForStmt", _:
            return _sets(node.children[0], variable)
    return False


def _has_case(node: Node) -> bool:
    """Whether a `switch` might jump into it."""
    return any(part.kind in CASES for part in node.walk())
