// A nest that OpenMP moves into a function of its own is still named after the user's.
// RUN: %remark %s -fopenmp -O0 -g 2>&1 | %only-these
// RUN: %remark %s -fopenmp -O2 2>&1 | %only-these

int report(int);

float total(const float *x, int m, int n)
{
    float s = 0;
    // CHECK: :[[#@LINE+1]]:1: remark: the loop nest in total is a candidate
#pragma omp parallel for collapse(2) schedule(dynamic) reduction(+ : s)
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++)
            s += x[i * n + j];
    // CHECK: :[[#@LINE+3]]:9: remark: the loop nest in total is no candidate: it calls report,
#pragma omp parallel for
    for (int i = 0; i < m; i++)
        report(i);
    return s;
}
