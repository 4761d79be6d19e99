#include "network.h"

#include <math.h>

void dense(const layer *l, int batch, const float *in, float *out)
{
    for (int s = 0; s < batch; s++)
        for (int o = 0; o < l->outputs; o++) {
            float sum = l->bias[o];
            for (int f = 0; f < l->inputs; f++)
                sum += l->weights[o * l->inputs + f] * in[s * l->inputs + f];
            out[s * l->outputs + o] = sum;
        }
}

void relu(float *x, int n)
{
    for (float *end = x + n; x < end; x++)
        if (*x < 0)
            *x = 0;
}

void softmax(float *x, int rows, int classes)
{
    for (int r = 0; r < rows; r++, x += classes) {
        float total = 0;
        for (int c = 0; c < classes; c++)
            total += x[c] = expf(x[c]);
        for (int c = 0; c < classes; c++)
            x[c] /= total;
    }
}
