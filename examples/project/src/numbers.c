#include "network.h"

void randomise(float *x, int n, unsigned seed)
{
    for (int i = 0; i < n; i++) {
        seed = seed * 1664525 + 1013904223;
        x[i] = (seed >> 8) / 167772160.0f - 0.05f;
    }
}

float mean(const float *x, int n)
{
    float total = 0;
    for (int i = 0; i < n; i++)
        total += x[i];
    return total / n;
}
