"""The encoder-decoder transformer. Both halves and the output layer share one embedding."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from konrul.guess.tokenizer import PADDING

_CONTEXT = 4  # tokens that each embedding sees, which makes copying quick to learn
_MASKED = -1e4


@dataclass(frozen=True)
class Shape:
    width: int
    heads: int
    feed_forward: int
    encoders: int
    decoders: int
    positions: int


class Network(nn.Module):
    slopes: Tensor

    def __init__(self, shape: Shape, vocabulary: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, shape.width)
        self.positions = nn.Embedding(shape.positions, shape.width)
        self.context = nn.Linear(_CONTEXT * shape.width, shape.width, bias=False)
        self.encoders = nn.ModuleList(_Layer(shape, False) for _ in range(shape.encoders))
        self.decoders = nn.ModuleList(_Layer(shape, True) for _ in range(shape.decoders))
        self.encoded, self.decoded = nn.LayerNorm(shape.width), nn.LayerNorm(shape.width)
        nn.init.normal_(self.positions.weight, std=0.2)
        # Each head prefers near tokens, the first ones most (ALiBi).
        slopes = 2 ** (-8 * torch.arange(shape.heads) / shape.heads)
        self.register_buffer("slopes", slopes[None, :, None, None], persistent=False)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """For each token of the target, the logits of the next."""
        padding = (source == PADDING)[:, None, None, :] * _MASKED
        return self.logits(self.decode(target, self.encode(source, padding), padding))

    def encode(self, source: Tensor, padding: Tensor | None = None) -> Tensor:
        state, bias = self._embed(source), -self.slopes * _distances(source).abs()
        bias = bias if padding is None else bias + padding
        for layer in self.encoders:
            state = layer(state, bias)
        memory: Tensor = self.encoded(state)
        return memory

    def decode(self, target: Tensor, memory: Tensor, padding: Tensor | None = None) -> Tensor:
        state, distances = self._embed(target), _distances(target)
        bias = torch.where(distances < 0, _MASKED, -self.slopes * distances)
        for layer in self.decoders:
            state = layer(state, bias, memory, padding)
        return state

    def logits(self, state: Tensor) -> Tensor:
        scale = self.tokens.embedding_dim**-0.5
        return functional.linear(self.decoded(state) * scale, self.tokens.weight)

    def _embed(self, tokens: Tensor) -> Tensor:
        length = tokens.shape[1]
        padded = self.tokens(functional.pad(tokens, (_CONTEXT - 1, 0), value=PADDING))
        recent = torch.cat([padded[:, at : at + length] for at in range(_CONTEXT)], -1)
        places = self.positions(torch.arange(length, device=tokens.device))
        embedded: Tensor = self.context(recent) + places
        return embedded


def _distances(tokens: Tensor) -> Tensor:
    places = torch.arange(tokens.shape[1], device=tokens.device)
    return (places[:, None] - places).float()


class _Layer(nn.Module):
    def __init__(self, shape: Shape, crosses: bool) -> None:
        super().__init__()
        self.own = _Attention(shape)
        self.cross = _Attention(shape) if crosses else None
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(shape.width),
            nn.Linear(shape.width, shape.feed_forward, bias=False),
            nn.ReLU(),
            nn.Linear(shape.feed_forward, shape.width, bias=False),
        )

    def forward(
        self,
        state: Tensor,
        bias: Tensor,
        memory: Tensor | None = None,
        padding: Tensor | None = None,
    ) -> Tensor:
        state = state + self.own(state, None, bias)
        if self.cross:
            state = state + self.cross(state, memory, padding)
        result: Tensor = state + self.feed_forward(state)
        return result


class _Attention(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads, self.size = shape.heads, shape.width // shape.heads
        self.norm = nn.LayerNorm(shape.width)
        self.query, self.key, self.value, self.out = (
            nn.Linear(shape.width, shape.width, bias=False) for _ in range(4)
        )

    def forward(self, state: Tensor, memory: Tensor | None, bias: Tensor | None) -> Tensor:
        """One memory may serve a whole batch of states, as it does a beam."""
        state = self.norm(state)
        seen = state if memory is None else memory
        query, key, value = (
            part.reshape(part.shape[0], -1, self.heads, self.size).transpose(1, 2)
            for part in (self.query(state), self.key(seen), self.value(seen))
        )
        scores = query @ key.transpose(2, 3) * self.size**-0.5
        weights = (scores if bias is None else scores + bias.to(scores.dtype)).softmax(-1)
        result: Tensor = self.out((weights @ value).transpose(1, 2).flatten(2))
        return result
