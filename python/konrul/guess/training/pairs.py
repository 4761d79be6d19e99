"""The data set. A pair depends only on its split and its number."""

from __future__ import annotations

import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from random import Random

from konrul.frontend.source import Kernel, read_kernels
from konrul.guess.normalise import normalise
from konrul.guess.notation import UnspeakableError, write
from konrul.guess.training.einsums import Einsum, draw
from konrul.guess.training.writer import PRELUDE, Source, write_c

_BUCKETS = 32


class Split(StrEnum):
    VALIDATION = "validation"
    TEST = "test"
    TRAINING = "training"

    @staticmethod
    def of(einsum: Einsum) -> Split:
        return list(Split)[min(zlib.crc32(einsum.family.encode()) % _BUCKETS, 2)]


@dataclass(frozen=True)
class Pair:
    name: str
    einsum: Einsum
    source: Source


@dataclass(frozen=True)
class Example:
    """A pair, in the model's words."""

    source: str
    label: str


def pair(split: Split, number: int) -> Pair:
    name = f"{split}_{number}"
    chance = Random(name)
    while Split.of(einsum := draw(chance)) is not split:
        pass
    return Pair(name, einsum, write_c(einsum, name, chance))


def compiled(pairs: Sequence[Pair]) -> list[Kernel]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pairs.c")
        path.write_text(PRELUDE + "".join(each.source.text for each in pairs))
        return [kernel for kernel in read_kernels(path) if kernel.in_main_file]


def examples(split: Split, numbers: range) -> Iterator[Example]:
    """Those of the pairs that fit the model's window."""
    pairs = [pair(split, number) for number in numbers]
    for each, kernel in zip(pairs, compiled(pairs), strict=True):
        with suppress(UnspeakableError):
            source = normalise(kernel.listing)
            label = write(each.einsum.equation, source.legend, each.source.depths)
            yield Example(source.text, label)
