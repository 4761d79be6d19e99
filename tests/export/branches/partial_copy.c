//! lift: f
//! note: an update that reads beyond the part that was saved, and a sum of one term
//! args: i32.buf(2 * n), i32.buf(n), i32.buf(n), i32(n)
//! with: n=9

void f(int *y, int *saved, int *z, int n)
{
    for (int i = 0; i < n; i++)
        saved[i] = y[i];
    for (int i = 0; i < n; i++)
        y[i] = saved[n - 1 - i] + y[i + n];
    for (int i = 0; i < n; i++) {
        int sum = 0;
        for (int j = i; j <= i; j++)
            sum += y[j + n];
        z[i] = sum + (z[i] <= saved[i] ? saved[i] : z[i]);
    }
}
