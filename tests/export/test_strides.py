"""An output with a stride for each axis, as in BLIS."""

import konrul
import numpy as np
import pytest

SOURCE = """void f(int m, int n, float *c, long down, long across, const float *a) {
    for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) c[i * down + j * across] = a[i * n + j];
}"""


def test_either_order_is_taken_and_a_collision_is_not(c_file):
    exec(konrul.lift(c_file(SOURCE), to="numpy").code, names := {})
    a, c = np.arange(12, dtype=np.float32).reshape(3, 4), np.zeros(12, np.float32)
    for strides, order in [((4, 1), "C"), ((1, 3), "F")]:
        names["f"](3, 4, c, *strides, a)
        assert (c == a.ravel(order)).all()
    for strides in [(3, 1), (1, 2)]:
        with pytest.raises(ValueError, match="precondition"):
            names["f"](3, 4, c, *strides, a)
