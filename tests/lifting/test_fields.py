"""The kernels from six fields lift, but for their recurrences."""

import re

import konrul
import pytest
from corpus import KERNELS

UNMARKED_REFUSALS = {"back_substitute"}


@pytest.mark.parametrize("path", sorted(KERNELS.glob("fields/*/*.c")), ids=lambda path: path.stem)
def test_field(path):
    recurrences = re.findall(r"//! refuse:.*\n.*?(\w+)\(", path.read_text())
    lifts = konrul.lift(path, strategy="no-guess").functions
    assert len(recurrences) == 1
    assert len(lifts) >= 6
    for lift in lifts:
        if lift.name in recurrences:
            assert lift.status == "refused" or any(s.startswith("for ") for s in lift.einsum)
        else:
            assert (lift.status == "lifted") != (lift.name in UNMARKED_REFUSALS), lift.reason
