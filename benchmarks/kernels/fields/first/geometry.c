#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>

typedef struct { float x, y, z; } Vec3;
typedef struct { double x, y; } Point;
typedef struct { Vec3 min, max; } AABB;
typedef struct { Vec3 position; Vec3 normal; float u, v; uint32_t color; } Vertex;

static inline Vec3 v3_sub(Vec3 a, Vec3 b) { return (Vec3){a.x - b.x, a.y - b.y, a.z - b.z}; }
static inline float v3_dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static inline Vec3 v3_cross(Vec3 a, Vec3 b)
{
    return (Vec3){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

double polygon_area(const Point *ring, size_t n)
{
    double twice = 0.0;
    if (n < 3)
        return 0.0;
    for (size_t i = 0, j = n - 1; i < n; j = i++)
        twice += (ring[j].x + ring[i].x) * (ring[j].y - ring[i].y);
    return fabs(twice) / 2.0;
}

int point_in_polygon(int nvert, const float *vx, const float *vy, float px, float py)
{
    int inside = 0;
    for (int i = 0, j = nvert - 1; i < nvert; j = i++) {
        if ((vy[i] > py) != (vy[j] > py) &&
            px < (vx[j] - vx[i]) * (py - vy[i]) / (vy[j] - vy[i]) + vx[i])
            inside = !inside;
    }
    return inside;
}

AABB mesh_bounds(const Vertex *vertices, size_t count)
{
    AABB box = {{FLT_MAX, FLT_MAX, FLT_MAX}, {-FLT_MAX, -FLT_MAX, -FLT_MAX}};
    for (size_t i = 0; i < count; i++) {
        Vec3 p = vertices[i].position;
        box.min.x = fminf(box.min.x, p.x);
        box.min.y = fminf(box.min.y, p.y);
        box.min.z = fminf(box.min.z, p.z);
        box.max.x = fmaxf(box.max.x, p.x);
        box.max.y = fmaxf(box.max.y, p.y);
        box.max.z = fmaxf(box.max.z, p.z);
    }
    return box;
}

void face_normals(Vec3 *normals, const Vec3 *positions, const uint32_t *indices, size_t face_count)
{
    for (size_t f = 0; f < face_count; f++) {
        Vec3 a = positions[indices[3 * f + 0]];
        Vec3 b = positions[indices[3 * f + 1]];
        Vec3 c = positions[indices[3 * f + 2]];
        Vec3 n = v3_cross(v3_sub(b, a), v3_sub(c, a));
        float length = sqrtf(v3_dot(n, n));
        float scale = length > 0.0f ? 1.0f / length : 0.0f;
        normals[f] = (Vec3){n.x * scale, n.y * scale, n.z * scale};
    }
}

void remap_vertices(Vec3 *destination, const Vec3 *vertices, size_t vertex_count,
                    const unsigned int *remap)
{
    for (size_t i = 0; i < vertex_count; ++i)
        if (remap[i] != ~0u)
            destination[remap[i]] = vertices[i];
}

int support_index(const Vec3 *hull, int count, Vec3 direction)
{
    int best = 0;
    float best_value = v3_dot(hull[0], direction);
    for (int i = 1; i < count; ++i) {
        float value = v3_dot(hull[i], direction);
        if (value > best_value) {
            best = i;
            best_value = value;
        }
    }
    return best;
}

//! refuse: a point is kept by its distance from the last one that was kept
size_t simplify_radial(const Point *in, size_t n, double tolerance, Point *out)
{
    size_t kept = 0;
    if (n == 0)
        return 0;
    out[kept++] = in[0];
    for (size_t i = 1; i < n; i++) {
        double dx = in[i].x - out[kept - 1].x, dy = in[i].y - out[kept - 1].y;
        if (dx * dx + dy * dy > tolerance * tolerance)
            out[kept++] = in[i];
    }
    return kept;
}
