#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define ERR_INVALID_PADDING (-0x6200)
#define BLOCK_SIZE 16
#define GET_UINT32_BE(b, i) \
    (((uint32_t)(b)[(i)] << 24) | ((uint32_t)(b)[(i) + 1] << 16) | ((uint32_t)(b)[(i) + 2] << 8) | (b)[(i) + 3])

typedef int64_t gf[16];
typedef uint32_t limb_t;

typedef struct {
    uint8_t ipad[64], opad[64];
    size_t key_len;
} hmac_ctx;

static inline uint32_t ct_eq(uint32_t a, uint32_t b)
{
    uint32_t x = a ^ b;
    return ((x | (0u - x)) >> 31) - 1u;
}

int hmac_set_key(hmac_ctx *ctx, const uint8_t *key, size_t key_len)
{
    if (key_len > sizeof ctx->ipad)
        return -1;
    memset(ctx->ipad, 0x36, sizeof ctx->ipad);
    memset(ctx->opad, 0x5C, sizeof ctx->opad);
    for (size_t i = 0; i < key_len; i++) {
        ctx->ipad[i] ^= key[i];
        ctx->opad[i] ^= key[i];
    }
    ctx->key_len = key_len;
    return 0;
}

void field_mul(gf o, const gf a, const gf b)
{
    int64_t t[31];
    int i, j;
    for (i = 0; i < 31; i++)
        t[i] = 0;
    for (i = 0; i < 16; i++)
        for (j = 0; j < 16; j++)
            t[i + j] += a[i] * b[j];
    for (i = 0; i < 15; i++)
        t[i] += 38 * t[i + 16];
    for (i = 0; i < 16; i++)
        o[i] = t[i];
}

void ct_table_select(limb_t *out, const limb_t *table, size_t entries, size_t limbs, uint32_t secret)
{
    memset(out, 0, limbs * sizeof(limb_t));
    for (size_t e = 0; e < entries; e++, table += limbs) {
        const limb_t mask = ct_eq((uint32_t)e, secret);
        for (size_t k = 0; k < limbs; k++)
            out[k] |= table[k] & mask;
    }
}

int pkcs7_unpad(const unsigned char *input, size_t input_len, size_t *data_len)
{
    unsigned char padding_len = input[input_len - 1], bad = 0;
    size_t pad_idx = input_len - padding_len;

    *data_len = pad_idx;
    bad |= padding_len > input_len;
    bad |= padding_len == 0;
    for (size_t i = 0; i < input_len; i++)
        bad |= (input[i] ^ padding_len) * (i >= pad_idx);
    return ERR_INVALID_PADDING * (bad != 0);
}

void xor_keystream(uint8_t *dst, const uint8_t *src, const uint8_t *stream, size_t len)
{
    while (len >= 8) {
        uint64_t a, b;
        memcpy(&a, src, 8);
        memcpy(&b, stream, 8);
        a ^= b;
        memcpy(dst, &a, 8);
        dst += 8, src += 8, stream += 8, len -= 8;
    }
    while (len--)
        *dst++ = *src++ ^ *stream++;
}

//! refuse: the carry ripples from each limb to the next
limb_t bn_mul_add_word(limb_t *r, const limb_t *a, size_t n, limb_t w)
{
    uint64_t carry = 0;
    for (size_t i = 0; i < n; i++) {
        carry += (uint64_t)a[i] * w + r[i];
        r[i] = (limb_t)carry;
        carry >>= 32;
    }
    return (limb_t)carry;
}
