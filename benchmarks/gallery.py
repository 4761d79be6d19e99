"""Write docs/gallery.md from real runs: python benchmarks/gallery.py"""

from pathlib import Path

import konrul
from corpus import kernels

PAGE = Path(__file__).resolve().parent.parent / "docs" / "gallery.md"
CHOSEN = {
    "blas_dgemm_tn": "Fortran-style gemm",
    "dsp_matmul_peeled": "Peeled loops and walking pointers",
    "contract_mttkrp": "Structs and row tables",
    "blend_screen_u8": "Narrow integers and helper calls",
    "nn_softmax_rows": "Softmax",
    "multi_cg_step": "A conjugate-gradient step",
    "select_argmax_rows": "Argmax",
    "index_sparse_residual": "A sparse matrix",
    "index_running_integral": "A scan",
    "tri_gram_upper": "A triangle",
    "window_fir_history": "A filter with history",
    "stencil_poisson_swap": "Time steps that swap buffers",
    "variant_optional_bias": "A nullable pointer",
    "tuned_blocked_matmul": "Tiling",
    "tuned_avx2_matmul": "AVX intrinsics",
}


def page():
    by_name = {kernel.path.stem: kernel for kernel in kernels()}
    parts = ["# Gallery\n\nC on the left, and what `konrul lift` proves of it on the right."]
    parts[0] += " `python benchmarks/gallery.py` writes this page."
    for name, title in CHOSEN.items():
        kernel = by_name[name]
        (lift,) = konrul.lift(
            kernel.path, functions=[kernel.function], flags=kernel.flags
        ).functions
        einsum = "\n".join(lift.einsum)
        cells = f"<td>\n\n```c\n{kernel.source}\n```\n\n</td><td>\n\n```\n{einsum}\n```\n\n</td>"
        parts.append(f"## {title}\n\n<table><tr>{cells}</tr></table>")
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
