//! lift: f
//! note: a stride and an extent that are read from memory, in a triangle and under a mask
//! args: f64.buf(n * k), f64.buf(n * k), f64.buf(n * n), f64.buf(n * n), i32.of([n, k]), i32(n)
//! with: n=7, k=5

void f(const double *a, const double *b, double *y, double *z, const int *shape, int n)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++)
            y[i * shape[0] + j] += a[j];
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int j = 0; j < n; j++)
            if (a[j] > 0)
                for (int p = 0; p < shape[1]; p++)
                    sum += a[p * n + i] * b[p * n + j];
        z[i] = sum;
    }
}
