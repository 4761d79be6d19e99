"""The paper's table: the mean squared error of each method's distances, under each protocol."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from konrul.embed.corpus import Corpus, among
from konrul.embed.methods import Distances, numerical_estimates, true_distances
from konrul.embed.metric import embedded_distances
from konrul.embed.protocol import Protocol, Split, hold_out
from konrul.embed.space import Floats, Integers
from konrul.errors import InputError

if TYPE_CHECKING:
    from konrul.embed.emberter.model import Model

SPLITS_IN_SEED = 10
BASELINES = ("mean", "median", "mode")


@dataclass(frozen=True, eq=False)
class Pairs:
    """The true and the embedded distance of the pairs that a protocol keeps."""

    true: Floats
    embedded: Floats

    @property
    def losses(self) -> Floats:
        return (self.embedded - self.true) ** 2

    @property
    def loss(self) -> float:
        return float(self.losses.mean())


@dataclass(frozen=True, eq=False)
class Row:
    """A method's losses, on one split or as medians over many, and the pairs of one split."""

    protocol: Protocol
    method: str
    train_loss: float
    test_loss: float
    baseline_loss: float  # The mean baseline's, on the same test.
    train: Pairs
    test: Pairs

    @property
    def test_ratio(self) -> float | None:
        return self.test_loss / self.baseline_loss if self.baseline_loss else None


def evaluate(corpus: Corpus, seeds: Sequence[int], model: Model | None = None) -> list[Row]:
    """A row for each protocol and method. Each seed draws its own points and splits."""
    return list(_medians(_trials(corpus, seeds, model)))


def _trials(corpus: Corpus, seeds: Sequence[int], model: Model | None) -> Iterator[Row]:
    learned = [] if model is None else [_learned(corpus, model, np.random.default_rng(seeds[0]))]
    for seed in seeds:
        rng = np.random.default_rng(seed)
        splits = [Split.of(corpus, hold_out(corpus, rng), rng) for _ in range(SPLITS_IN_SEED)]
        for space in dict.fromkeys(protocol.space for protocol in Protocol):
            true = true_distances(corpus, space, seed)
            estimates = numerical_estimates(corpus, space, seed)
            for protocol in (protocol for protocol in Protocol if protocol.space == space):
                for split in splits:
                    yield from _score(protocol, true, split, estimates, with_baselines=True)
                for split, estimate in learned:
                    yield from _score(protocol, true, split, [estimate], with_baselines=False)


def _learned(corpus: Corpus, model: Model, rng: np.random.Generator) -> tuple[Split, Distances]:
    """A model has one split: it is tested on the functions that it has never seen."""
    unseen = np.ones(corpus.function_count, dtype=bool)
    unseen[corpus.functions[among(corpus.fingerprints, model.seen)]] = False
    if min(unseen.sum(), (~unseen).sum()) < 2:
        raise InputError(
            f"the model trained on {(~unseen).sum()} of these {len(unseen)} functions, and the"
            " table needs two that it saw and two that it did not"
        )
    # Equivalent blocks differ in their text, so the model must embed each one.
    distances = embedded_distances(model.embed(corpus.blocks))
    estimate = Distances("emberter", distances, np.arange(len(distances)))
    return Split.of(corpus, unseen, rng), estimate


def _score(
    protocol: Protocol,
    true: Distances,
    split: Split,
    estimates: Sequence[Distances],
    with_baselines: bool,
) -> Iterator[Row]:
    train, test = (p[:, protocol.keeps(true.between(p))] for p in (split.train, split.test))
    if not (train.size and test.size):
        return

    def pairs(estimate: Distances, chosen: Integers) -> Pairs:
        both = (true.between(chosen), estimate.between(chosen))
        return Pairs(*(np.minimum(distances, protocol.ceiling) for distances in both))

    baselines = _baselines(np.minimum(true.between(train), protocol.ceiling), len(true.row))
    baseline_loss = pairs(baselines[0], test).loss
    for estimate in [*baselines, *estimates] if with_baselines else estimates:
        a, b = pairs(estimate, train), pairs(estimate, test)
        yield Row(protocol, estimate.method, a.loss, b.loss, baseline_loss, a, b)


def _baselines(distances: Floats, blocks: int) -> list[Distances]:
    values, counts = np.unique(distances, return_counts=True)
    constants = distances.mean(), np.median(distances), values[counts.argmax()]
    return [
        Distances(name, np.full((1, 1), constant), np.zeros(blocks, np.intp))
        for name, constant in zip(BASELINES, constants, strict=True)
    ]


def _medians(trials: Iterable[Row]) -> Iterator[Row]:
    first: dict[tuple[Protocol, str], Row] = {}
    losses = defaultdict(list)
    for row in trials:
        first.setdefault((row.protocol, row.method), row)
        losses[row.protocol, row.method].append((row.train_loss, row.test_loss, row.baseline_loss))
    for key, row in first.items():
        train, test, baseline = np.median(losses[key], axis=0).tolist()
        yield Row(row.protocol, row.method, train, test, baseline, row.train, row.test)
