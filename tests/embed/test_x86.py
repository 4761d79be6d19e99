"""Decoding, signatures and native execution."""

import numpy as np
import pytest
from embed.assembler import assemble, block, needs_x86
from konrul.embed.corpus import SPACE, Corpus
from konrul.embed.x86 import native
from konrul.embed.x86.decode import Skip, decode
from konrul.errors import InputError

pytestmark = needs_x86
X = SPACE.random_points(16, seed=0)
ZERO = np.zeros((16, 1))


def outputs(text, loads_are_inputs=False):
    return next(native.run([block(text, loads_are_inputs)], X))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("addss xmm7, xmm2", [X[:, :1] + X[:, 4:5], X[:, 1:4]]),
        ("vsubsd xmm0, xmm9, xmm3", [X[:, :1] - X[:, 2:3], X[:, 1:2]]),
        ("vfmadd231ps ymm15, ymm1, ymm2", [X[:, :8] + X[:, 8:16] * X[:, 16:24]]),
        (
            "vmulpd xmm5, xmm1, xmm1; vaddpd xmm2, xmm5, xmm1",
            [X[:, :2] ** 2, X[:, :2] ** 2 + X[:, :2]],
        ),
        ("vaddpd ymm0, ymm0, ymm0; vzeroupper", [2 * X[:, :2], ZERO, ZERO]),
        ("xorpd xmm0, xmm0; subpd xmm0, xmm1", [-X[:, :2]]),
        ("movapd [rsp], xmm0; addpd xmm0, fs:[rax + 8 * rbx + 3]", [X[:, :2]]),
        ("mov eax, 3; push rax; pop rbx; add ebx, 2; cvtsi2sd xmm0, ebx", [ZERO + 2, X[:, 1:2]]),
        ("inc ecx; xadd [rip + 64], ecx; cvtsi2sd xmm0, ecx", [ZERO, X[:, 1:2]]),
        ("sub rsp, 8; add r12, rsp; cvtsi2sd xmm0, r12", [ZERO - 8, X[:, 1:2]]),
        ("lea rax, [rip + 9]; cvtsi2sd xmm0, rax", [ZERO + 16, X[:, 1:2]]),
    ],
)
def test_a_block_computes_its_function(text, expected):
    np.testing.assert_allclose(outputs(text), np.hstack(expected), atol=1e-7)


def test_loads_may_be_inputs():
    text = "movsd xmm1, [rax]; mulpd xmm0, [rbx]"
    expected = np.hstack([X[:, 2:3], ZERO, X[:, :2] * X[:, 3:5]])
    np.testing.assert_array_equal(outputs(text, loads_are_inputs=True), expected)
    assert not outputs(text).any()


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("vxorps ymm0, ymm0, ymm0", (0, 8)),
        ("ucomisd xmm0, xmm1", (4, 0)),
        ("blendvps xmm1, xmm2", (12, 4)),
        ("vmovaps xmm0, xmm1; vaddps ymm2, ymm0, ymm0", (4, 12)),
        ("pmaxsd xmm0, xmm1; addps xmm0, xmm1", (8, 4)),
    ],
)
def test_signatures(text, counts):
    assert (block(text).input_count, block(text).output_count) == counts


@pytest.mark.parametrize(
    "text",
    [
        "syscall",
        "ret",
        "jmp rax",
        "call rax",
        "std",
        "rdtsc",
        "rep movsb",
        "movsd",
        "mov ds, ax",
        "bts [rax], rbx",
        "movabs eax, [0x1122334455]",
        "ldmxcsr [rax]",
        "fld1",
        "movq2dq xmm0, mm0",
        "maskmovdqu xmm0, xmm1",
        "vgatherdps ymm0, [rax + 4 * ymm1], ymm2",
        "vaddps zmm0, zmm1, zmm2",
    ],
)
def test_forbidden_instructions(text):
    assert decode(assemble(f"addps xmm0, xmm1; {text}")) is Skip.FORBIDDEN


def test_a_fault_costs_only_its_own_block():
    good, bad = block("addpd xmm0, xmm0"), block("addpd xmm0, xmm0; div rcx")
    results = list(native.run([bad, good, bad, bad, good], X))
    assert [result is None for result in results] == [True, False, True, True, False]
    np.testing.assert_array_equal(results[4], 2 * X[:, :2])


def test_each_skipped_block_is_counted():
    wide = "; ".join(f"vaddps ymm{k}, ymm0, ymm0" for k in range(7))
    texts = ["cpuid", "div rcx", "movaps xmm0, xmm1", "sqrtps xmm0, xmm1", wide, "addps xmm0, xmm1"]
    codes = [assemble(text) for text in texts]
    corpus = Corpus.of([b"", codes[-1][:-1], *codes])
    assert dict(corpus.skipped) == dict.fromkeys(Skip, 1) | {Skip.MALFORMED: 2}
    assert len(corpus.blocks) == 1


def test_blocks_are_grouped_by_function():
    texts = [
        "mulsd xmm0, xmm0; xorpd xmm1, xmm1",
        "vmulsd xmm9, xmm4, xmm4; inc rax",
        "mulss xmm1, xmm1; movq xmm1, xmm1",
        "addsd xmm0, xmm0",
    ]
    a, b, c, d = Corpus.of([assemble(text) for text in texts]).functions
    assert a == b == c != d


def test_another_processor_is_named(monkeypatch):
    codes = [assemble("addps xmm0, xmm1")]
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    with pytest.raises(InputError, match="aarch64, not x86-64"):
        Corpus.of(codes)
