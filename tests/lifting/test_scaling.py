"""Functions of ten times the usual size. Work that doubled with each step would never end."""

import pytest
from fuzz.beside_gcc import compare

EACH = "for (int i = 0; i < n; i++)"
FLAGS = ", ".join(f"int f{k}" for k in range(24))
SOURCES = {
    "flags in a loop": f"void f(int n, float *y, {FLAGS}) {{ {EACH} {{ float t = y[i]; "
    + "".join(f"if (f{k}) t = t * 0.5f + {k};" for k in range(24))
    + "y[i] = t; } }",
    "choices under a guard": f"void f(int n, float *y, int *m) {{ {EACH} if (m[i] > 0) {{ "
    + "float t = y[i];"
    + "".join(f"t = t > {k} ? t - 1 : t + 2;" for k in range(32))
    + "y[i] = t; } }",
    "passes in place": "void f(int n, float *y) {"
    + "".join(f"{EACH} y[i] = y[i] * 0.5f + {k};" for k in range(110))
    + "}",
}


@pytest.mark.parametrize("name", SOURCES)
def test_large(name, c_file):
    lift, calls = compare(c_file(SOURCES[name]), "f", targets=["numpy"])
    assert sum(map(len, lift.einsum)) < 8000
    assert calls >= 4
