"""The example project, built in each way that the manual shows."""

import shutil
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2] / "examples" / "project"
WITHOUT_PACKAGE = "sed -i /konrul/d CMakeLists.txt"


@pytest.mark.parametrize(
    "build",
    [
        'make CC="konrul cc gcc" && mkdir out && mv network out',
        'cmake -B out -G Ninja -Dkonrul_DIR="$(konrul cmake)" && cmake --build out',
        f'{WITHOUT_PACKAGE}; cmake -B out "-DCMAKE_C_COMPILER_LAUNCHER=konrul;cc" && make -C out',
        "python build.py out",
    ],
    ids=["make", "package", "launcher", "script"],
)
def test_the_example_project(shell, tmp_path, build):
    shutil.copytree(PROJECT, tmp_path, dirs_exist_ok=True)
    expected = shell("gcc -Iinclude src/*.c -lm && ./a.out").stdout
    assert "konrul:" not in shell(build).stderr
    assert shell("out/network").stdout == expected
    assert "libopenblas" in shell("LD_DEBUG=files out/network").stderr


def test_the_cmake_functions_options(shell, tmp_path):
    shutil.copytree(PROJECT, tmp_path, dirs_exist_ok=True)
    options = "CHECK BLAS none EXCLUDE re* softmax EXCLUDE_FILES src/numbers.c"
    shell(f"sed -i 's|konrul_lift(network|& {options}|' CMakeLists.txt")
    shell('cmake -B out -Dkonrul_DIR="$(konrul cmake)" && cmake --build out')
    symbols = shell("nm out/network").stdout
    lifted = [name for name in ("dense", "relu", "softmax", "mean") if f"fast_{name}" in symbols]
    assert lifted == ["dense"]
    assert "konrul_compare" in symbols
    assert "libopenblas" not in shell("LD_DEBUG=files out/network").stderr
