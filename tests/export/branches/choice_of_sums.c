//! lift: f
//! note: a choice between sums, and one that a triangle of the output takes
//! args: f32.buf(n * k), f32.buf(n * n), f32.buf(n), i32(n), i32(k), i32(flag)
//! with: n=7, k=5, flag=1
//! with: n=5, k=9, flag=0

void f(const float *a, float *c, float *y, int n, int k, int flag)
{
    for (int i = 0; i < n; i++) {
        float sum = 0, squares = 0;
        for (int p = 0; p < k; p++) {
            sum += a[i * k + p];
            squares += a[i * k + p] * a[i * k + p];
        }
        y[i] = flag ? sum : squares;
        for (int j = 0; j <= i; j++)
            for (int p = 0; p < k; p++)
                c[i * n + j] += a[i * k + p] * a[j * k + p];
    }
}
