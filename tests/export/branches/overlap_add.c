//! lift: f
//! note: colliding sums, with an index that the target does not use
//! args: f64.buf(m * n * k), f64.buf(m * hop + n), i32(m), i32(n), i32(k), i32(hop)
//! with: m=5, n=7, k=3, hop=6

void f(const double *x, double *y, int m, int n, int k, int hop)
{
    for (int p = 0; p < k; p++)
        for (int i = 0; i < m; i++)
            for (int j = 0; j < n; j++)
                y[i * hop + j] += x[(p * m + i) * n + j];
}
