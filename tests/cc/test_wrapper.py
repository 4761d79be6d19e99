"""`konrul cc`, with real compilers."""

import pytest
from konrul.frontend import llvm

CLANG = llvm.tool("clang")
PRODUCT = """\
#include <stdio.h>
#ifdef __clang__
#define GAIN 2
#else
#define GAIN 3
#endif
void product(int n, const float *a, const float *b, float *c)
{
    int i, j, k, unused;
    for (i = 0; i < n; i++)
        for (j = 0; j < n; j++) {
            float sum = 0;
            for (k = 0; k < n; k++)
                sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = GAIN * sum;
        }
}
void where(void) { printf("%s:%d\\n", __FILE__, __LINE__); }
"""
MAIN = """\
#include <stdio.h>
void product(int, const float *, const float *, float *), where(void);
static float a[300 * 300], c[300 * 300];
int main(void)
{
    int i = 0;
    while (i++ < 900)
        a[i * i % 90000] = i % 5;
    product(300, a, a, c);
    product(20, c, a, c + 3);
    for (i = 0; i < 90000; i += 49)
        printf("%g ", c[i]);
    where();
    return 0;
}
"""
SCALE = "void scale(float *x, int n) { for (int i = 0; i < n; i++) x[i] *= 3; }\n"


@pytest.mark.parametrize(
    "compiler",
    [
        "gcc -std=c89 -pedantic-errors -g3",
        "gcc -Ofast -flto -D_FORTIFY_SOURCE=2",
        f"{CLANG} -O2 -g",
    ],
)
def test_the_build_sees_what_its_compiler_would_give(shell, compiler):
    """It is also that compiler's macros that count, and any command can link the object."""
    compile_ = f"{compiler} -Wall -MD -c product.c"
    finish = f"cat product.d && {compiler} -w main.c product.o && ./a.out"
    original = shell(f"{compile_} && {finish}", product_c=PRODUCT, main_c=MAIN)
    lifted = shell(f"konrul cc {compile_} && {finish}")
    assert "product.c:9" in original.stderr
    assert (lifted.stdout, lifted.stderr) == (original.stdout, original.stderr)
    assert "konrul_fast_product" in shell("nm product.o").stdout
    assert "libopenblas" in shell("LD_DEBUG=files ./a.out").stderr
    assert shell("cat product.c").stdout == PRODUCT


@pytest.mark.parametrize("flags", ["", "-static"])
def test_compiling_and_linking_at_once(shell, flags):
    line = f"gcc {flags} -O1 @files -o program && ./program"
    expected = shell(
        f"echo main.c product.c > files; {line}", product_c=PRODUCT, main_c=MAIN
    ).stdout
    done = shell(f"konrul cc {line}")
    assert (done.stdout, done.stderr) == (expected, "")
    assert "konrul_fast_product" in shell("nm program").stdout


def test_a_project_with_its_own_cblas(shell):
    """Its cblas_sgemm calls the lifted function, which must not call it back."""
    blas = """void product(int, const float *, const float *, float *);
    void cblas_sgemm(int n, const float *a, const float *b, float *c) { product(n, a, b, c); }"""
    main = MAIN.replace("product", "cblas_sgemm")
    line = "gcc -O1 -rdynamic main.c blas.c product.c && ./a.out"
    expected = shell(line, product_c=PRODUCT, main_c=main, blas_c=blas).stdout
    assert shell(f"konrul cc {line}").stdout == expected
    assert "libopenblas" in shell("LD_DEBUG=files ./a.out").stderr


@pytest.mark.parametrize("flags", ["", "-fopenmp"])
def test_threads_forks_and_the_users_own_pragmas(shell, flags):
    """Idle pragmas stay idle, and a loop that a region shares out is done once."""
    source = """#include <stdio.h>
    #include <sys/wait.h>
    #include <unistd.h>
    static float x[1 << 20];
    static void bump(float *x, int n) {
    #pragma omp for
        for (int i = 0; i < n; i++) x[i] += 1;
    }
    int main(void) {
        bump(x, 1 << 20);
        if (!fork()) { alarm(20); bump(x, 1 << 20); _exit(x[900000]); }
        int status; wait(&status);
    #pragma omp parallel num_threads(2)
        { bump(x, 1 << 20); putchar('.'); }
        printf("%d %g %g", status, x[0], x[900000]);
    }"""
    line = f"gcc {flags} -O1 main.c && ./a.out"
    expected = shell(line, main_c=source).stdout
    assert shell(f"konrul cc {line}").stdout == expected
    assert "konrul_fast_bump" in shell("nm a.out").stdout


@pytest.mark.parametrize("compiler", ["gcc", CLANG])
def test_the_headers_of_either_compiler_are_read(shell, compiler):
    headers = ("complex", "math", "stdatomic", "stdlib", "string", "pthread")
    source = "#define _GNU_SOURCE\n" + "".join(f"#include <{name}.h>\n" for name in headers)
    source += "#ifdef __SSE2__\n#include <emmintrin.h>\n#endif\n"
    source += SCALE.replace("{ for", "{ memset(x, 0, 4); for")
    done = shell(f"konrul cc --verbose {compiler} -O2 -D_FORTIFY_SOURCE=2 -c k.c", k_c=source)
    assert done.stderr == "konrul: k.c:11: scale has a fast path\n"


