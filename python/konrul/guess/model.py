"""The exported transformer, run by ONNX Runtime and decoded with a beam."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from konrul.guess.notation import WINDOW
from konrul.guess.tokenizer import END, START, Tokenizer

# As it is imported, ONNX Runtime would start a thread that reports usage to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

WEIGHTS = Path(__file__).with_name("weights")
ENCODER, DECODER, TOKENIZER = "encoder.onnx", "decoder.onnx", "tokenizer.model"
BEAM = 5
_MARGIN = 7.0  # a hypothesis this far behind the best, in nats, is not worth its time

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class _Hypothesis:
    tokens: tuple[int, ...]
    score: float  # its log probability
    past: Floats  # the decoder's keys and values for all but the last token


class Model:
    def __init__(self, folder: Path = WEIGHTS) -> None:
        self.tokenizer = Tokenizer((folder / TOKENIZER).read_bytes())
        self._encoder, self._decoder = _session(folder / ENCODER), _session(folder / DECODER)

    def translate(self, text: str) -> list[str]:
        """The beam, the likeliest first."""
        source = self.tokenizer.encode(text)
        if len(source) > WINDOW:
            return []
        memory = self.encode(source)
        beam = [_Hypothesis((START,), 0, memory[0, :0])]
        for _ in source:  # an einsum is shorter than its loops
            growing = [each for each in beam if each.tokens[-1] != END]
            if not growing:
                break
            beam = [each for each in beam if each.tokens[-1] == END]
            before = np.stack([each.past for each in growing])
            odds, pasts = self.next_token([each.tokens for each in growing], memory, before)
            for each, row, past in zip(growing, odds, pasts, strict=True):
                beam += (
                    _Hypothesis((*each.tokens, int(token)), each.score + float(row[token]), past)
                    for token in np.argpartition(-row, BEAM)[:BEAM]
                )
            beam.sort(key=lambda each: -each.score)
            beam = [each for each in beam[:BEAM] if each.score > beam[0].score - _MARGIN]
        return [self.tokenizer.decode(each.tokens) for each in beam if each.tokens[-1] == END]

    def encode(self, source: list[int]) -> Floats:
        return np.asarray(self._encoder.run(None, {"source": np.array([source])})[0])

    def next_token(
        self, prefixes: list[tuple[int, ...]], memory: Floats, past: Floats
    ) -> tuple[Floats, Floats]:
        """For each prefix, the log probability of each token, and its past for the next call."""
        inputs = {"target": np.array(prefixes), "memory": memory, "past": past}
        odds, past = self._decoder.run(None, inputs)
        return odds, past


def _session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # threads do not survive a fork
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
