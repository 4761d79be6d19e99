/* What `konrul cc` adds to runtime.c, and the parts that it replaces. Its objects may be linked by
   any command, and beside a project's own cblas_ functions, so they load their libraries when they
   first need them. */

//: (declarations)
#define inline __inline__

//: (begin)
extern void *dlsym(void *, const char *) __attribute__((weak));
extern unsigned long getauxval(unsigned long) __attribute__((weak));
extern int getrlimit(int, unsigned long *) __attribute__((weak));
extern int sigprocmask(int, const void *, void *) __attribute__((weak));

/* A thread inherits these, and must take no signal that the program means to wait for. */
typedef struct { unsigned long words[16]; } konrul_signals;
enum { konrul_block = 0, konrul_restore = 2 };
static void konrul_block_signals(konrul_signals *before)
{
    enum { faults = 1 << 3 | 1 << 4 | 1 << 6 | 1 << 7 | 1 << 10 | 1 << 30 }; /* ILL TRAP BUS FPE SEGV SYS */
    sigprocmask(konrul_block, &(konrul_signals){{~(unsigned long)faults}}, before);
}

/* A static program cannot safely load a library, and OpenBLAS waits for ever for address space. */
static int konrul_may_load(void)
{
    enum { loader_address = 7, address_space = 9 };
    unsigned long limits[2];
    return dlsym && getauxval && getrlimit && sigprocmask && getauxval(loader_address) &&
           !getrlimit(address_space, limits) && limits[0] >> 36;
}

/* Idle threads of one library would spin on the cores that those of the other need. Both read
   their settings as they load, where the user's own come first. Another thread may be reading
   the longer list, so it is never freed. */
extern char **environ __attribute__((weak));
static void *konrul_open(const char *library)
{
    enum { lazy = 1 };
    void *(*const open)(const char *, int) = dlsym(0, "dlopen"); /* by name, a static link warns */
    static char *const settings[] = {"GOMP_SPINCOUNT=3000", "OPENBLAS_THREAD_TIMEOUT=18", 0};
    char **const own = &environ ? environ : 0, **longer = 0;
    long count = 0;
    while (own && own[count])
        count++;
    if (own && (longer = __builtin_malloc(count * sizeof *own + sizeof settings))) {
        __builtin_memcpy(longer, own, count * sizeof *own);
        __builtin_memcpy(longer + count, settings, sizeof settings);
        environ = longer;
    }
    void *const handle = open ? open(library, lazy) : 0;
    if (longer)
        __sync_bool_compare_and_swap(&environ, longer, own);
    return handle;
}

/* A function of a shared library, or null. */
static void *konrul_load(void **known, const char *library, const char *name)
{
    void *found = __atomic_load_n(known, __ATOMIC_ACQUIRE);
    if (found)
        return found == known ? 0 : found;
    if (konrul_may_load()) {
        konrul_signals before;
        konrul_block_signals(&before);
        void *const handle = konrul_open(library);
        sigprocmask(konrul_restore, &before, 0);
        found = handle ? dlsym(handle, name) : 0;
    }
    __atomic_store_n(known, found ? found : known, __ATOMIC_RELEASE);
    return found;
}
#define KONRUL_LOAD(library, name) ({ static void *known; konrul_load(&known, library, name); })

/* The compiler's calls of its OpenMP library bind to these, in this file alone. */
#define KONRUL_OPENMP(name) KONRUL_LOAD("libgomp.so.1", name)
static __thread int konrul_in_team;
static __thread konrul_signals *konrul_own_signals; /* in the program's own thread */
typedef struct { void (*body)(void *), *data; } konrul_task;

static void konrul_work(void *task)
{
    if (konrul_own_signals)
        sigprocmask(konrul_restore, konrul_own_signals, 0);
    konrul_in_team = 1;
    ((konrul_task *)task)->body(((konrul_task *)task)->data);
    konrul_in_team = 0;
}

__attribute__((used)) static void GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags)
{
    void (*const start)(void (*)(void *), void *, unsigned, unsigned) = threads == 1 ? 0 : KONRUL_OPENMP("GOMP_parallel");
    konrul_signals before;
    if (!start)
        return body(data);
    konrul_block_signals(konrul_own_signals = &before);
    start(konrul_work, &(konrul_task){body, data}, threads, flags);
}

