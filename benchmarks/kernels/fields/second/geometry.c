#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef float vec3_t[3];
typedef float mat4_t[16];
typedef union { struct { float x, y; }; float e[2]; } v2;
typedef struct { vec3_t normal; float dist; unsigned char type, signbits; } cplane_t;
typedef struct { double x, y, z; } XYZ;
typedef struct { int p1, p2, p3; } ITRIANGLE;

#define DotProduct(a, b) ((a)[0] * (b)[0] + (a)[1] * (b)[1] + (a)[2] * (b)[2])
#define VectorSubtract(a, b, c) ((c)[0] = (a)[0] - (b)[0], (c)[1] = (a)[1] - (b)[1], (c)[2] = (a)[2] - (b)[2])
#define VectorAdd(a, b, c) ((c)[0] = (a)[0] + (b)[0], (c)[1] = (a)[1] + (b)[1], (c)[2] = (a)[2] + (b)[2])
#define CULL_IN 0
#define CULL_CLIP 1
#define CULL_OUT 2

static void CrossProduct(const vec3_t a, const vec3_t b, vec3_t c)
{
    c[0] = a[1] * b[2] - a[2] * b[1];
    c[1] = a[2] * b[0] - a[0] * b[2];
    c[2] = a[0] * b[1] - a[1] * b[0];
}

int R_CullSphere(const cplane_t *frustum, int numPlanes, const vec3_t origin, float radius)
{
    bool mightBeClipped = false;
    for (int i = 0; i < numPlanes; i++) {
        const cplane_t *plane = &frustum[i];
        float dist = DotProduct(origin, plane->normal) - plane->dist;
        if (dist < -radius)
            return CULL_OUT;
        else if (dist <= radius)
            mightBeClipped = true;
    }
    return mightBeClipped ? CULL_CLIP : CULL_IN;
}

void R_VertexNormals(const vec3_t *xyz, int numVerts, const int *indexes, int numIndexes,
                     vec3_t *normals)
{
    memset(normals, 0, numVerts * sizeof(vec3_t));
    for (int i = 0; i < numIndexes; i += 3) {
        vec3_t e1, e2, n;
        VectorSubtract(xyz[indexes[i + 1]], xyz[indexes[i]], e1);
        VectorSubtract(xyz[indexes[i + 2]], xyz[indexes[i]], e2);
        CrossProduct(e1, e2, n);
        for (int k = 0; k < 3; k++)
            VectorAdd(normals[indexes[i + k]], n, normals[indexes[i + k]]);
    }
}

void skin_vertices(const vec3_t *rest, const unsigned char (*bone)[4], const float (*weight)[4],
                   const mat4_t *palette, size_t count, vec3_t *posed)
{
    for (size_t v = 0; v < count; v++) {
        mat4_t m = {0};
        for (int b = 0; b < 4; b++)
            for (int e = 0; e < 16; e++)
                m[e] += weight[v][b] * palette[bone[v][b]][e];
        for (int r = 0; r < 3; r++)
            posed[v][r] = m[r] * rest[v][0] + m[4 + r] * rest[v][1] + m[8 + r] * rest[v][2] + m[12 + r];
    }
}

double MeshVolume(const XYZ *p, const ITRIANGLE *tri, int ntri)
{
    double volume = 0;
    for (int i = 0; i < ntri; i++) {
        ITRIANGLE t = tri[i];
        XYZ a = p[t.p1], b = p[t.p2], c = p[t.p3];
        volume += a.x * (b.y * c.z - b.z * c.y) - a.y * (b.x * c.z - b.z * c.x) +
                  a.z * (b.x * c.y - b.y * c.x);
    }
    return volume / 6;
}

v2 polygon_centroid(const v2 *points, int count)
{
    v2 c = {{0, 0}};
    float area = 0;
    for (int i = 0; i < count; ++i) {
        v2 a = points[i], b = points[(i + 1) % count];
        float cross = a.x * b.y - b.x * a.y;
        area += cross;
        c.x += (a.x + b.x) * cross;
        c.y += (a.y + b.y) * cross;
    }
    c.x /= 3 * area;
    c.y /= 3 * area;
    return c;
}

XYZ BezierPoint(const XYZ *control, int degree, double mu, XYZ *work)
{
    memcpy(work, control, (degree + 1) * sizeof(XYZ));
    for (int level = degree; level > 0; level--) {
        for (int k = 0; k < level; k++) {
            work[k].x += mu * (work[k + 1].x - work[k].x);
            work[k].y += mu * (work[k + 1].y - work[k].y);
            work[k].z += mu * (work[k + 1].z - work[k].z);
        }
    }
    return work[0];
}

//! refuse: the sphere grows towards each point that the sphere so far leaves out
float ritter_radius(const vec3_t *points, int count, vec3_t centre)
{
    float radius = 0;
    for (int i = 0; i < count; i++) {
        vec3_t d;
        VectorSubtract(points[i], centre, d);
        float length = sqrtf(DotProduct(d, d));
        if (length > radius) {
            radius = (radius + length) / 2;
            for (int k = 0; k < 3; k++)
                centre[k] += d[k] * (length - radius) / length;
        }
    }
    return radius;
}
