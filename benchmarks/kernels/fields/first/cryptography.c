#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint32_t u32;
typedef uint64_t u64;

#define RING_N 256
#define RING_Q 3329
#define QINV (-3327)
#define ROTL32(x, n) (((x) << (n)) | ((x) >> (32 - (n))))
#define FOR(i, start, end) for (size_t i = (start); i < (end); i++)

typedef struct {
    int16_t coeffs[RING_N];
} poly;

static int16_t montgomery_reduce(int32_t a)
{
    int16_t t = (int16_t)a * QINV;
    return (a - (int32_t)t * RING_Q) >> 16;
}

static u32 load32_le(const u8 s[4])
{
    return (u32)s[0] | ((u32)s[1] << 8) | ((u32)s[2] << 16) | ((u32)s[3] << 24);
}

int ct_verify(const u8 *x, const u8 *y, size_t n)
{
    u32 d = 0;
    FOR(i, 0, n) d |= x[i] ^ y[i];
    return (1 & ((d - 1) >> 8)) - 1;
}

void ct_cswap(u64 *a, u64 *b, size_t limbs, u64 bit)
{
    const u64 mask = (u64)0 - bit;
    FOR(i, 0, limbs) {
        u64 t = mask & (a[i] ^ b[i]);
        a[i] ^= t;
        b[i] ^= t;
    }
}

void poly_pointwise_montgomery(poly *r, const poly *a, const poly *b)
{
    unsigned int i;
    for (i = 0; i < RING_N; i++)
        r->coeffs[i] = montgomery_reduce((int32_t)a->coeffs[i] * b->coeffs[i]);
}

void lwe_mul_add(uint16_t *out, const uint16_t *A, const uint16_t *s, const uint16_t *e, int n,
                 int nbar, unsigned logq)
{
    for (int i = 0; i < n; i++) {
        for (int k = 0; k < nbar; k++) {
            uint16_t sum = e[i * nbar + k];
            for (int j = 0; j < n; j++)
                sum += (uint32_t)A[i * n + j] * s[k * n + j];
            out[i * nbar + k] = sum & ((1u << logq) - 1);
        }
    }
}

void gf2_syndrome(u8 *syndrome, const u64 *H, const u64 *error, size_t rows, size_t words)
{
    FOR(r, 0, rows) {
        u64 acc = 0;
        FOR(w, 0, words) acc ^= H[r * words + w] & error[w];
        syndrome[r] = __builtin_parityll(acc);
    }
}

//! refuse: the state is mixed anew by every word
u32 hash_words(const u8 *data, size_t blocks, u32 seed)
{
    u32 h = seed;
    FOR(i, 0, blocks) {
        u32 k = load32_le(data + 4 * i) * 0xcc9e2d51u;
        h ^= ROTL32(k, 15);
        h = ROTL32(h, 13) * 5 + 0xe6546b64u;
    }
    return h;
}
