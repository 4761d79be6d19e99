/* The helpers that are copied into emitted C. A line "//: name" starts each. */

//: (begin)
/* Added by KONRUL: fast paths for functions below. Build with -O3 -fopenmp, and link a CBLAS. */
#if defined __GNUC__ && !defined __clang__
#pragma GCC push_options
#pragma GCC optimize("no-trapping-math", "no-loop-unroll-and-jam")
#endif

//: (end)
#if defined __GNUC__ && !defined __clang__
#pragma GCC pop_options
#endif

//: KONRUL_MIN_WORK
#ifndef KONRUL_MIN_WORK /* a call with fewer points than this runs the original loops */
#define KONRUL_MIN_WORK 4096
#endif

//: KONRUL_GRAIN
#ifndef KONRUL_GRAIN /* a loop with fewer points than this runs on one thread */
#define KONRUL_GRAIN 65536
#endif

//: KONRUL_GRAIN_BESIDE_BLAS
#ifndef KONRUL_GRAIN_BESIDE_BLAS /* larger, because idle threads hold up those of the BLAS */
#define KONRUL_GRAIN_BESIDE_BLAS 16777216
#endif

//: KONRUL_SYMBOL
#define KONRUL_STRING(text) #text
#define KONRUL_PREFIX(prefix) KONRUL_STRING(prefix)
#define KONRUL_SYMBOL(name) __asm__(KONRUL_PREFIX(__USER_LABEL_PREFIX__) name)

//: konrul_i64
typedef long long __attribute__((may_alias)) konrul_i64;

//: konrul_u64
typedef unsigned long long __attribute__((may_alias)) konrul_u64;

//: konrul_keeps_out
/* In a parallel region the original runs, as it may share its loops among the threads. */
#ifdef _OPENMP
extern int konrul_keeps_out(void) KONRUL_SYMBOL("omp_in_parallel");
#else
#define konrul_keeps_out() 0
#endif

//: konrul_threaded
/* gcc's threads do not survive a fork, and a child that asked for them would wait for ever. */
extern int konrul_process(void) KONRUL_SYMBOL("getpid") __attribute__((weak));
static int konrul_first_process;
__attribute__((constructor)) static void konrul_start(void)
{
    konrul_first_process = konrul_process ? konrul_process() : 0;
}
#define konrul_threaded(points, grain) \
    ((points) >= (grain) && konrul_first_process && konrul_process() == konrul_first_process)

//: konrul_thread
/* The number of this thread in the team that the fast path started, and so zero if it is alone. */
#ifdef _OPENMP
extern int konrul_thread(void) KONRUL_SYMBOL("omp_get_thread_num");
#else
#define konrul_thread() 0
#endif

//: konrul_min
static inline long long konrul_min(long long a, long long b) { return a < b ? a : b; }

//: konrul_max
static inline long long konrul_max(long long a, long long b) { return a > b ? a : b; }

//: konrul_threads
#ifdef _OPENMP
extern int konrul_threads(void) KONRUL_SYMBOL("omp_get_max_threads");
#else
#define konrul_threads() 1
#endif

//: konrul_strip
/* A width, of at most `most`, that cuts `length` into the same number of strips for each thread. */
static inline long long konrul_strip(long long length, long long most)
{
    const long long strips = (length / (konrul_threads() * most) + 1) * konrul_threads();
    return length > 0 ? konrul_min((length / strips + 16) / 16 * 16, most) : most;
}

//: konrul_floor_div
static inline long long konrul_floor_div(long long a, long long b)
{
    return b ? a / b - (a % b != 0 && (a < 0) != (b < 0)) : 0;
}

//: konrul_floor_div_wide
static inline __int128 konrul_floor_div_wide(__int128 a, __int128 b)
{
    return b ? a / b - (a % b != 0 && (a < 0) != (b < 0)) : 0;
}

//: konrul_span
typedef struct { const char *first, *end; } konrul_span;

