"""Each benchmark kernel lifts to its golden einsum, which `verify` accepts."""

from pathlib import Path

import konrul
import pytest
from corpus import kernels

GROUPS = ["core", "beyond", "traps"]


def entry(kernel):
    lift = kernel.lift(strategy="no-guess")
    assert lift.status == "lifted" or not kernel.must_lift, lift.reason
    if lift.reason:
        return f"{kernel.path.stem}\n    refused at {lift.reason.partition('.c:')[2]}\n"
    verdict = konrul.check(kernel.path, kernel.function, "\n".join(lift.einsum), flags=kernel.flags)
    assert verdict.answer == "equivalent", (kernel.path.stem, lift.einsum, verdict.details)
    return "".join([f"{kernel.path.stem}\n", *(f"    {line}\n" for line in lift.einsum)])


@pytest.mark.parametrize("group", GROUPS)
def test_golden_einsums(group, request):
    golden = Path(__file__).with_name("golden") / f"{group}.txt"
    entries = [entry(kernel) for kernel in kernels(group) if kernel.runs_here]
    if request.config.getoption("--update"):
        golden.write_text("".join(entries))
    assert len(entries) > 50
    assert [each for each in entries if each not in golden.read_text()] == []
