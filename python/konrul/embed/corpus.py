"""The blocks that the paper's filters keep, grouped by the function that they compute."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from konrul.embed.space import Floats, Integers, Mask, Space
from konrul.embed.x86 import native
from konrul.embed.x86.block import Block
from konrul.embed.x86.decode import Skip, decode

SPACE = Space(inputs=36, outputs=52)
SURVEY_POINTS = 256
_SURVEY_SEED = 1 << 40  # Beyond any seed that a user can give.
_FINGERPRINT_SIZE = 4
SAME = 1e-4
"""Fingerprints this close are one function, whether computed in floats or in doubles."""


@dataclass(frozen=True, eq=False)
class Corpus:
    blocks: tuple[Block, ...]
    fingerprints: Floats
    functions: Integers  # For each block, the number of its function.
    skipped: tuple[tuple[Skip, int], ...]
    loads_are_inputs: bool

    @staticmethod
    def of(codes: Sequence[bytes], loads_are_inputs: bool = False) -> Corpus:
        skipped: Counter[Skip] = Counter()
        allowed: list[Block] = []
        for code in codes:
            if isinstance(steps := decode(code), Skip):
                skipped[steps] += 1
            else:
                allowed.append(Block.of(steps, loads_are_inputs))
        kept, marks = [], []
        for block, result in zip(allowed, survey(allowed), strict=True):
            if isinstance(result, Skip):
                skipped[result] += 1
            else:
                kept.append(block)
                marks.append(fingerprint(result))
        return Corpus(
            tuple(kept),
            np.array(marks),
            _group(np.array(marks)),
            tuple((reason, skipped[reason]) for reason in Skip),
            loads_are_inputs,
        )

    @property
    def census(self) -> str:
        total = len(self.blocks) + sum(count for _, count in self.skipped)
        reasons = [f"{count} {reason.value}" for reason, count in self.skipped if count]
        return f"{total} blocks: {', '.join([*reasons, f'{len(self.blocks)} kept'])}"

    @property
    def function_count(self) -> int:
        return len(np.unique(self.functions))

    @property
    def representatives(self) -> list[Block]:
        """One block for each function."""
        return [self.blocks[k] for k in np.unique(self.functions, return_index=True)[1]]


def survey(blocks: Sequence[Block]) -> Iterator[Floats | Skip]:
    """Each block's outputs at fixed points, or the reason to leave it out."""
    widest = Space(max([1, *(block.input_count for block in blocks)]), SPACE.outputs)
    points = widest.random_points(SURVEY_POINTS, _SURVEY_SEED)
    for block, values in zip(blocks, native.run(blocks, points), strict=True):
        if values is None:
            yield Skip.FAULTING
        elif not block.has_arithmetic:
            yield Skip.NO_ARITHMETIC
        elif not np.isfinite(values).all():
            yield Skip.NOT_FINITE
        elif block.input_count > SPACE.inputs or block.output_count > SPACE.outputs:
            yield Skip.TOO_WIDE
        else:
            yield values


def fingerprint(values: Floats) -> Floats:
    """A random projection of surveyed outputs. arcsinh makes the error of large ones relative."""
    flat = np.arcsinh(values.T).ravel()
    return np.asarray(flat @ _projection()[: len(flat)])


def among(fingerprints: Floats, others: Floats) -> Mask:
    """Which of the functions are also among the others."""
    nearest, _ = KDTree(others).query(fingerprints.reshape(-1, _FINGERPRINT_SIZE))
    return np.asarray(nearest <= SAME)


@cache
def _projection() -> Floats:
    shape = (SPACE.outputs * SURVEY_POINTS, _FINGERPRINT_SIZE)
    return np.random.default_rng(0).normal(0, SURVEY_POINTS**-0.5, shape)


def _group(fingerprints: Floats) -> Integers:
    if not len(fingerprints):
        return np.zeros(0, np.intp)
    distinct, which = np.unique(fingerprints, axis=0, return_inverse=True)
    tree = KDTree(distinct)
    _, labels = connected_components(tree.sparse_distance_matrix(tree, SAME), directed=False)
    return labels[which.ravel()].astype(np.intp)
