"""TACO's index notation."""

import pytest
from export.kernels import KERNELS
from konrul.errors import Refusal
from konrul.export import emit


@pytest.mark.parametrize(
    ("name", "notation"),
    [
        ("gemm", "c(i,j) += alpha * a(i,k) * b(k,j)"),
        ("mode_product", "c(q,i,j) = a(i,k) * b(q,k,j)"),
        ("quadratic", "result = x(i) * a(i,j) * y(j)"),
        ("integer_gemv", "w(i) += (-sum(j, u(i,j) * v(j)))"),
    ],
)
def test_notation(name, notation):
    assert emit([KERNELS[name]], "taco") == f"# kernel\n{notation}\n"


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("gemm_beta", "reads its own output"),
        ("upper_gram", "only a part of c"),
        ("clamped_index", "the subscripts of x"),
        ("extremes", "anything but"),
        ("time_steps", "sequential loop"),
    ],
)
def test_refusal(name, reason):
    with pytest.raises(Refusal, match=reason):
        emit([KERNELS[name]], "taco")
