//! lift: f
//! note: a chain with no operand to test for finiteness
//! args: i32.buf(m * n), i32.buf(n * k), i32.buf(k), i32.buf(m), i32(m), i32(n), i32(k)
//! with: m=5, n=7, k=3

void f(const int *a, const int *b, const int *x, int *y, int m, int n, int k)
{
    for (int i = 0; i < m; i++) {
        y[i] = 0;
        for (int j = 0; j < n; j++)
            for (int p = 0; p < k; p++)
                y[i] += a[i * n + j] * b[j * k + p] * x[p];
        for (int j = 0; j < n; j++)
            for (int p = 0; p < k; p++)
                y[i] += x[p] * a[i * n + j];
    }
}
