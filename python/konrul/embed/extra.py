"""The dependencies that only embeddings need."""

from importlib.util import find_spec

from konrul.errors import InputError


def require(*modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise InputError(f"embeddings need {module}: pip install 'konrul[embed]'")
