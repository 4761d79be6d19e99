"""Writing a file that the user may already have, and reading a compiler's response files."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from konrul.errors import InputError

_MAX_NESTING = 8  # of response files


def replace_file(path: Path, text: str | bytes) -> None:
    """Whole, or not at all."""
    contents = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    final = path.resolve()
    draft = final.with_name(f".{final.name}.{os.getpid()}")
    try:
        if path.exists() and not path.is_file():  # a pipe or a device
            path.write_bytes(contents)
            return
        try:
            draft.write_bytes(contents)
            if final.exists():
                shutil.copymode(final, draft)
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def with_responses(words: Iterable[str], folder: Path, depth: int = _MAX_NESTING) -> Iterator[str]:
    """With the words of each response file in its place. One that cannot be read stays."""
    for word in words:
        inner = None
        if word.startswith("@") and depth:
            with suppress(OSError, ValueError):
                inner = shlex.split(os.fsdecode((folder / word[1:]).read_bytes()))
        yield from [word] if inner is None else with_responses(inner, folder, depth - 1)
