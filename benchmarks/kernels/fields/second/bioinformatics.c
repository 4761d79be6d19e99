#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define BAM_CIGAR_SHIFT 4
#define BAM_CIGAR_MASK 0xf
#define BAM_CIGAR_TYPE 0x3C1A7
#define bam_cigar_op(c) ((c) & BAM_CIGAR_MASK)
#define bam_cigar_oplen(c) ((c) >> BAM_CIGAR_SHIFT)
#define bam_cigar_type(o) (BAM_CIGAR_TYPE >> ((o) << 1) & 3)
#define bam_seqi(s, i) ((s)[(i) >> 1] >> ((~(i) & 1) << 2) & 0xf)
#define NSTATES 4

typedef int64_t hts_pos_t;
typedef struct { int32_t tid; hts_pos_t beg, end; } region_t;
typedef struct { int M; double **trans, **emit; double *begin; } hmm_t;

static const char nt16_str[] = "=ACMGRSVTWYHKDBN";

hts_pos_t cigar_reference_length(int n_cigar, const uint32_t *cigar)
{
    int k;
    hts_pos_t l;
    for (k = l = 0; k < n_cigar; ++k)
        if (bam_cigar_type(bam_cigar_op(cigar[k])) & 2)
            l += bam_cigar_oplen(cigar[k]);
    return l;
}

void unpack_bases(const uint8_t *packed, int len, char *seq)
{
    int i;
    for (i = 0; i < len; i++)
        seq[i] = nt16_str[bam_seqi(packed, i)];
    seq[len] = '\0';
}

void count_kmers(const uint8_t *codes, size_t len, int k, uint32_t *counts)
{
    for (size_t i = 0; i + k <= len; i++) {
        uint32_t kmer = 0;
        for (int j = 0; j < k; j++)
            kmer = kmer << 2 | (codes[i + j] & 3);
        counts[kmer]++;
    }
}

void add_coverage(const region_t *reads, int n_reads, int32_t tid, uint32_t *depth)
{
    for (int r = 0; r < n_reads; r++) {
        if (reads[r].tid != tid)
            continue;
        for (hts_pos_t p = reads[r].beg; p < reads[r].end; p++)
            depth[p]++;
    }
}

void jukes_cantor(char **aln, int nseq, int alen, double **dist)
{
    for (int i = 0; i < nseq; i++) {
        dist[i][i] = 0.0;
        for (int j = i + 1; j < nseq; j++) {
            int sites = 0, diffs = 0;
            for (int c = 0; c < alen; c++) {
                if (aln[i][c] == '-' || aln[j][c] == '-')
                    continue;
                sites++;
                diffs += aln[i][c] != aln[j][c];
            }
            double p = (double)diffs / sites;
            dist[i][j] = dist[j][i] = p < 0.75 ? -0.75 * log(1.0 - 4.0 * p / 3.0) : HUGE_VAL;
        }
    }
}

double hmm_forward(const hmm_t *hmm, const uint8_t *obs, int L, double *alpha)
{
    const int M = hmm->M;
    double total = 0.0;
    for (int s = 0; s < M; s++)
        alpha[s] = hmm->begin[s] * hmm->emit[s][obs[0]];
    for (int t = 1; t < L; t++) {
        const double *prev = alpha + (t - 1) * M;
        double *cur = alpha + t * M;
        for (int s = 0; s < M; s++) {
            double sum = 0.0;
            for (int r = 0; r < M; r++)
                sum += prev[r] * hmm->trans[r][s];
            cur[s] = sum * hmm->emit[s][obs[t]];
        }
    }
    for (int s = 0; s < M; s++)
        total += alpha[(L - 1) * M + s];
    return total;
}

//! refuse: the running score is reset whenever it falls below zero
int best_segment_score(const int8_t *score, int len)
{
    int run = 0, best = 0;
    for (int i = 0; i < len; i++) {
        run += score[i];
        if (run < 0)
            run = 0;
        if (run > best)
            best = run;
    }
    return best;
}