def test_the_cache_notices_a_header_and_an_option(shell):
    line = "konrul cc --verbose {} gcc -c k.c && md5sum k.o"
    source = '#include "k.h"\n' + SCALE.replace("3", "GAIN")
    first = shell(line.format(""), k_c=source, k_h="#define GAIN 3").stdout
    stamps = shell("ls -i .cache/konrul").stdout
    assert shell(line.format("")).stdout == first
    assert shell("ls -i .cache/konrul").stdout == stamps
    assert shell(line.format("--exclude 'sc*'")).stdout == shell("gcc -c k.c; md5sum k.o").stdout
    assert shell(line.format("--exclude-file k.c")).stdout == shell("md5sum k.o").stdout != first
    assert shell(line.format(""), k_h="#define GAIN 4").stdout != first


def test_keeping_the_order_and_choosing_the_blas(shell):
    line = "konrul cc {} gcc -c product.c && strings product.o"
    assert "konrul" not in shell(line.format("--keep-order"), product_c=PRODUCT).stdout
    assert "cblas" not in shell(line.format("--blas none")).stdout
    assert "libblas.so.3" in shell(line.format("--blas blas")).stdout
    assert "the BLAS absent is not found" in shell(line.format("--blas absent")).stderr


def test_a_checking_binary_reports_a_wrong_blas(shell):
    wrong = """void cblas_sgemm(int o, int s, int t, int m, int n, int k, float alpha, float *a,
        int lda, float *b, int ldb, float beta, float *c, int ldc) { c[0] = 12345; }"""
    expected = shell("gcc main.c product.c && ./a.out", product_c=PRODUCT, main_c=MAIN).stdout
    line = "konrul cc --check {} gcc main.c product.c && ./a.out"
    sound = shell(line.format(""))
    assert (sound.stdout, sound.stderr) == (expected, "")
    shell("gcc -shared wrong.c -o wrong.so", wrong_c=wrong)
    unsound = shell(line.format("--blas ./wrong.so"))
    assert unsound.stdout == expected
    assert unsound.stderr.startswith("konrul: product.c:7: product: c differs: the original gives")


@pytest.mark.parametrize(
    ("flags", "source", "cause"),
    [
        ("", SCALE + "int outer(int n) { int inner() { return n; } return inner(); }", "k.c:2:"),
        ("", SCALE + "#pragma scalar_storage_order big-endian", "it uses scalar_storage_order"),
        ("--coverage", SCALE, "it is built with --coverage"),
    ],
)
def test_a_failure_on_our_side_leaves_the_original(shell, flags, source, cause):
    done = shell(f"konrul cc gcc {flags} -c k.c && nm k.o", k_c=source)
    assert "T scale" in done.stdout
    assert "konrul" not in done.stdout
    (notice,) = done.stderr.splitlines()
    assert notice.startswith(f"konrul: k.c is compiled unchanged: {cause}")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        *(
            (arguments, 0)
            for arguments in ["--version", "-E k.c", "-S k.c -o -", "-x c-header k.c"]
        ),
        *((arguments, 1) for arguments in ["-c bad.c", "-c absent.c", "@odd.txt"]),
    ],
)
def test_other_commands_pass_through(shell, arguments, status):
    original = shell(f"gcc {arguments}", status, k_c=SCALE, bad_c=SCALE + "int x = ;", odd_txt="'")
    wrapped = shell(f"konrul cc gcc {arguments}", status)
    assert (wrapped.stdout, wrapped.stderr) == (original.stdout, original.stderr)


@pytest.mark.parametrize(
    "link", ["", "k.o -Wl,-z,muldefs", "-static -Wl,--fatal-warnings", "-nostdlib -static -e main"]
)
def test_an_object_links_wherever_the_original_would(shell, link):
    """-Ofast leaves the original with no call of libm."""
    source = "void f(double *x, int n) { while (n-- > 0) x[n] = __builtin_pow(x[n], 3); }"
    main = "double x[9000] = {2}; void f(); int main() { f(x, 9000); return x[0]; }"
    shell(f"konrul cc gcc -Ofast -c k.c && gcc main.c k.o {link}", k_c=source, main_c=main)
    assert "konrul_fast_f" in shell("nm a.out").stdout
    if "-nostdlib" not in link:
        shell("./a.out", 8)


def test_our_threads_take_no_signal(shell):
    main = """#include <signal.h>
    #include <unistd.h>
    float x[1 << 20]; void scale(float *, int);
    int main(void) {
        sigset_t set; int number;
        scale(x, 1 << 20);
        sigemptyset(&set), sigaddset(&set, SIGTERM), sigprocmask(SIG_BLOCK, &set, 0);
        kill(getpid(), SIGTERM), sigwait(&set, &number);
        return number;
    }"""
    shell("konrul cc gcc main.c k.c && OMP_NUM_THREADS=2 ./a.out", 15, k_c=SCALE, main_c=main)


def test_a_projects_own_memset_is_left_alone(shell):
    source = """void *memset(void *to, int c, unsigned long n) {
        char *p = to; for (unsigned long i = 0; i < n; i++) p[i] = c; return to; }"""
    assert "konrul" not in shell("konrul cc gcc -w -c k.c && nm k.o", k_c=source).stdout


def test_bad_usage(shell):
    assert "name a compiler" in shell("konrul cc", 2).stderr
    assert "cannot run absent-cc" in shell("konrul cc absent-cc -c k.c", 2).stderr
