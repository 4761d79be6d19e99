"""Writing a trained network in the form that `model.Model` runs."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from konrul.guess.model import DECODER, ENCODER, TOKENIZER
from konrul.guess.tokenizer import Tokenizer
from konrul.guess.training.network import Network


class _Encoder(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, source: Tensor) -> Tensor:
        return self.network.encode(source)


class _Decoder(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, target: Tensor, memory: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        logits, past = self.network.decode(target, memory, past)
        return logits[:, -1].log_softmax(-1), past


def export(network: Network, tokenizer: Tokenizer, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    source, target = torch.ones((1, 7), dtype=torch.long), torch.ones((2, 5), dtype=torch.long)
    _write(_Encoder(network), {"source": source}, folder / ENCODER)
    memory = network.encode(source).detach()
    past = memory[:, :4].repeat(2, 1, 1, 1)
    _write(_Decoder(network), {"target": target, "memory": memory, "past": past}, folder / DECODER)
    (folder / TOKENIZER).write_bytes(tokenizer.model)


def _write(module: nn.Module, inputs: Mapping[str, Tensor], path: Path) -> None:
    with warnings.catch_warnings(action="ignore"):  # tracing is deprecated, but needs no onnxscript
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            dynamic_axes={name: {0: f"{name}_rows", 1: f"{name}_length"} for name in inputs},
            dynamo=False,
        )
