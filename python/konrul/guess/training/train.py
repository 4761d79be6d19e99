"""The training loop."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from konrul.guess.tokenizer import PADDING, Tokenizer
from konrul.guess.training.network import Network
from konrul.guess.training.pairs import Example

Batch = tuple[Tensor, Tensor]  # sources and labels

_WARM_UP, _COOL_DOWN = 0.01, 0.7  # shares of the run


@dataclass(frozen=True)
class Schedule:
    """The learning rate reaches 0 after `steps` or `minutes`, whichever comes first."""

    steps: int
    batch_tokens: int
    rate: float
    minutes: float = float("inf")
    checkpoint_seconds: float = 60


@dataclass(frozen=True)
class Report:
    step: int
    pairs: int  # seen so far, counting repeats
    seconds: float
    done: float
    loss: float


def batches(examples: Sequence[Example], tokenizer: Tokenizer, tokens: int) -> list[Batch]:
    """Examples of like length go together, so that little time goes on padding."""
    rows = [(tokenizer.encode(e.source), tokenizer.encode(e.label)) for e in examples]
    rows.sort(key=lambda row: (len(row[0]) // 4, len(row[1]) // 8))
    groups, used = [rows[:0]], 0
    for source, label in rows:
        if used >= tokens:
            groups.append([])
            used = 0
        groups[-1].append((source, label))
        used += len(source) + len(label)
    return [(_padded([s for s, _ in group]), _padded([t for _, t in group])) for group in groups]


def _padded(rows: Sequence[list[int]]) -> Tensor:
    width = max(map(len, rows))
    return torch.from_numpy(np.array([row + [PADDING] * (width - len(row)) for row in rows]))


def train(
    network: Network, data: Sequence[Batch], schedule: Schedule, checkpoint: Path
) -> Iterator[Report]:
    """A report after each step. It goes on from the checkpoint, if there is one."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    optimisers = _optimisers(network.to(device), schedule.rate)
    parts: list[nn.Module | torch.optim.Optimizer] = [network, *optimisers]
    report = Report(0, 0, 0, 0, 0)
    if checkpoint.exists():
        fields, states = torch.load(checkpoint, device)
        report = Report(**fields)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    start, saved = time.monotonic() - report.seconds, report.seconds
    for source, label in itertools.islice(_shuffled(data), report.step, None):
        if report.done >= 1:
            break
        rate = schedule.rate * min(report.done / _WARM_UP, 1, (1 - report.done) / _COOL_DOWN)
        loss = _step(network, optimisers, source.to(device), label.to(device), rate)
        step, seconds = report.step + 1, time.monotonic() - start
        done = min(1, max(step / schedule.steps, seconds / 60 / schedule.minutes))
        report = Report(step, report.pairs + len(source), seconds, done, loss)
        if done == 1 or seconds > saved + schedule.checkpoint_seconds:
            saved, partial = seconds, checkpoint.with_suffix(".partial")
            torch.save((vars(report), [part.state_dict() for part in parts]), partial)
            partial.replace(checkpoint)
        yield report
    network.cpu()


def _optimisers(network: Network, rate: float) -> list[torch.optim.Optimizer]:
    """Muon for the matrices, since it needs fewer steps than Adam."""
    matrices = [layer.weight for layer in network.modules() if isinstance(layer, nn.Linear)]
    rest = [p for p in network.parameters() if all(p is not matrix for matrix in matrices)]
    return [
        torch.optim.Muon(matrices, rate, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, rate, betas=(0.9, 0.98), weight_decay=0, fused=True),
    ]


def _shuffled(data: Sequence[Batch]) -> Iterator[Batch]:
    for epoch in itertools.count():
        yield from Random(epoch).sample(data, len(data))


def _step(
    network: Network,
    optimisers: Sequence[torch.optim.Optimizer],
    source: Tensor,
    label: Tensor,
    rate: float,
) -> float:
    with torch.autocast(source.device.type, torch.bfloat16, enabled=_has_bf16(source.device)):
        logits = network(source, label[:, :-1])
    loss = functional.cross_entropy(
        logits.flatten(0, 1).float(), label[:, 1:].flatten(), ignore_index=PADDING
    )
    network.zero_grad()
    torch.autograd.backward(loss)
    nn.utils.clip_grad_norm_(network.parameters(), 1)
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["lr"] = rate
        optimiser.step()
    return loss.item()


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported())
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
