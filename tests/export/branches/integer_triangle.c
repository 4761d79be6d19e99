//! lift: f
//! note: a triangle of integers, and one that both operands would need zeros for
//! args: i32.buf(n * n), i32.buf(n * n), i32.buf(n * n), f64.buf(n * n), f64.buf(n * n), i32(n)
//! with: n=5

void f(const int *a, const int *b, int *c, const double *x, double *y, int n)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            int sum = 0;
            for (int p = 0; p <= i; p++)
                sum += a[i * n + p] * b[p * n + j];
            c[i * n + j] = sum;
            double total = 0;
            for (int p = 0; p < n; p++)
                if (p != i + j)
                    total += x[i * n + p] * x[p * n + j];
            y[i * n + j] = total;
        }
}
