//! lift: f
//! note: a constant table, an integer minimum, and a shift that cannot be narrowed
//! args: u8.buf(n), u8.buf(n), u8.buf(n), i32(n)
//! with: n=9

static const int weights[4] = {3, 1, 4, 2};

void f(const unsigned char *a, const unsigned char *b, unsigned char *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = ((a[i] < b[i] ? a[i] : b[i]) * weights[a[i] & 3]) >> (b[i] & 3);
}
