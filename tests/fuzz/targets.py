"""The lifts of a batch of kernels, made runnable in each target."""

from fuzz.calls import Outcome
from fuzz.native import Library
from konrul import export, rewriting

TARGETS = ("numpy", "torch", "c")


class PreconditionError(Exception):
    """The emitted code turned the call down, and wrote nothing."""


def python_runner(program, target):
    namespace = {}
    exec(export.emit([program], target), namespace)
    function = namespace[program.signature.name]

    def run(_, call):
        buffers = call.copies()
        wrap = namespace["torch"].from_numpy if target == "torch" else lambda array: array
        try:
            result = function(*call.arguments({name: wrap(b) for name, b in buffers.items()}))
        except ValueError as error:
            untouched = all(
                buffers[name].tobytes() == b.tobytes() for name, b in call.buffers.items()
            )
            if "precondition" in str(error) and untouched:
                raise PreconditionError(str(error)) from None
            raise
        return Outcome(buffers, result.item() if hasattr(result, "item") else result)

    return run


def c_runner(path, sources, lifted):
    """One build for all. `lifted` holds pairs of a kernel and its program."""
    return Library(sources, rewriting.Rewriter(path).rewrite(lifted)).run
