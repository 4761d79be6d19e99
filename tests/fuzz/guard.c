/* Calls a kernel, and survives a sanitizer's trap, a stray access and an endless loop. */
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

enum { FENCE = 1 << 28, HEAP = 1 << 16, SIGNALS = 6 };

static sigjmp_buf escape;
static char *heap;
static int poison;

/* Memory, in whole pages, that faults on either side. */
char *fenced(size_t bytes)
{
    char *all = mmap(0, bytes + 2 * FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(all + FENCE, bytes, PROT_READ | PROT_WRITE);
    return all + FENCE;
}

/* One block at a time. It ends at a fence, and no two calls find the same bytes in it. */
void *fenced_malloc(size_t bytes)
{
    if (bytes > HEAP)
        raise(SIGSEGV);
    heap = heap ? heap : fenced(HEAP);
    return (char *)memset(heap, poison += 0x35, HEAP) + HEAP - bytes;
}

void *fenced_calloc(size_t count, size_t size)
{
    return memset(fenced_malloc(count > HEAP ? count : count * size), 0, count * size);
}

void fenced_free(void *block) {}

static void leave(int signal) { siglongjmp(escape, signal); }

/* Gives the signal that ended the call, or zero. */
int guarded(void (*call)(void **, void *), void **arguments, void *result, int microseconds)
{
    const int signals[SIGNALS] = {SIGILL, SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGVTALRM};
    const struct sigaction action = {.sa_handler = leave};
    const struct itimerval limit = {.it_value = {0, microseconds}}, none = {0};
    struct sigaction saved[SIGNALS];
    for (int at = 0; at < SIGNALS; at++)
        sigaction(signals[at], &action, &saved[at]);
    const int ended = sigsetjmp(escape, 1);
    if (!ended) {
        setitimer(ITIMER_VIRTUAL, &limit, 0);
        call(arguments, result);
    }
    setitimer(ITIMER_VIRTUAL, &none, 0);
    for (int at = 0; at < SIGNALS; at++)
        sigaction(signals[at], &saved[at], 0);
    return ended;
}
