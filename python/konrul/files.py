"""Writing a file that the user may already have."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from konrul.errors import InputError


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
