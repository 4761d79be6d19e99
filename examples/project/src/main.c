#include "network.h"

#include <stdio.h>

enum { BATCH = 256, WIDTH = 512 };
static float weights[WIDTH * WIDTH], bias[WIDTH], in[BATCH * WIDTH], out[BATCH * WIDTH];

int main(void)
{
    layer l = {WIDTH, WIDTH, weights, bias};
    randomise(weights, WIDTH * WIDTH, 1);
    randomise(in, BATCH * WIDTH, 2);
    dense(&l, BATCH, in, out);
    relu(out, BATCH * WIDTH);
    printf("mean activation: %.4f\n", mean(out, BATCH * WIDTH));
    softmax(out, BATCH, WIDTH);
    printf("first probability: %.4f\n", out[0]);
    return 0;
}
