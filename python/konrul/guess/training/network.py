"""The encoder-decoder transformer. Both halves and the output layer share one embedding."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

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
        memory = self.encode(source, padding)
        return self.decode(target, memory, memory[:, :0], padding)[0]

    def encode(self, source: Tensor, padding: Tensor | None = None) -> Tensor:
        """The keys and values that each decoder layer attends to: [row, token, layer, channel]."""
        state, bias = self._embed(source, 0), -self.slopes * _distances(source).abs()
        bias = bias if padding is None else bias + padding
        for layer in self.encoders:
            state, _ = layer(state, bias)
        state = self.encoded(state)
        crossings = (layer.get_submodule("cross") for layer in self.decoders)
        return torch.stack([cast(_Attention, cross).remember(state) for cross in crossings], 2)

    def decode(
        self, target: Tensor, memory: Tensor, past: Tensor, padding: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Logits for the tokens whose keys and values are not in `past`, and the longer past."""
        done = past.shape[1]
        state, distances = self._embed(target, done), _distances(target)[done:]
        bias, known = torch.where(distances < 0, _MASKED, -self.slopes * distances), []
        for at, layer in enumerate(self.decoders):
            state, own = layer(state, bias, past[:, :, at], memory[:, :, at], padding)
            known.append(own)
        state = self.decoded(state) * self.tokens.embedding_dim**-0.5
        return functional.linear(state, self.tokens.weight), torch.stack(known, 2)

    def _embed(self, tokens: Tensor, start: int) -> Tensor:
        stop = tokens.shape[1]
        padded = functional.pad(tokens, (_CONTEXT - 1, 0), value=PADDING)
        recent = torch.stack([padded[:, start + at : stop + at] for at in range(_CONTEXT)], -1)
        places = self.positions(torch.arange(start, stop, device=tokens.device))
        embedded: Tensor = self.context(self.tokens(recent).flatten(2)) + places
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
        past: Tensor | None = None,
        memory: Tensor | None = None,
        padding: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The new state, and the keys and values of every token so far."""
        normed = self.own.norm(state)
        known = self.own.remember(normed)
        known = known if past is None else torch.cat([past, known], 1)
        state = state + self.own(normed, known, bias)
        if self.cross:
            state = state + self.cross(self.cross.norm(state), memory, padding)
        return state + self.feed_forward(state), known


class _Attention(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads, self.size = shape.heads, shape.width // shape.heads
        self.norm = nn.LayerNorm(shape.width)
        self.query, self.key, self.value, self.out = (
            nn.Linear(shape.width, shape.width, bias=False) for _ in range(4)
        )

    def remember(self, seen: Tensor) -> Tensor:
        return torch.cat([self.key(seen), self.value(seen)], -1)

    def forward(self, state: Tensor, remembered: Tensor, bias: Tensor | None) -> Tensor:
        """One row of keys and values may serve every row of states, as it does in a beam."""
        query, key, value = (
            part.reshape(part.shape[0], -1, self.heads, self.size).transpose(1, 2)
            for part in (self.query(state), *torch.split(remembered, self.heads * self.size, -1))
        )
        scores = query @ key.transpose(2, 3) * self.size**-0.5
        weights = (scores if bias is None else scores + bias.to(scores.dtype)).softmax(-1)
        result: Tensor = self.out((weights @ value).transpose(1, 2).flatten(2))
        return result
