//! lift: f
//! note: a product that is stored twice, and a write under a count
//! args: f32.buf(m * k), f32.buf(k * n), f32.buf(2 * m * n), f32.buf(m), i32(m), i32(n), i32(k), i32(2)
//! with: m=5, n=7, k=3

void f(const float *a, const float *b, float *c, float *y, int m, int n, int k, int copies)
{
    for (int r = 0; r < copies; r++)
        for (int i = 0; i < m; i++)
            for (int j = 0; j < n; j++) {
                float sum = 0;
                for (int p = 0; p < k; p++)
                    sum += a[i * k + p] * b[p * n + j];
                c[(r * m + i) * n + j] = sum;
            }
    int positive = 0;
    for (int p = 0; p < k; p++)
        positive += b[p] > 0;
    for (int i = 0; i < m; i++)
        if (i < positive * 2 || a[i] > 1)
            y[i] = a[i];
}
