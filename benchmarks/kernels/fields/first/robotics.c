#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef double mjtNum;

typedef struct {
    float x, y, theta;
    double weight;
} particle_t;

typedef struct {
    float x, y, theta;
} pose2d_t;

typedef struct {
    float angle_min, angle_increment;
    float range_min, range_max;
    uint32_t count;
    const float *ranges;
} laser_scan_t;

typedef struct {
    double lower, upper;
} joint_limit_t;

#define LETHAL_OBSTACLE 254
#define NO_INFORMATION 255

static inline mjtNum dot3(const mjtNum a[3], const mjtNum b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

void scan_to_points(const laser_scan_t *scan, const pose2d_t *pose, float *xs, float *ys)
{
    for (uint32_t i = 0; i < scan->count; i++) {
        float r = scan->ranges[i];
        float a = pose->theta + scan->angle_min + i * scan->angle_increment;
        if (r < scan->range_min || r > scan->range_max) {
            xs[i] = ys[i] = NAN;
            continue;
        }
        xs[i] = pose->x + r * cosf(a);
        ys[i] = pose->y + r * sinf(a);
    }
}

double pf_normalize(particle_t *particles, int count)
{
    double total = 0.0;
    for (int i = 0; i < count; i++)
        total += particles[i].weight;
    if (total > 0.0) {
        for (int i = 0; i < count; i++)
            particles[i].weight /= total;
    } else {
        for (int i = 0; i < count; i++)
            particles[i].weight = 1.0 / count;
    }
    return total;
}

pose2d_t pf_mean_pose(const particle_t *particles, int count)
{
    double mx = 0, my = 0, c = 0, s = 0;
    for (const particle_t *p = particles; p < particles + count; p++) {
        mx += p->weight * p->x;
        my += p->weight * p->y;
        c += p->weight * cos(p->theta);
        s += p->weight * sin(p->theta);
    }
    pose2d_t mean = {mx, my, atan2(s, c)};
    return mean;
}

void apply_wrench(mjtNum *qfrc, const mjtNum *jacp, const mjtNum *jacr, const mjtNum force[3],
                  const mjtNum torque[3], int nv)
{
    for (int i = 0; i < nv; i++) {
        mjtNum column[3] = {jacp[i], jacp[nv + i], jacp[2 * nv + i]};
        qfrc[i] += dot3(column, force);
        if (torque) {
            mjtNum axis[3] = {jacr[i], jacr[nv + i], jacr[2 * nv + i]};
            qfrc[i] += dot3(axis, torque);
        }
    }
}

bool within_joint_limits(const double *q, const joint_limit_t *limits, unsigned dof, double margin)
{
    for (unsigned j = 0; j < dof; ++j) {
        if (q[j] < limits[j].lower + margin)
            return false;
        if (q[j] > limits[j].upper - margin)
            return false;
    }
    return true;
}

void costmap_update_with_max(unsigned char *master, const unsigned char *layer, unsigned int span,
                             int min_i, int min_j, int max_i, int max_j)
{
    for (int j = min_j; j < max_j; j++) {
        unsigned int it = j * span + min_i;
        for (int i = min_i; i < max_i; i++) {
            if (layer[it] == NO_INFORMATION) {
                it++;
                continue;
            }
            unsigned char old_cost = master[it];
            if (old_cost == NO_INFORMATION || old_cost < layer[it])
                master[it] = layer[it];
            it++;
        }
    }
}

//! refuse: each position is turned by the heading that the steps before it reached, and feeds back
void rollout_pursuit(pose2d_t *path, int steps, float v, float gain, float dt)
{
    for (int k = 1; k < steps; k++) {
        path[k].x = path[k - 1].x + v * cosf(path[k - 1].theta) * dt;
        path[k].y = path[k - 1].y + v * sinf(path[k - 1].theta) * dt;
        path[k].theta = path[k - 1].theta - gain * path[k - 1].y * dt;
    }
}
