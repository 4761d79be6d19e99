"""Trains EmBERTer on the paper's loss, over all the pairs in each batch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
import torch
from torch import Tensor, nn

from konrul.embed.corpus import SURVEY_POINTS, Corpus, among, fingerprint, survey
from konrul.embed.emberter.model import Model
from konrul.embed.emberter.mutate import Mutator
from konrul.embed.emberter.network import Network
from konrul.embed.emberter.tokens import Batch, Tokenizer, Tokens
from konrul.embed.protocol import Protocol, hold_out
from konrul.embed.space import Floats
from konrul.embed.x86.block import Block
from konrul.embed.x86.decode import Skip

BATCH = 64
LEARNING_RATE = 2e-3
_STEPS_IN_ROUND = 200
_MUTANTS_IN_STEP = 32


@dataclass(frozen=True, eq=False)
class Example:
    tokens: Tokens
    outputs: Tensor  # A row for each output, and a column for each point.
    fingerprint: Floats


def train(
    corpus: Corpus, protocol: Protocol, steps: int, seed: int, report: Callable[[int, float], None]
) -> Model:
    """Train on all but the held-out functions. `report` gets the steps done and the recent loss."""
    torch.manual_seed(seed)
    rng = Random(seed)
    in_test = hold_out(corpus, np.random.default_rng(seed))[corpus.functions]
    held_out = corpus.fingerprints[in_test]
    blocks = [block for block, test in zip(corpus.blocks, in_test, strict=True) if not test]
    tokenizer = Tokenizer.of(blocks)
    mutator = Mutator([block.steps for block in blocks], rng)
    originals = _examples(blocks, tokenizer, protocol, held_out)
    seen = [example.fingerprint for example in originals]

    network = Network(len(tokenizer.words))
    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, (0.9, 0.98), fused=True)
    for start in range(0, steps, _STEPS_IN_ROUND):
        this_round = range(start, min(start + _STEPS_IN_ROUND, steps))
        mutants = [
            Block.of(mutator.mutant(), corpus.loads_are_inputs)
            for _ in range(_MUTANTS_IN_STEP * len(this_round))
        ]
        fresh = _examples(mutants, tokenizer, protocol, held_out)
        seen += [example.fingerprint for example in fresh]
        pool = fresh + rng.sample(originals, min(len(originals), 1 + len(mutants) // 8))
        total = 0.0
        for step, batch in zip(this_round, _batches(pool, rng), strict=False):
            optimizer.param_groups[0]["lr"] = _learning_rate(step, steps)
            total += _descend(optimizer, network, _loss(network, batch, protocol))
        report(this_round.stop, total / len(this_round))
    return Model(tokenizer, network, corpus.loads_are_inputs, np.unique(seen, axis=0))


def _loss(network: Network, batch: Sequence[Example], protocol: Protocol) -> Tensor:
    vectors = network(Batch.of([example.tokens for example in batch]))
    outputs = nn.utils.rnn.pad_sequence([example.outputs for example in batch], batch_first=True)
    true = torch.pdist(outputs.flatten(1), p=1) / SURVEY_POINTS
    embedded = torch.pdist(vectors, p=1)
    # Beyond the ceiling there is no gradient, so it only applies where the truth is there too.
    embedded = embedded.where(true < protocol.ceiling, embedded.clamp(max=protocol.ceiling))
    errors = embedded - true.clamp(max=protocol.ceiling)
    return (errors * torch.from_numpy(protocol.keeps(true.numpy()))).square().mean()


def _descend(optimizer: torch.optim.Optimizer, network: Network, loss: Tensor) -> float:
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    nn.utils.clip_grad_norm_(network.parameters(), 1.0)
    optimizer.step()
    return loss.item()


def _learning_rate(step: int, steps: int) -> float:
    """A short linear rise, then a linear fall."""
    return LEARNING_RATE * min((step + 1) / (0.03 * steps + 1), 1 - step / steps)


def _examples(
    blocks: Sequence[Block], tokenizer: Tokenizer, protocol: Protocol, held_out: Floats
) -> list[Example]:
    """Run the blocks. A mutant may happen to compute a held-out function, and is then left out."""
    examples = [
        Example(
            tokenizer(block),
            torch.from_numpy(protocol.space.clamp(values).T.astype(np.float32)),
            fingerprint(values),
        )
        for block, values in zip(blocks, survey(blocks), strict=True)
        if not isinstance(values, Skip)
    ]
    leaks = among(np.array([example.fingerprint for example in examples]), held_out)
    return [example for example, leak in zip(examples, leaks, strict=True) if not leak]


def _batches(pool: Sequence[Example], rng: Random) -> Iterator[list[Example]]:
    while True:
        yield rng.sample(pool, min(BATCH, len(pool)))
