"""The entries of docs/gallery.md, from real runs: python benchmarks/gallery.py"""

from corpus import kernels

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


def main():
    by_name = {kernel.path.stem: kernel for kernel in kernels()}
    for name, title in CHOSEN.items():
        kernel = by_name[name]
        einsum = "\n".join(kernel.lift().einsum)
        cells = f"<td>\n\n```c\n{kernel.source}\n```\n\n</td><td>\n\n```\n{einsum}\n```\n\n</td>"
        print(f"## {title}\n\n<table><tr>{cells}</tr></table>\n")


if __name__ == "__main__":
    main()
