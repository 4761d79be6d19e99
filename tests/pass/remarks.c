// The build's flags change neither the verdicts nor their positions.
// RUN: %remark %s -O0 2>&1 | %only-these
// RUN: %remark %s -O2 -g -D_FORTIFY_SOURCE=2 2>&1 | %only-these
// RUN: %remark %s -O3 -ffast-math -flto 2>&1 | %only-these
// RUN: %remark %s -Oz -flto=thin -fexceptions -fsanitize=address 2>&1 | %only-these

#include <assert.h>
#include <math.h>
#include <string.h>

static float relu(float x) { return x > 0 ? x : 0; }

void dense(const float *W, const float *x, float *y, int m, int n)
{
    // CHECK: remarks.c:[[#@LINE+1]]:5: remark: the nest of 2 loops in dense is a candidate for lifting [-Rpass=konrul]
    for (int i = 0; i < m; i++) {
        assert(n > 0);
        memset(y + i, 0, sizeof(float));
        for (int j = 0; j < n; j++)
            y[i] += W[i * n + j] * x[j];
    }
    // CHECK: :[[#@LINE+1]]:5: remark: the loop in dense is a candidate
    while (m--)
        y[m] = relu(hypotf(y[m], 1));
}

void sparse(const int *row, const float *value, float *total, int n)
{
    // CHECK: :[[#@LINE+1]]:5: remark: the nest of 2 loops in sparse is a candidate
    for (int i = 1; i < n; i++)
        for (int k = row[i]; k < row[i + 1]; k++)
            total[k] = total[k - 1] + value[k];
}

float unknown(float);
static float wrapped(float x) { return unknown(x); }

void calls(float *x, int n, float (*f)(float))
{
    // CHECK: :[[#@LINE+2]]:16: remark: the loop in calls is no candidate: it calls unknown, whose effects are unknown [-Rpass-missed=konrul]
    for (int i = 0; i < n; i++)
        x[i] = unknown(x[i]);
    // CHECK: :[[#@LINE+2]]:16: remark: {{.*}}: it calls unknown, whose effects are unknown (by way of wrapped)
    for (int i = 0; i < n; i++)
        x[i] = wrapped(x[i]);
    // CHECK: :[[#@LINE+2]]:16: remark: {{.*}}: it calls through a pointer
    for (int i = 0; i < n; i++)
        x[i] = f(x[i]);
    // CHECK: :[[#@LINE+2]]:9: remark: {{.*}}: it calls calls, which is recursive
    for (int i = 0; i < n; i++)
        calls(x, i, f);
    // CHECK: :[[#@LINE+2]]:9: remark: {{.*}}: it has inline assembly
    for (int i = 0; i < n; i++)
        __asm__("nop");
}

void accesses(float *x, float **rows, volatile int *progress, int n)
{
    // CHECK: :[[#@LINE+2]]:19: remark: {{.*}}: an access is volatile or atomic
    for (int i = 0; i < n; i++)
        *progress = i;
    // CHECK: :[[#@LINE+2]]:17: remark: {{.*}}: it stores pointers
    for (int i = 0; i < n; i++)
        rows[i] = x + i;
    // CHECK: :[[#@LINE+2]]:14: remark: {{.*}}: it computes in long double
    for (int i = 0; i < n; i++)
        x[i] *= 0.1L;
}

void ends(float *x, int n)
{
    // CHECK: :[[#@LINE+1]]:5: remark: the loop in ends is a candidate
    for (int i = 0; i < n; i++) {
        float value = x[i];
        if (value < 0)
            break;
        x[i] = 0;
    }
    // CHECK: :[[#@LINE+1]]:5: remark: {{.*}}: when a loop ends depends only on the data
    while (*x)
        *x++ = 1;
    // CHECK: :[[#@LINE+1]]:5: remark: {{.*}}: when a loop ends depends on a variable that has no fixed step
    for (int i = 1; i < n; i *= 2)
        x[i] = 0;
    // CHECK: :[[#@LINE+1]]:5: remark: {{.*}}: no counter brings a loop to an end
    for (;;)
        x[0]++;
}

float recurrences(const float *x, float *y, float a, int n)
{
    // CHECK: :[[#@LINE+2]]:20: remark: {{.*}}: a value depends on the previous iteration's, and is no sum or product
    for (int i = 1; i < n; i++)
        y[i] = a * y[i - 1] + x[i];
    float s = 0;
    // CHECK: :[[#@LINE+2]]:19: remark: {{.*}}: a value depends on the previous iteration's
    for (int i = 0; i < n; i++)
        s = s * a + x[i];
    return s;
}
