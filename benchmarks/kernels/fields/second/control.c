#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef float float32_t;
typedef int16_t q15_t;
typedef enum { STATUS_OK = 0, STATUS_SIZE_MISMATCH = -3, STATUS_SINGULAR = -5 } status_t;

typedef struct {
    uint16_t rows, cols;
    float32_t *data;
} matrix_f32;

typedef struct {
    double overshoot, peak_time, settling_time, iae;
} step_info;

#define AT(m, r, c) ((m)->data[(r) * (m)->cols + (c)])
#define SIGN(x) (((x) > 0) - ((x) < 0))

status_t state_feedback(const matrix_f32 *K, const matrix_f32 *x, const matrix_f32 *ref,
                        float32_t u_max, matrix_f32 *u)
{
    if (K->cols != x->rows || K->rows != u->rows)
        return STATUS_SIZE_MISMATCH;
    for (uint16_t i = 0; i < K->rows; i++) {
        float32_t acc = 0.0f;
        for (uint16_t j = 0; j < K->cols; j++)
            acc -= AT(K, i, j) * (AT(x, j, 0) - AT(ref, j, 0));
        AT(u, i, 0) = fabsf(acc) > u_max ? SIGN(acc) * u_max : acc;
    }
    return STATUS_OK;
}

void rls_update(int n, double *theta, double *P, const double *phi, double y, double lambda)
{
    double Pphi[n], denominator = lambda, error = y;
    for (int i = 0; i < n; i++) {
        Pphi[i] = 0.0;
        for (int j = 0; j < n; j++)
            Pphi[i] += P[i * n + j] * phi[j];
        denominator += phi[i] * Pphi[i];
        error -= phi[i] * theta[i];
    }
    for (int i = 0; i < n; i++) {
        theta[i] += Pphi[i] / denominator * error;
        for (int j = 0; j < n; j++)
            P[i * n + j] = (P[i * n + j] - Pphi[i] * Pphi[j] / denominator) / lambda;
    }
}

step_info analyse_step(const double *t, const double *y, size_t n, double target, double band)
{
    step_info info = {0};
    double peak = y[0];
    for (size_t k = 1; k < n; k++) {
        double e = target - y[k];
        if (y[k] > peak) {
            peak = y[k];
            info.peak_time = t[k];
        }
        if (fabs(e) > band * fabs(target))
            info.settling_time = t[k];
        info.iae += fabs(e) * (t[k] - t[k - 1]);
    }
    info.overshoot = 100.0 * (peak - target) / target;
    return info;
}

q15_t fir_step_q15(q15_t *delay, const q15_t *taps, uint16_t length, q15_t sample)
{
    int64_t acc = 0;
    for (uint16_t k = length - 1; k > 0; k--)
        delay[k] = delay[k - 1];
    delay[0] = sample;
    for (uint16_t k = 0; k < length; k++)
        acc += (int32_t)taps[k] * delay[k];
    acc >>= 15;
    return (q15_t)(acc > INT16_MAX ? INT16_MAX : acc < INT16_MIN ? INT16_MIN : acc);
}

status_t back_substitute(const matrix_f32 *R, float32_t *x)
{
    for (int i = R->rows - 1; i >= 0; i--) {
        if (AT(R, i, i) == 0.0f)
            return STATUS_SINGULAR;
        for (int j = i + 1; j < R->rows; j++)
            x[i] -= AT(R, i, j) * x[j];
        x[i] /= AT(R, i, i);
    }
    return STATUS_OK;
}

//! refuse: each output may move only so far from the one before
void slew_limit(const float32_t *demand, float32_t *out, size_t n, float32_t step, float32_t *last)
{
    for (size_t k = 0; k < n; k++) {
        float32_t delta = demand[k] - *last;
        *last += fminf(fmaxf(delta, -step), step);
        out[k] = *last;
    }
}
