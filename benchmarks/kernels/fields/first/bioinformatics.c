#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#define eslOK 0
#define eslEINVAL 11
#define MISSING (-9)

typedef uint8_t ESL_DSQ;

typedef struct {
    int32_t l_seq;
    uint8_t *seq, *qual;
} read_t;

typedef struct {
    uint64_t n_bases, n_q30;
    double expected_errors;
} qc_stats_t;

static const uint8_t nt4_complement[5] = {3, 2, 1, 0, 4};

double gc_content(const char *seq, int len)
{
    int i, gc = 0;
    for (i = 0; i < len; ++i) {
        switch (seq[i]) {
        case 'G': case 'g': case 'C': case 'c':
            ++gc;
            break;
        default:
            break;
        }
    }
    return len ? (double)gc / len : 0.;
}

void seq_revcomp(int len, uint8_t *seq)
{
    int i;
    for (i = 0; i < len >> 1; ++i) {
        uint8_t t = seq[len - 1 - i];
        seq[len - 1 - i] = nt4_complement[seq[i]];
        seq[i] = nt4_complement[t];
    }
    if (len & 1)
        seq[i] = nt4_complement[seq[i]];
}

int pwm_scan(const ESL_DSQ *dsq, int L, float **pwm, int W, float *score)
{
    int pos, k;

    if (W < 1 || W > L)
        return eslEINVAL;
    for (pos = 0; pos <= L - W; pos++) {
        score[pos] = 0.;
        for (k = 0; k < W; k++)
            score[pos] += pwm[k][dsq[pos + k]];
    }
    return eslOK;
}

void qc_add_read(qc_stats_t *st, const read_t *r)
{
    int i;
    for (i = 0; i < r->l_seq; ++i) {
        int q = r->qual[i] - 33;
        if (q >= 30)
            ++st->n_q30;
        st->expected_errors += pow(10., -q / 10.);
    }
    st->n_bases += r->l_seq;
}

void allele_frequencies(const int8_t *geno, int n_snps, int n_samples, double *freq)
{
    for (int s = 0; s < n_snps; s++) {
        const int8_t *g = &geno[(size_t)s * n_samples];
        int alt = 0, called = 0;
        for (int i = 0; i < n_samples; i++) {
            if (g[i] == MISSING)
                continue;
            alt += g[i];
            called++;
        }
        freq[s] = called ? alt / (2.0 * called) : NAN;
    }
}

uint8_t max_base_quality(const uint8_t *qual, int beg, int end)
{
    uint8_t max = 0;
    for (int i = beg; i < end; ++i) {
        int q = qual[i];
        max = max > q ? max : q;
    }
    return max;
}

//! refuse: each cell needs its left neighbour in the same row
int sw_row(const int8_t *profile, int qlen, int gap, const int *above, int *row)
{
    int j, best = 0;
    row[0] = 0;
    for (j = 1; j <= qlen; ++j) {
        int h = above[j - 1] + profile[j - 1];
        h = h > above[j] - gap ? h : above[j] - gap;
        h = h > row[j - 1] - gap ? h : row[j - 1] - gap;
        row[j] = h > 0 ? h : 0;
        best = best > row[j] ? best : row[j];
    }
    return best;
}
