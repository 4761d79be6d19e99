"""The shipped model, and lifting with it."""

import os
import subprocess
import sys

import konrul
import pytest
from konrul.guess.model import WEIGHTS, Model
from konrul.guess.training.evaluate import matches
from konrul.guess.training.pairs import Split, examples

SCALED_PRODUCT = """
struct matrix { int rows, columns; double *cells; };
void f(const struct matrix *m, const double *gain, const double *x, double *y) {
    for (int r = 0; r < m->rows; r++) {
        double total = 0;
        for (int c = 0; c < m->columns; c++) total += m->cells[c * m->rows + r] * x[c];
        y[r] = *gain * total + 1.5;
    }
}
"""


@pytest.fixture
def lift(tmp_path):
    def run(code, strategy="edit"):
        (tmp_path / "f.c").write_text(code)
        return konrul.lift(tmp_path / "f.c", strategy=strategy).functions[0]

    return run


def test_it_matches_held_out_pairs():
    assert matches(Model(), examples(Split.TEST, range(200))).first >= 0.95 * 200


def test_the_weights_are_small():
    assert 0 < sum(path.stat().st_size for path in WEIGHTS.iterdir()) <= 10_000_000


@pytest.mark.parametrize("strategy", ["edit", "guess-only"])
def test_the_first_guess_lifts_a_kernel(lift, strategy):
    result = lift(SCALED_PRODUCT, strategy)
    assert [(step.origin, step.accepted) for step in result.steps] == [("guess", True)]


def test_a_wrong_guess_is_not_trusted(lift):
    # The model sees no offsets, so it takes both operands to be x[i].
    code = "void f(int n, int *x, int *y) { for (int i = 0; i < n; i++) y[i] = x[i] * x[i + 1]; }"
    assert lift(code, "guess-only").status == "refused"
    assert lift(code).status == "lifted"


def test_a_function_longer_than_the_window_still_lifts(lift):
    terms = " + ".join(["x[i]"] * 60)
    result = lift(
        f"void f(int n, int *x, int *y) {{ for (int i = 0; i < n; i++) y[i] = {terms}; }}"
    )
    assert result.status == "lifted"
    assert all(step.origin != "guess" for step in result.steps)


def test_loading_the_model_starts_no_thread():
    script = (
        "import os; from konrul import guess; before = os.listdir('/proc/self/task');"
        "guess.prepare(); assert os.listdir('/proc/self/task') == before"
    )
    environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "0", "OPENBLAS_NUM_THREADS": "1"}
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == 0


def test_guessing_imports_neither_pytorch_nor_lark(tmp_path):
    (tmp_path / "f.c").write_text(SCALED_PRODUCT)
    script = "import konrul, sys; konrul.lift('f.c'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert {"onnxruntime", "torch", "lark"} & set(modules.split()) == {"onnxruntime"}