//: konrul_elements
static inline konrul_span konrul_elements(const void *base, long long first, long long last, int size)
{
    const __UINTPTR_TYPE__ at = (__UINTPTR_TYPE__)base, step = size;
    const konrul_span none = {0, 0};
    const konrul_span span = {(const char *)(at + first * step), (const char *)(at + last * step + step)};
    return first > last ? none : span;
}

//: konrul_overlap
/* A span that wraps around the address space counts as overlapping everything. */
static inline int konrul_overlap(konrul_span a, konrul_span b)
{
    typedef __UINTPTR_TYPE__ address;
    const address a0 = (address)a.first, a1 = (address)a.end, b0 = (address)b.first, b1 = (address)b.end;
    return a0 > a1 || b0 > b1 || (a0 < b1 && b0 < a1);
}

//: konrul_overlap_any
static inline int konrul_overlap_any(konrul_span span, const konrul_span *others, int count)
{
    while (count--)
        if (konrul_overlap(span, others[count]))
            return 1;
    return 0;
}

//: konrul_rows
/* The span of some columns of some rows. Rows that are written have to be in order, and apart. */
static int konrul_rows(konrul_span *span, const void *table, long long top, long long bottom,
                       long long first, long long last, int size, int written)
{
    typedef __UINTPTR_TYPE__ address;
    address low = -1, high = 0;
    for (long long row = top; row <= bottom; row++) {
        const void *start;
        __builtin_memcpy(&start, (const char *)table + row * sizeof start, sizeof start);
        const konrul_span part = konrul_elements(start, first, last, size);
        const address from = (address)part.first, to = (address)part.end;
        if (from > to || (written && from < high && low < to))
            return 0;
        low = from < low ? from : low;
        high = to > high ? to : high;
    }
    span->first = (const char *)(high ? low : 0);
    span->end = (const char *)high;
    return 1;
}

//: konrul_bytes
/* Room for some elements, in whole cache lines. Too many give a size that malloc will refuse. */
static inline long long konrul_bytes(long long count, int size)
{
    return count < 0 || count > 1LL << 52 ? 1LL << 55 : (count * size | 63) + 1;
}

//: konrul_allocate
#ifdef __linux__
extern int konrul_advise(void *, __SIZE_TYPE__, int) KONRUL_SYMBOL("madvise");
#endif

/* malloc. Faults on small pages can cost more than the work, so ask for huge ones. */
static inline void *konrul_allocate(long long bytes)
{
    char *const memory = __builtin_malloc(bytes);
#ifdef __linux__
    enum { huge = 1 << 21, use_huge_pages = 14 };
    if (memory && bytes >= 2 * huge)
        konrul_advise(memory + (-(__UINTPTR_TYPE__)memory & (huge - 1)), bytes / huge * huge - huge, use_huge_pages);
#endif
    return memory;
}

//: konrul_fminf
static inline float konrul_fminf(float a, float b) { return (b < a) | (a != a) ? b : a; }

//: konrul_fmaxf
static inline float konrul_fmaxf(float a, float b) { return (b > a) | (a != a) ? b : a; }

//: konrul_fmin
static inline double konrul_fmin(double a, double b) { return (b < a) | (a != a) ? b : a; }

//: konrul_fmax
static inline double konrul_fmax(double a, double b) { return (b > a) | (a != a) ? b : a; }

//: konrul_float
typedef union { float value; int bits; } konrul_float;

//: konrul_double
typedef union { double value; long long bits; } konrul_double;

//: konrul_rankf
/* An integer in the same order as the floats, with NaN below them all. */
static inline int konrul_rankf(float x)
{
    const int bits = (konrul_float){.value = x}.bits;
    return x != x ? -__INT_MAX__ - 1 : bits ^ (bits >> 31 & __INT_MAX__);
}

//: konrul_unrankf
static inline float konrul_unrankf(int rank)
{
    return (konrul_float){.bits = rank ^ (rank >> 31 & __INT_MAX__)}.value;
}

//: konrul_rank
/* An integer in the same order as the doubles, with NaN below them all. */
static inline long long konrul_rank(double x)
{
    const long long bits = (konrul_double){.value = x}.bits;
    return x != x ? -__LONG_LONG_MAX__ - 1 : bits ^ (bits >> 63 & __LONG_LONG_MAX__);
}

