"""Byte-pair encoding. Merges stay inside words, so that a name and its subscripts stay apart."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

PADDING, START, END, UNKNOWN = range(4)
VOCABULARY = 320


class Tokenizer:
    def __init__(self, model: bytes) -> None:
        self.model = model
        self._pieces = SentencePieceProcessor(model_proto=model)

    @staticmethod
    def learn(texts: Iterable[str]) -> Tokenizer:
        model = io.BytesIO()
        SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            model_type="bpe",
            vocab_size=VOCABULARY,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            split_by_unicode_script=False,
            split_by_number=False,
            pad_id=PADDING,
            bos_id=START,
            eos_id=END,
            unk_id=UNKNOWN,
            num_threads=1,
            minloglevel=2,
        )
        return Tokenizer(model.getvalue())

    def __len__(self) -> int:
        return len(self._pieces)

    def encode(self, text: str) -> list[int]:
        return [START, *self._pieces.encode(text), END]

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._pieces.decode(list(tokens)))
