"""A trained model, and its file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from konrul.embed.corpus import SPACE
from konrul.embed.emberter.network import Network
from konrul.embed.emberter.tokens import Batch, Tokenizer
from konrul.embed.space import Floats
from konrul.embed.x86.block import Block
from konrul.errors import InputError


@dataclass(frozen=True, eq=False)
class Model:
    tokenizer: Tokenizer
    network: Network
    loads_are_inputs: bool
    seen: Floats  # The fingerprint of every function that it trained on, so a test can avoid them.

    def embed(self, blocks: Sequence[Block]) -> Floats:
        if not blocks or not all(0 < block.output_count <= SPACE.outputs for block in blocks):
            raise InputError(f"EmBERTer embeds blocks with 1 to {SPACE.outputs} outputs")
        with torch.no_grad():
            vectors: torch.Tensor = self.network(Batch.of([self.tokenizer(b) for b in blocks]))
        return vectors.double().numpy()

    def save(self, path: Path) -> None:
        weights, seen = self.network.state_dict(), torch.from_numpy(self.seen)
        with path.open("wb") as file:
            torch.save((self.tokenizer.words, weights, self.loads_are_inputs, seen), file)

    @staticmethod
    def load(path: Path) -> Model:
        try:
            words, weights, loads_are_inputs, seen = torch.load(path, weights_only=True)
            network = Network(len(words))
            network.load_state_dict(weights)
            return Model(Tokenizer(words), network, loads_are_inputs, seen.numpy())
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except Exception:  # Unpickling a foreign file can raise nearly anything.
            raise InputError(f"{path} is not a model from 'konrul embed train'") from None
