void matmul(int m, int n, int k, const float *A, const float *B, float *C)
{
    for (int row = 0; row < m; row++)
        for (int col = 0; col < n; col++) {
            const float *a = A + row * k;
            float total = 0;
            for (int left = k; left > 0; left--)
                total += *a++ * B[(k - left) * n + col];
            *C++ = total;
        }
}
