"""A result as one more output array, so that returning it and storing it compare alike."""

from __future__ import annotations

from dataclasses import replace

from konrul.einsum.expr import ZERO, Array, Expr, Load, Storage
from konrul.einsum.program import Assign, Program, Return
from konrul.export.plan.traverse import map_leaves
from konrul.summary.effects import Effect
from konrul.summary.stages import Stage
from konrul.summary.summary import Fork, Tree

RESULT = "return"  # no C name can be this


def storing_program(program: Program) -> Program:
    body = map_leaves(program.body, lambda s: [_store(s.value) if isinstance(s, Return) else s])
    parameters = (*program.signature.parameters, RESULT)
    signature = replace(program.signature, parameters=parameters, returns=None)
    return replace(program, signature=signature, body=body)


def storing_tree(tree: Tree) -> Tree:
    if isinstance(tree, Fork):
        return Fork(tree.condition, storing_tree(tree.then), storing_tree(tree.otherwise))
    if tree.effect.result is None:
        return tree
    # The result sees memory as the last stage finds it, and so do that stage's writes.
    *earlier, last = tree.effect.steps
    assert isinstance(last, Stage)
    last = Stage((*last.writes, _store(tree.effect.result)))
    return replace(tree, effect=Effect((*earlier, last), None))


def _store(value: Expr) -> Assign:
    return Assign(Load(Array(RESULT, value.type, Storage.POINTER), (ZERO,)), value)