//: konrul_unrank
static inline double konrul_unrank(long long rank)
{
    return (konrul_double){.bits = rank ^ (rank >> 63 & __LONG_LONG_MAX__)}.value;
}

//: konrul_sqrtf
#if defined __GNUC__ && !defined __clang__ /* which vectorises it only if it cannot set errno */
extern float __builtin_sqrtf(float) __attribute__((const));
#endif
#define konrul_sqrtf __builtin_sqrtf

//: konrul_sqrt
#if defined __GNUC__ && !defined __clang__ /* which vectorises it only if it cannot set errno */
extern double __builtin_sqrt(double) __attribute__((const));
#endif
#define konrul_sqrt __builtin_sqrt

//: konrul_expf
/* expf without calls or branches, so that it vectorises: 2^n e^r, with e^r by its series. */
static inline float konrul_expf(float x)
{
    const float above = x > -104.0f ? x : -104.0f, inside = above < 89.0f ? above : 89.0f;
    const int n = (int)(inside * 1.44269504f + 256.5f) - 256;
    const float r = inside - n * 0.693359375f + n * 2.12194440e-4f;
    const float tail = 1 / 24.0f + r * (1 / 120.0f + r * (1 / 720.0f + r * (1 / 5040.0f)));
    const float e = 1 + (r + r * r * (0.5f + r * (1 / 6.0f + r * tail)));
    const float half = (konrul_float){.bits = ((n >> 1) + 127) << 23}.value;
    const float rest = (konrul_float){.bits = (n - (n >> 1) + 127) << 23}.value;
    return x != x ? x : e * half * rest;
}

//: konrul_exp
/* exp without calls or branches, so that it vectorises: 2^n e^r, with e^r by its series. */
static inline double konrul_exp(double x)
{
    const double above = x > -746.0 ? x : -746.0, inside = above < 710.0 ? above : 710.0;
    const int n = (int)(inside * 1.4426950408889634 + 2048.5) - 2048;
    const double r = inside - n * 0.693145751953125 - n * 1.4286068203094173e-6;
    double e = 1 / 39916800.0 + r * (1 / 479001600.0 + r * (1 / 6227020800.0));
    e = 1 / 5040.0 + r * (1 / 40320.0 + r * (1 / 362880.0 + r * (1 / 3628800.0 + r * e)));
    e = 1 / 6.0 + r * (1 / 24.0 + r * (1 / 120.0 + r * (1 / 720.0 + r * e)));
    e = 1 + (r + r * r * (0.5 + r * e));
    const double half = (konrul_double){.bits = (long long)((n >> 1) + 1023) << 52}.value;
    const double rest = (konrul_double){.bits = (long long)(n - (n >> 1) + 1023) << 52}.value;
    return x != x ? x : e * half * rest;
}

//: konrul_tanhf
/* tanhf that vectorises: a continued fraction near zero, where 1 - 2 / (e^2x + 1) would cancel. */
static inline float konrul_tanhf(float x)
{
    const float s = x * x, size = __builtin_fabsf(x), e = konrul_expf(2 * size);
    const int small = size < 0.75f;
    const float top = small ? size * s * (315 + s * 14) : 2;
    const float bottom = small ? 945 + s * (420 + s * 15) : e + 1;
    return __builtin_copysignf((small ? size : 1) - top / bottom, x);
}

//: konrul_layout
/* A matrix's leading dimension: positive if it lies by rows, negative if by columns, else zero. */
static inline long long konrul_layout(long long rows, long long columns, long long down, long long across)
{
    if ((across == 1 || columns == 1) && (down >= columns || rows == 1))
        return rows == 1 ? columns : down <= __INT_MAX__ ? down : 0;
    if ((down == 1 || rows == 1) && (across >= rows || columns == 1))
        return columns == 1 ? -rows : across <= __INT_MAX__ ? -across : 0;
    return 0;
}

