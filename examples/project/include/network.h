#ifndef NETWORK_H
#define NETWORK_H

typedef struct {
    int inputs, outputs;
    float *weights, *bias;
} layer;

void dense(const layer *l, int batch, const float *in, float *out);
void relu(float *x, int n);
void softmax(float *x, int rows, int classes);
void randomise(float *x, int n, unsigned seed);
float mean(const float *x, int n);

#endif