__attribute__((used)) static int omp_get_thread_num(void)
{
    return konrul_in_team ? ((int (*)(void))KONRUL_OPENMP("omp_get_thread_num"))() : 0;
}

__attribute__((used)) static int omp_get_num_threads(void)
{
    return konrul_in_team ? ((int (*)(void))KONRUL_OPENMP("omp_get_num_threads"))() : 1;
}

//: (end)

//: KONRUL_GRAIN
#define KONRUL_GRAIN 131072 /* larger than in runtime.c, as a thread may have to be woken */

//: konrul_keeps_out
extern int konrul_is_linked(void), omp_in_parallel(void) __attribute__((weak)); /* the program's own */
#define konrul_keeps_out() (!konrul_is_linked() || (omp_in_parallel && omp_in_parallel()))

//: konrul_thread
#define konrul_thread omp_get_thread_num

//: konrul_threads
static int konrul_threads(void)
{
    int (*const count)(void) = KONRUL_OPENMP("omp_get_max_threads");
    return count ? count() : 1;
}

//: KONRUL_CBLAS
#define KONRUL_CBLAS(T, name) KONRUL_GEMM_TYPE(T, (*const gemm)) = KONRUL_LOAD(KONRUL_BLAS, name)

//: konrul_compare
extern void konrul_compare(void);

//: konrul_watch
/* A checking binary runs the fast path, sets its results aside, and lets the original run too. */
extern int dprintf(int, const char *, ...);
extern char *getenv(const char *);
extern double atof(const char *);

typedef struct konrul_output {
    struct konrul_output *next;
    const char *name;
    char *place;
    long long bytes;
    int size, is_float;
    char saved[]; /* what was there before, and then what the fast path left */
} konrul_output;

static __thread konrul_output *konrul_outputs;
static __thread const char *konrul_pending;

static void konrul_watch(const char *name, konrul_span span, int size, int is_float)
{
    const long long bytes = span.end - span.first;
    konrul_output *const output = __builtin_malloc(sizeof *output + bytes);
    if (!output)
        __builtin_abort();
    *output = (konrul_output){konrul_outputs, name, (char *)span.first, bytes, size, is_float};
    __builtin_memcpy((konrul_outputs = output)->saved, span.first, bytes);
}

static void konrul_set_aside(const char *label)
{
    for (konrul_output *output = konrul_outputs; output; output = output->next)
        for (long long at = 0; at < output->bytes; at++)
            if (output->place[at] != output->saved[at]) {
                const char before = output->saved[at];
                output->saved[at] = output->place[at], output->place[at] = before;
            }
    konrul_pending = label;
}

static double konrul_number(const char *at, int size)
{
    float single;
    double wide;
    __builtin_memcpy(size == 4 ? (void *)&single : &wide, at, size == 4 ? 4 : 8);
    return size == 4 ? single : wide;
}

/* Floats may differ by rounding, which is measured against the largest finite result. */
static void konrul_report(const konrul_output *output)
{
    const int size = output->size;
    const char *const chosen = getenv("KONRUL_TOLERANCE");
    const double tolerance = chosen ? atof(chosen) : KONRUL_EXACT ? 0 : size == 4 ? 1e-4 : 1e-10;
    double scale = 0;
    for (long long at = 0; at < output->bytes && output->is_float; at += size) {
        const double value = __builtin_fabs(konrul_number(output->place + at, size));
        scale = value > scale && __builtin_isfinite(value) ? value : scale;
    }
    for (long long at = 0; at < output->bytes; at += size) {
        if (!__builtin_memcmp(output->place + at, output->saved + at, size))
            continue;
        if (!output->is_float)
            return (void)dprintf(2, "konrul: %s: %s differs\n", konrul_pending, output->name);
        const double want = konrul_number(output->place + at, size), got = konrul_number(output->saved + at, size);
        if (!(__builtin_fabs(got - want) <= tolerance * scale) && (got == got || want == want))
            return (void)dprintf(2, "konrul: %s: %s differs: the original gives %.17g, the fast path %.17g\n",
                                 konrul_pending, output->name, want, got);
    }
}

void konrul_compare(void)
{
    for (konrul_output *output; (output = konrul_outputs); __builtin_free(output))
        konrul_report(output), konrul_outputs = output->next;
    konrul_pending = 0;
}
