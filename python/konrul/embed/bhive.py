"""Reads BHive's CSV files, whose rows are `hex,frequency`."""

from __future__ import annotations

import re
from pathlib import Path

from konrul.errors import InputError

# Only the first field matters, so any delimiter may end it.
_FIRST_FIELD = re.compile(r"[^,;|\t]*")


def read_codes(path: Path) -> list[bytes]:
    """The machine code of each distinct row. It is empty where the row's is not hexadecimal."""
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    rows = (line for line in lines if any(map(str.isalnum, line)))
    fields = (_FIRST_FIELD.findall(row)[0].strip("\"' \xa0").lower() for row in rows)
    codes = [_code(field) for field in dict.fromkeys(fields)]
    if not any(codes):
        raise InputError(f"{path} has no row of the form 'hex,frequency' in UTF-8")
    return codes


def _code(field: str) -> bytes:
    try:
        return bytes.fromhex(field.removeprefix("0x"))
    except ValueError:
        return b""
