"""Writing generated files into a folder that may also hold the user's."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from konrul.errors import InputError
from konrul.files import replace_file

RECORD = ".konrul.json"  # the digests of what was written here


def check_folder(folder: Path) -> None:
    """Refuse before the work is done, rather than after."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise InputError(f"{nearest}: is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest}: Permission denied")


def write_folder(folder: Path, files: Mapping[Path, str]) -> None:
    """A file is replaced or removed only if an earlier run wrote it, and nobody has changed it."""
    new = {
        str(path): _digest(text.encode(errors="surrogateescape")) for path, text in files.items()
    }
    try:
        old = _recorded(folder)
        now = {name: _present(folder, name) for name in {*old, *new}}
        for name, digest in new.items():
            if now[name] not in (None, digest, *old.get(name, ())):
                raise InputError(
                    f"{folder / name}: was not written by konrul, or has been edited since; "
                    "move it, or choose another folder"
                )
        folder.mkdir(parents=True, exist_ok=True)
        # Both versions are recorded meanwhile, so that a run that is cut short can be repeated.
        _record(folder, old | {name: [*old.get(name, ()), new[name]] for name in new})
        for path, text in files.items():
            if now[str(path)] != new[str(path)]:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                replace_file(folder / path, text)
        for name in old.keys() - new.keys():
            if now[name] in old[name]:
                (folder / name).unlink()
        _record(folder, {name: [digest] for name, digest in new.items()})
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None


def _digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()


def _present(folder: Path, name: str) -> str | None:
    """The digest of what is there. A link, or a way out of the folder, is never ours."""
    path = folder / name
    if path.resolve() != folder.resolve() / name or not path.resolve().is_relative_to(
        folder.resolve()
    ):
        return "link"
    try:
        return _digest(path.read_bytes())
    except FileNotFoundError:
        return None


def _recorded(folder: Path) -> dict[str, list[str]]:
    try:
        return {n: list(d) for n, d in json.loads((folder / RECORD).read_bytes()).items()}
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, AttributeError):
        raise InputError(f"{folder / RECORD}: is damaged; remove it") from None


def _record(folder: Path, digests: Mapping[str, list[str]]) -> None:
    replace_file(folder / RECORD, json.dumps(digests, indent=1) + "\n")
