"""What workers do to one function."""

from __future__ import annotations

import ast
import pickle
from collections.abc import Sequence

from konrul import export
from konrul.einsum.program import Program
from konrul.errors import Refusal
from konrul.export.plan.context import evaluated, placed, ranges_in
from konrul.frontend.source import Kernel
from konrul.lifting import lift_kernel
from konrul.project.calls import linked
from konrul.project.port.checks import check_for
from konrul.project.results import Finding, Translation
from konrul.project.sources import Linkage, symbols_of
from konrul.results import Strategy


def lift(pieces: Sequence[bytes], kernel: Kernel) -> Finding:
    """If the pieces do not fit, the function is taken without them, and `unfollowed` says why."""
    unfollowed: tuple[str, ...] = ()
    try:
        kernel = linked(kernel, pieces)
    except ValueError as misfit:
        unfollowed = (str(misfit),)
    result = lift_kernel(kernel, Strategy.EDIT)
    indices = _indices(result.program) if result.program else 0
    return Finding(**vars(result), indices=indices, unfollowed=unfollowed)


def translate(
    pieces: Sequence[bytes], finding: bytes, target: str, checked: bool, kernel: Kernel
) -> Translation:
    program = pickle.loads(finding).program
    try:
        code = _without_helpers(export.emit([program], target), kernel.name)
    except Refusal as refusal:
        return Translation(None, problem=refusal.reason)
    if not checked:
        return Translation(code)
    whole = linked(kernel, pieces)
    private = _private(whole) | (_private(kernel) & {kernel.symbol})  # linking makes that public
    try:
        return Translation(code, check_for(whole, program, target, private))
    except Refusal as refusal:
        return Translation(code, problem=refusal.reason)


def _private(kernel: Kernel) -> set[str]:
    return {each.name for each in symbols_of(kernel) if each.linkage is Linkage.PRIVATE}


def _indices(program: Program) -> int:
    contexts = (steps for item in placed(program.body) for _, steps in evaluated(*item))
    return max((len(ranges_in(steps)) for steps in contexts), default=0)


def _without_helpers(module: str, name: str) -> str:
    functions = (node for node in ast.parse(module).body if isinstance(node, ast.FunctionDef))
    own = (f for f in functions if f.name == name or not f.name.startswith("_"))
    return "\n\n\n".join(ast.get_source_segment(module, function) or "" for function in own)
