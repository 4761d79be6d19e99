"""C++ kernels on vectors and spans."""

import konrul
import numpy as np
import pytest
import torch

SOURCE = """
#include <span>
#include <stdexcept>
#include <vector>
namespace dsp {
double dot(std::span<const double> a, std::span<const double> b) {
    double s = 0;
    for (std::size_t i = 0; i < a.size(); i++) s += a[i] * b[i];
    return s;
}
void relu(std::vector<float> &v) { for (auto &e : v) e = std::max(e, 0.0f); }
std::vector<float> add(const std::vector<float> &a, std::vector<float> b) {
    if (a.size() != b.size()) throw std::invalid_argument("sizes");
    std::vector<float> out(a.size());
    for (std::size_t i = 0; i < a.size(); ++i) out[i] = a[i] + b.at(i);
    return out;
}
void lost(std::vector<float> copy) { for (auto &e : copy) e = 0; }
}
"""


@pytest.mark.parametrize(("target", "wrap"), [("numpy", np.asarray), ("torch", torch.from_numpy)])
def test_vectors_are_arrays(target, wrap, c_file):
    report = konrul.lift(c_file(SOURCE, "kernel.cpp"), to=target)
    assert {each.name: each.status for each in report.functions} == {
        **dict.fromkeys(["dot", "relu", "add"], "lifted"),
        "lost": "refused",
    }
    module = {}
    exec(report.code, module)
    values = wrap(np.array([1, -2, 3], np.float32))
    assert module["add"](values, values).tolist() == [2, -4, 6]
    assert module["add"](values[:0], values[:0]).tolist() == []
    assert float(module["dot"](wrap(np.array([1.0, 2.0])), wrap(np.array([3.0, 4.0, 5.0])))) == 11
    module["relu"](values)
    assert values.tolist() == [1, 0, 3]
    with pytest.raises(ValueError, match="precondition"):
        module["add"](values, values[:2])


def test_a_function_is_found_by_its_qualified_name(c_file):
    (result,) = konrul.lift(c_file(SOURCE, "kernel.cpp"), functions=["dsp::dot"]).functions
    assert result.einsum == ("return a[i] * b[i]",)
