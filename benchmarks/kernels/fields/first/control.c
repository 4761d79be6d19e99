#include <complex.h>
#include <math.h>
#include <stddef.h>

typedef double real_T;
typedef int int_T;
typedef float c_float;
typedef long long c_int;

#define c_absval(x) (((x) < 0) ? -(x) : (x))
#define c_max(a, b) (((a) > (b)) ? (a) : (b))
#define c_min(a, b) (((a) < (b)) ? (a) : (b))

typedef struct {
    int_T nx, nu, ny;
    const real_T *A, *B, *C, *D;
    real_T *x, *x_next;
} StateSpace;

typedef struct {
    float kp, ki, kd;
    float integral, previous_error;
    float limit;
    unsigned char enabled;
} pid_channel;

int ss_step(StateSpace *sys, const real_T *u, real_T *y)
{
    int_T i, j;
    if (sys == NULL || u == NULL)
        return -1;
    for (i = 0; i < sys->ny; i++) {
        y[i] = 0.0;
        for (j = 0; j < sys->nx; j++)
            y[i] += sys->C[i + j * sys->ny] * sys->x[j];
        for (j = 0; j < sys->nu; j++)
            y[i] += sys->D[i + j * sys->ny] * u[j];
    }
    for (i = 0; i < sys->nx; i++) {
        sys->x_next[i] = 0.0;
        for (j = 0; j < sys->nx; j++)
            sys->x_next[i] += sys->A[i + j * sys->nx] * sys->x[j];
        for (j = 0; j < sys->nu; j++)
            sys->x_next[i] += sys->B[i + j * sys->nx] * u[j];
    }
    for (i = 0; i < sys->nx; i++)
        sys->x[i] = sys->x_next[i];
    return 0;
}

void pid_bank_update(pid_channel *pid, const float *setpoint, const float *measured, float *command,
                     int channels, float dt)
{
    for (int c = 0; c < channels; c++, pid++) {
        if (!pid->enabled) {
            command[c] = 0.0f;
            continue;
        }
        float error = setpoint[c] - measured[c];
        pid->integral += error * dt;
        float out = pid->kp * error + pid->ki * pid->integral +
                    pid->kd * (error - pid->previous_error) / dt;
        pid->previous_error = error;
        command[c] = c_min(c_max(out, -pid->limit), pid->limit);
    }
}

c_float scaled_norm_inf(const c_float *S, const c_float *v, c_int l)
{
    c_int i;
    c_float abs_Sv_i, max = 0.0;
    for (i = 0; i < l; i++) {
        abs_Sv_i = c_absval(S[i] * v[i]);
        if (abs_Sv_i > max)
            max = abs_Sv_i;
    }
    return max;
}

void modal_response(const double complex *residues, const double complex *poles, int order,
                    const double *omega, int points, double complex *H)
{
    for (int k = 0; k < points; k++) {
        double complex sum = 0;
        for (int m = 0; m < order; m++)
            sum += residues[m] / (I * omega[k] - poles[m]);
        H[k] = sum;
    }
}

/* Jury's second condition: the characteristic polynomial at z = -1. */
real_T polynomial_at_minus_one(const real_T *a, int_T degree)
{
    real_T sum = 0.0, sign = 1.0;
    for (int_T k = 0; k <= degree; k++) {
        sum += sign * a[k];
        sign = -sign;
    }
    return sum;
}

//! refuse: the filter's state passes from each sample to the next
void lead_lag(const float *in, float *out, size_t n, const float b[2], float a1, float *state)
{
    float z = *state;
    for (size_t k = 0; k < n; k++) {
        out[k] = b[0] * in[k] + z;
        z = b[1] * in[k] - a1 * out[k];
    }
    *state = z;
}
