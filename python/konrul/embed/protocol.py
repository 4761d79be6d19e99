"""Three ways to keep the paper's loss finite, and the pairs of blocks that it is taken over."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from konrul.embed.corpus import SPACE, Corpus
from konrul.embed.space import Floats, Integers, Mask, Space
from konrul.errors import InputError

LIMIT = 1000.0
TEST_SHARE = 0.2
TRAIN_PAIRS, TEST_PAIRS = 40_000, 10_000
MIN_FUNCTIONS = 10


class Protocol(StrEnum):
    DROP = "drop"  # Pairs whose true distance is above the limit are left out.
    CLIP = "clip"  # Distances above the limit count as the limit.
    CLAMP = "clamp"  # Outputs are clamped to ±10.

    @property
    def space(self) -> Space:
        return replace(SPACE, bound=10.0) if self is Protocol.CLAMP else SPACE

    def keeps(self, true: Floats) -> Mask:
        return true <= (LIMIT if self is Protocol.DROP else np.inf)

    @property
    def ceiling(self) -> float:
        """What a larger distance counts as, be it true or embedded."""
        return np.inf if self is Protocol.CLAMP else LIMIT


@dataclass(frozen=True, eq=False)
class Split:
    """Pairs of blocks, by their numbers: two rows, and a column for each pair."""

    train: Integers
    test: Integers

    @staticmethod
    def of(corpus: Corpus, held_out: Mask, rng: np.random.Generator) -> Split:
        """`held_out` marks the functions, and so the blocks, that only the test may use."""
        in_test = held_out[corpus.functions]
        return Split(
            _pairs(np.flatnonzero(~in_test), TRAIN_PAIRS, rng),
            _pairs(np.flatnonzero(in_test), TEST_PAIRS, rng),
        )


def hold_out(corpus: Corpus, rng: np.random.Generator) -> Mask:
    """Choose the test's functions. A split by text would leak equivalent blocks into it."""
    count = corpus.function_count
    if count < MIN_FUNCTIONS:
        raise InputError(
            f"a split needs {MIN_FUNCTIONS} distinct functions, not {count} ({corpus.census})"
        )
    return rng.permutation(count) < round(TEST_SHARE * count)


def _pairs(blocks: Integers, count: int, rng: np.random.Generator) -> Integers:
    """Pairs of different blocks, without replacement."""
    # Block k heads the k pairs that are numbered from starts[k], one with each earlier block.
    starts = np.cumsum(np.arange(len(blocks))) - np.arange(len(blocks))
    total = math.comb(len(blocks), 2)
    chosen = rng.choice(total, min(count, total), replace=False)
    heads = np.searchsorted(starts, chosen, side="right") - 1
    return np.stack([blocks[heads], blocks[chosen - starts[heads]]])
