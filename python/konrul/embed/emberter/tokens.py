"""Lines of words to the tensors that the model takes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from konrul.embed.emberter.text import Line, lines
from konrul.embed.space import Integers
from konrul.embed.x86.block import Block

OPERANDS = 3
PADDING = 0
_WORDS_IN_LINE = 20


@dataclass(frozen=True, eq=False)
class Tokens:
    words: Integers  # A row for each line.
    sources: Integers  # A row for each line: how far back each operand was computed, or 0.
    lanes: Integers  # A row for each output of the block: its number, its line and its lane there.


@dataclass(frozen=True, eq=False)
class Batch:
    """The lines of several blocks, end to end, so that no time goes on padding."""

    blocks: int
    words: Tensor
    sees: Tensor  # For each line: itself, then the lines that computed its operands.
    block: Tensor  # This and the next three have an entry for each output of each block.
    output: Tensor
    line: Tensor
    lane: Tensor

    @staticmethod
    def of(blocks: Sequence[Tokens]) -> Batch:
        starts = accumulate((len(tokens.words) for tokens in blocks), initial=0)
        lanes = [
            np.column_stack([np.full(len(tokens.lanes), k), tokens.lanes + np.array([0, start, 0])])
            for k, (tokens, start) in enumerate(zip(blocks, starts, strict=False))
        ]
        back = np.pad(np.concatenate([tokens.sources for tokens in blocks]), [(0, 0), (1, 0)])
        return Batch(
            len(blocks),
            torch.from_numpy(np.concatenate([tokens.words for tokens in blocks])),
            torch.from_numpy(np.arange(len(back))[:, None] - back),
            *torch.from_numpy(np.concatenate(lanes)).T,
        )


class Tokenizer:
    """A word that is not in the vocabulary is passed over."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = tuple(sorted(set(words)))
        self._numbers = {word: k for k, word in enumerate(self.words, PADDING + 1)}

    @staticmethod
    def of(blocks: Iterable[Block]) -> Tokenizer:
        return Tokenizer(word for block in blocks for line in lines(block) for word in line.words)

    def __call__(self, block: Block) -> Tokens:
        text = lines(block)
        back = [[0 if s is None else k - s for s in line.sources] for k, line in enumerate(text)]
        lanes = [
            [line.output.first + lane, k, lane]
            for k, line in enumerate(text)
            if line.output
            for lane in range(line.output.lanes)
        ]
        return Tokens(
            _table([self._encode(line) for line in text], _WORDS_IN_LINE),
            _table(back, OPERANDS),
            _table(lanes, 3),
        )

    def _encode(self, line: Line) -> list[int]:
        return [self._numbers.get(word, PADDING) for word in line.words]


def _table(rows: Sequence[list[int]], width: int) -> Integers:
    return np.array([(row + [PADDING] * width)[:width] for row in rows], np.intp).reshape(-1, width)
