"""Builds the C, and compares it with the port on the calls in `cases`.

The compiler is $CC, or $CXX for C++. If the C has moved, edit `units` in the files of `cases`.
"""

import ctypes
import functools
import importlib.util
import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from konrul.crosscheck.calling import Arguments, Interface, Layout, bind_c, bind_python

HERE = Path(__file__).resolve().parent
TOLERANCES = {"float32": 1e-4, "float64": 1e-10}  # a sum may be added up in another order
OPTIONS = ["-O1", "-w", "-fPIC", "-ffp-contract=off", "-ffunction-sections", "-fdata-sections"]


def compare(module: str, name: str) -> None:
    suite = _suite(module)
    case = suite["functions"][name]
    function = getattr(_load(HERE.parent / suite["module"]), name)
    table = ctypes.c_size_t * (1 + len(case["variables"]))
    addresses = list(table.in_dll(_library(module, case["build"]), case["table"]))
    layouts = ([Layout(*row) for row in case[key]] for key in ("parameters", "variables"))
    interface = Interface(case["returns"], *layouts)
    is_torch = suite["target"] == "torch"
    wrap = importlib.import_module("torch").from_numpy if is_torch else np.asarray
    for call in case["calls"]:
        arrays = {path: _array(*row) for path, row in call["arrays"].items()}
        given = Arguments(call["scalars"], arrays, frozenset(call["null"]))
        want, got = given.copy(), given.copy()
        expected = bind_c(interface, addresses, want)()
        if "pure" in call:
            result = _call_pure(function, interface, got, *call["pure"])
        else:
            parameters = [parameter.path for parameter in interface.parameters]
            result = bind_python(function, parameters, case["keywords"], wrap, got)()
        where = f"after {name}({given})"
        if interface.returns:
            expected = np.asarray(expected)
            _agree(np.asarray(result), expected, expected, case["precision"], f"the result {where}")
        for path, before in given.arrays.items():
            after = want.arrays[path]
            written = after[after != before]
            _agree(got.arrays[path], after, written, case["precision"], f"{path} {where}")


def _agree(got: Any, want: Any, written: Any, precision: str, what: str) -> None:
    __tracebackhide__ = True
    if want.dtype.kind not in "fc":
        np.testing.assert_array_equal(got, want, err_msg=what)
        return
    relative = TOLERANCES[precision]
    largest = float(np.abs(written[np.isfinite(written)]).max(initial=0))
    absolute = relative * largest + (4 * np.finfo(precision).eps if largest < 1e-12 else 0)
    np.testing.assert_allclose(got, want, rtol=relative, atol=absolute, err_msg=what)


def _array(dtype: str, values: Any) -> np.ndarray:
    return np.array(values, np.empty(0, dtype).real.dtype).view(dtype)


def _call_pure(
    function: Any, interface: Interface, arguments: Arguments, inputs: Any, outputs: Any
) -> Any:
    """It takes and gives shaped arrays, which are views of the memory that C has."""

    def view(path: str, shape: list[int], strides: list[int]) -> np.ndarray:
        data = arguments.arrays[path]
        data = data.view(data.real.dtype)
        return np.ndarray(shape, data.dtype, data, 0, [s * data.itemsize for s in strides])

    results = function(*(view(*x).copy() if isinstance(x, list) else x for x in inputs))
    results = list(results) if isinstance(results, tuple) else [results]
    result = results.pop(0) if interface.returns else None
    for place, output in zip(outputs, results, strict=True):
        if place:
            assert output.shape == view(*place).shape, f"the shape of {place[0]}"
            view(*place)[...] = output
    return result


@functools.cache
def _load(path: Path) -> Any:
    """By its path, so that the package's folder may have any name."""
    spec = importlib.util.spec_from_file_location(f"ported_{path.stem}", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@functools.cache
def _suite(module: str) -> Any:
    return json.loads((HERE / "cases" / f"{module}.json").read_text())


@functools.cache
def _library(module: str, number: int) -> ctypes.CDLL:
    """Only what the tables reach is linked, so the rest of the project need not be."""
    build = _suite(module)["builds"][number]
    with tempfile.TemporaryDirectory() as folder:
        glue, script, library = (Path(folder, name) for name in ("glue.c", "exports", "lib.so"))
        glue.write_text(build["glue"])
        script.write_text("{ global: konrul_*; local: *; };")
        objects = [_compile(glue, {"folder": folder, "flags": [], "cpp": False}, folder, "glue")]
        for at, unit in enumerate(build["units"]):
            source = HERE / unit["folder"] / unit["file"]
            if at == 0:  # with more at its end, where its static names can be reached
                unit = unit | {"flags": [*unit["flags"], "-include", str(source)]}
                source = Path(folder, "wrapper.cpp" if unit["cpp"] else "wrapper.c")
                source.write_text(build["wrapper"])
            objects.append(_compile(source, unit, folder, str(at)))
        links = f"-Wl,--gc-sections,--allow-multiple-definition,--version-script={script}"
        linker = _compiler(any(unit["cpp"] for unit in build["units"]))
        _run([*linker, "-shared", links, *objects, "-lm", "-o", library], folder)
        return ctypes.CDLL(str(library), os.RTLD_LAZY)


def _compile(source: Path, unit: Any, folder: str, name: str) -> Path:
    output = Path(folder, f"{name}.o")
    dialect = ["-std=gnu++20"] if unit["cpp"] else ["-fgnu89-inline", "-fpermissive"]
    compiler = [unit["compiler"]] if unit.get("compiler") else _compiler(unit["cpp"])
    command = [*compiler, *dialect, *unit["flags"], *OPTIONS]
    _run([*command, "-c", source, "-o", output], HERE / unit["folder"])
    return output


def _compiler(cpp: bool) -> list[str]:
    return shlex.split(os.environ.get("CXX", "c++") if cpp else os.environ.get("CC", "cc"))


def _run(command: Sequence[str | Path], folder: str | Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RuntimeError(f"{shlex.join(map(str, command))}\n{done.stderr}")