//: KONRUL_GEMM_TYPE
#define KONRUL_GEMM_TYPE(T, name) \
    void name(int, int, int, int, int, int, T, const T *, int, const T *, int, T, T *, int)

//: KONRUL_CBLAS
#define KONRUL_CBLAS(T, name)                                    \
    extern KONRUL_GEMM_TYPE(T, konrul_cblas_##T) KONRUL_SYMBOL(name); \
    KONRUL_GEMM_TYPE(T, (*const gemm)) = konrul_cblas_##T

//: KONRUL_GEMM
/* Copy what BLAS cannot address. Use plain loops if that fails. */
#define KONRUL_GEMM(T)                                                                             \
    long long lda = konrul_layout(m, k, ad, aa), ldb = konrul_layout(k, n, bd, ba);                \
    const long long ldc = konrul_layout(m, n, cd, ca);                                             \
    const long long size = (lda ? 0 : m * k) + (ldb ? 0 : k * n) + (ldc ? 0 : m * n);              \
    const int fits = m > 0 && n > 0 && k > 0 && (m | n | k) <= __INT_MAX__;                        \
    T *const copies = fits && gemm ? konrul_allocate(size * sizeof(T) + 1) : 0;                    \
    T *next = copies;                                                                              \
    if (!copies) {                                                                                 \
        for (long long i = 0; i < m; i++) {                                                        \
            for (long long j = 0; j < n && !add; j++)                                              \
                c[i * cd + j * ca] = 0;                                                            \
            for (long long p = 0; p < k; p++)                                                      \
                for (long long j = 0; j < n; j++)                                                  \
                    c[i * cd + j * ca] += a[i * ad + p * aa] * b[p * bd + j * ba];                 \
        }                                                                                          \
        return;                                                                                    \
    }                                                                                              \
    if (!lda) {                                                                                    \
        for (long long i = 0; i < m; i++)                                                          \
            for (long long p = 0; p < k; p++)                                                      \
                next[i * k + p] = a[i * ad + p * aa];                                              \
        a = next, lda = k, next += m * k;                                                          \
    }                                                                                              \
    if (!ldb) {                                                                                    \
        for (long long p = 0; p < k; p++)                                                          \
            for (long long j = 0; j < n; j++)                                                      \
                next[p * n + j] = b[p * bd + j * ba];                                              \
        b = next, ldb = n, next += k * n;                                                          \
    }                                                                                              \
    enum { row_major = 101, column_major, as_is = 111, transposed };                               \
    gemm(ldc < 0 ? column_major : row_major, (lda < 0) == (ldc < 0) ? as_is : transposed,          \
         (ldb < 0) == (ldc < 0) ? as_is : transposed, m, n, k, 1, a, __builtin_llabs(lda), b,      \
         __builtin_llabs(ldb), ldc && add, ldc ? c : next, ldc ? __builtin_llabs(ldc) : n);        \
    for (long long i = 0; i < m && !ldc; i++)                                                      \
        for (long long j = 0; j < n; j++)                                                          \
            c[i * cd + j * ca] = add ? c[i * cd + j * ca] + next[i * n + j] : next[i * n + j];     \
    __builtin_free(copies);

//: konrul_sgemm
/* c = a b, or c += a b. A matrix is a pointer, the stride down it, and the stride across it. */
static void konrul_sgemm(long long m, long long n, long long k, const float *a, long long ad,
                         long long aa, const float *b, long long bd, long long ba, float *c, long long cd,
                         long long ca, int add)
{
    KONRUL_CBLAS(float, "cblas_sgemm");
    KONRUL_GEMM(float)
}

//: konrul_dgemm
/* c = a b, or c += a b. A matrix is a pointer, the stride down it, and the stride across it. */
static void konrul_dgemm(long long m, long long n, long long k, const double *a, long long ad,
                         long long aa, const double *b, long long bd, long long ba, double *c, long long cd,
                         long long ca, int add)
{
    KONRUL_CBLAS(double, "cblas_dgemm");
    KONRUL_GEMM(double)
}
