"""A small BERT encoder with one position for each line, whose attention follows the data flow."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from konrul.embed.corpus import SPACE
from konrul.embed.embedding import SIZE
from konrul.embed.emberter.tokens import OPERANDS, PADDING, Batch

WIDTH, HEADS, LAYERS = 96, 4, 8
PER_OUTPUT = SIZE // SPACE.outputs
_MAX_LANES = 8


class Layer(nn.Module):
    """A line attends to itself and to the lines that computed its operands."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )
        # A relative position: each head starts out with a liking for one operand.
        self.bias = nn.Parameter(3 * torch.eye(1 + OPERANDS, HEADS))

    def forward(self, x: Tensor, sees: Tensor) -> Tensor:
        query, rest = self.project(x).split([WIDTH, 2 * WIDTH], dim=1)
        seen = rest.index_select(0, sees.flatten()).view(len(x), 1 + OPERANDS, 2, HEADS, -1)
        key, value = seen.unbind(2)
        scores = (query.view(len(x), 1, HEADS, -1) * key).sum(-1) * (WIDTH // HEADS) ** -0.5
        weights = (scores + self.bias).softmax(dim=1)
        x = x + self.merge((weights.unsqueeze(-1) * value).sum(1).flatten(1))
        return torch.add(x, self.feed_forward(x))


class Network(nn.Module):
    def __init__(self, words: int) -> None:
        super().__init__()
        self.words = nn.EmbeddingBag(words + 1, WIDTH, mode="sum", padding_idx=PADDING)
        nn.init.normal_(self.words.weight, std=0.1)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, _MAX_LANES * PER_OUTPUT))

    def forward(self, batch: Batch) -> Tensor:
        """A vector for each block. The line that last writes an output fills that output's part."""
        x = self.words(batch.words)
        for layer in self.layers:
            x = layer(x, batch.sees)
        # sinh lets one scale of weights serve both a product and a quotient's far larger norm.
        parts = self.head(x).clamp(-10, 10).sinh().view(len(x), _MAX_LANES, PER_OUTPUT) / PER_OUTPUT
        vectors: Tensor = parts.new_zeros(batch.blocks, SPACE.outputs, PER_OUTPUT)
        vectors[batch.block, batch.output] = parts[batch.line, batch.lane]
        return vectors.flatten(1)
