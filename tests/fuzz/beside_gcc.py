"""Running a lift in each target beside gcc's build, for functions that take or return structs."""

import ctypes
import subprocess
import tempfile
from math import nan
from pathlib import Path
from random import Random
from types import SimpleNamespace

import konrul
import numpy as np
import torch
from konrul import export
from konrul.einsum.expr import Storage
from konrul.frontend.ctype import Kind
from konrul.frontend.source import choose, read_kernels
from konrul.rewriting import Rewriter
from konrul.summary.summary import summarise
from konrul.verify.native import Native
from konrul.verify.trials import Recipe, Trials

SIZES = [(0, 1), (1, 2), (2, 3), (1, 3, 4), (5, 8)]
RECIPES = [Recipe(sizes) for sizes in SIZES]
RECIPES += [Recipe(sizes, (0, 1, 1, 1, 2, -1), (0.0, 1.0, 1.0, -2.0, 0.5)) for sizes in SIZES]
RECIPES += [Recipe((2, 4), (1,), (1.0,)), Recipe((2, 5), reals=(1.0, -2.0, 0.5, 3.0, nan))]


def _ctype(ctype):
    if ctype.kind is Kind.ARRAY:
        return _ctype(ctype.of) * (ctype.size // ctype.of.size)
    if ctype.fields:
        fields = [(f"f{at}", _ctype(field.type)) for at, field in enumerate(ctype.fields)]
        return type("Struct", (ctypes.Structure,), {"_fields_": fields})
    return np.ctypeslib.as_ctypes_type(ctype.number.dtype) if ctype.number else ctypes.c_void_p


class Gcc(Native):
    """The same calls as the lifter's own tests make, of a library that gcc built."""

    def __init__(self, kernel, source, flags):
        self.listing = listing = kernel.listing
        with tempfile.TemporaryDirectory() as folder:
            command = ["gcc", "-O1", "-ffp-contract=off", "-shared", "-fPIC", "-w", "-xc", "-"]
            command += ["-DKONRUL_MIN_WORK=-1e99", "-o", f"{folder}/f.so", *flags, "-lm"]
            subprocess.run([*command, "-lopenblas"], input=source, check=True)
            self.entry = getattr(ctypes.CDLL(f"{folder}/f.so"), kernel.name)
        self.types = [p.type for p in listing.parameters if p is not listing.record]
        self.entry.argtypes = [_ctype(ctype) for ctype in self.types]
        self.entry.restype = None if listing.returns.kind is Kind.VOID else _ctype(listing.returns)

    def function(self, *arguments):
        pairs = zip(self.types, self.entry.argtypes, arguments, strict=False)
        result = self.entry(*(c.from_address(a) if t.fields else a for t, c, a in pairs))
        if not self.listing.record:
            return result
        ctypes.memmove(arguments[-1], ctypes.byref(result), ctypes.sizeof(result))
        return None


def compare(path, name, flags=(), targets=("numpy", "torch", "c")):
    """Lifts a function, verifies its text, and gives the lift and the number of calls compared."""
    (lift,) = konrul.lift(path, functions=[name], flags=flags, strategy="no-guess").functions
    assert lift.status == "lifted", lift.reason
    verdict = konrul.check(path, name, "\n".join(lift.einsum), flags=flags)
    assert verdict.answer == "equivalent", (lift.einsum, verdict.details)

    (kernel,) = choose(read_kernels(Path(path), [name], flags), [name])
    trials = Trials(kernel, summarise(kernel.listing), lift.program)

    def outcomes(source):
        trials.native = Gcc(kernel, source, flags)
        trials._run = trials.native.run
        drawn = (t for case in trials.cases for t in trials.draw(case, RECIPES, Random(1)))
        return [t for t in drawn if all(at >= 0 for u in t.used.values() for e in u for at in e)]

    expected = outcomes(Path(path).read_bytes())
    for target in targets:
        if target == "c":
            rewritten = Rewriter(Path(path), flags).rewrite([(kernel, lift.program)])
            for want, got in zip(expected, outcomes(rewritten.encode()), strict=True):
                _same(got.result, want.result)
                for array, cells in want.memory.items():
                    _same(list(got.memory[array].values()), list(cells.values()))
            continue
        module = {}
        exec(export.emit([lift.program], target), module)
        for trial in expected:
            _run(module[name], lift.program, trial, torch.from_numpy if target == "torch" else None)
    return lift, len(expected)


def _run(function, program, trial, wrap):
    roots, arrays, made = SimpleNamespace(), {}, program.signature.made
    values = {scalar.name: value for scalar, value in trial.input.scalars.items()}
    first = trial.input.machine().data
    for array in (a for a in trial.input.pools if a not in made):
        axes = range(2 if array.storage is Storage.ROWS else 1)
        shape = [max((e[axis] for e in trial.used[array.name]), default=0) + 1 for axis in axes]
        cells = [first[array.name].first(element) for element in np.ndindex(*shape)]
        arrays[array.name] = data = np.array(cells, array.type.dtype).reshape(shape)
        alone = array.storage is Storage.FIELD and shape == [1]
        values[array.name] = data.item() if alone else wrap(data) if wrap else data
    for path, value in (values | dict.fromkeys(trial.input.null)).items():
        holder, (*outer, last) = roots, path.split(".")
        for part in outer:
            holder = vars(holder).setdefault(part, SimpleNamespace())
        setattr(holder, last, value)
    result = function(*(getattr(roots, p, 0) for p in program.signature.parameters))
    if program.signature.record:
        setattr(roots, program.signature.record[0].array.name.partition(".")[0], result)
    else:
        _same(result, trial.result)
    for array in trial.input.pools:
        value = roots
        for part in array.name.split("."):
            value = getattr(value, part, None)
        for element in trial.used[array.name]:
            _same(np.atleast_1d(np.asarray(value))[element], trial.memory[array.name][element])


def _same(got, want):
    if want is None or np.asarray(want).dtype.kind != "f":
        assert np.array_equal(got, want), (got, want)
    else:
        np.testing.assert_allclose(np.asarray(got, float), want, rtol=1e-4, atol=1e-5)
