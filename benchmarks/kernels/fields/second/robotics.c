#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define EKF_N 6
#define EKF_M 3
#define CLAMP(v, lo, hi) ((v) < (lo) ? (lo) : (v) > (hi) ? (hi) : (v))

typedef struct { float w, x, y, z; } quat_t;
typedef struct { int16_t x, y, z; } imu_raw_t;
typedef struct { int32_t x, y; } cell_t;
typedef struct { float fx, fy, cx, cy; int width, height; } intrinsics_t;

typedef struct {
    float x[EKF_N];
    float P[EKF_N][EKF_N];
    uint32_t predictions;
} ekf_t;

typedef struct {
    int width, height;
    float resolution;
    int8_t *log_odds;
} grid_t;

static inline quat_t quat_mul(quat_t a, quat_t b)
{
    quat_t q;
    q.w = a.w * b.w - a.x * b.x - a.y * b.y - a.z * b.z;
    q.x = a.w * b.x + a.x * b.w + a.y * b.z - a.z * b.y;
    q.y = a.w * b.y - a.x * b.z + a.y * b.w + a.z * b.x;
    q.z = a.w * b.z + a.x * b.y - a.y * b.x + a.z * b.w;
    return q;
}

static inline bool grid_contains(const grid_t *g, cell_t c)
{
    return c.x >= 0 && c.y >= 0 && c.x < g->width && c.y < g->height;
}

void ekf_predict(ekf_t *ekf, const float fx[EKF_N], const float F[EKF_N][EKF_N],
                 const float Q[EKF_N][EKF_N])
{
    float FP[EKF_N][EKF_N] = {{0}};
    memcpy(ekf->x, fx, sizeof ekf->x);
    for (int i = 0; i < EKF_N; i++)
        for (int j = 0; j < EKF_N; j++)
            for (int k = 0; k < EKF_N; k++)
                FP[i][j] += F[i][k] * ekf->P[k][j];
    for (int i = 0; i < EKF_N; i++)
        for (int j = 0; j < EKF_N; j++) {
            float acc = Q[i][j];
            for (int k = 0; k < EKF_N; k++)
                acc += FP[i][k] * F[j][k];
            ekf->P[i][j] = acc;
        }
    ekf->predictions++;
}

void gyro_calibrate(const imu_raw_t *samples, uint16_t count, imu_raw_t *bias)
{
    int32_t sum[3] = {0, 0, 0};
    for (uint16_t i = 0; i < count; i++) {
        sum[0] += samples[i].x;
        sum[1] += samples[i].y;
        sum[2] += samples[i].z;
    }
    bias->x = (int16_t)(sum[0] / count);
    bias->y = (int16_t)(sum[1] / count);
    bias->z = (int16_t)(sum[2] / count);
}

void deproject_depth(const uint16_t *depth, const intrinsics_t *cam, float scale, float *points)
{
    for (int v = 0; v < cam->height; ++v) {
        for (int u = 0; u < cam->width; ++u) {
            const float z = scale * *depth++;
            *points++ = z * (u - cam->cx) / cam->fx;
            *points++ = z * (v - cam->cy) / cam->fy;
            *points++ = z;
        }
    }
}

bool footprint_collides(const grid_t *grid, const cell_t *cells, int n, int8_t threshold)
{
    for (int i = 0; i < n; i++) {
        if (!grid_contains(grid, cells[i]))
            return true;
        if (grid->log_odds[cells[i].y * grid->width + cells[i].x] > threshold)
            return true;
    }
    return false;
}

void icp_match(const float (*source)[2], int ns, const float (*target)[2], int nt, float gate,
               int *match)
{
    for (int i = 0; i < ns; i++) {
        float best = FLT_MAX;
        int nearest = -1;
        for (int j = 0; j < nt; j++) {
            float dx = source[i][0] - target[j][0], dy = source[i][1] - target[j][1];
            float d2 = dx * dx + dy * dy;
            if (d2 < gate * gate && d2 < best) {
                best = d2;
                nearest = j;
            }
        }
        match[i] = nearest;
    }
}

void planar_arm_fk(const double *q, const double *link, int joints, double *x, double *y)
{
    double angle = 0.0;
    *x = *y = 0.0;
    for (int j = 0; j < joints; j++) {
        angle += q[j];
        *x += link[j] * cos(angle);
        *y += link[j] * sin(angle);
    }
}

//! refuse: the rotations do not commute
quat_t integrate_attitude(quat_t q, const quat_t *increments, int n)
{
    for (int i = 0; i < n; i++)
        q = quat_mul(q, increments[i]);
    return q;
}
