"""Examples on disk, a file for each run of clang, so that generation resumes."""

from __future__ import annotations

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from rich.progress import Progress

from konrul.guess.training.pairs import Example, Split, examples

_FILE = 250  # functions


def corpus(folder: Path, split: Split, size: int, jobs: int, progress: Progress) -> list[Example]:
    """The split's first `size` pairs, less those that do not fit the model's window."""
    folder.mkdir(parents=True, exist_ok=True)
    parts = [range(start, min(start + _FILE, size)) for start in range(0, size, _FILE)]
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        texts = pool.map(partial(_part, folder, split), parts)
        shown = progress.track(texts, len(parts), description=f"Generating {split} pairs")
        return [Example(*line.split("\t")) for text in shown for line in text.splitlines()]


def _part(folder: Path, split: Split, numbers: range) -> str:
    path = folder / f"{split}-{numbers.start}-{numbers.stop}.tsv"
    if not path.exists():
        partial_file = path.with_suffix(".partial")
        partial_file.write_text(
            "".join(f"{e.source}\t{e.label}\n" for e in examples(split, numbers))
        )
        partial_file.replace(path)
    return path.read_text()
