// RUN: %clang -O0 %s | %measure | FileCheck %s

// CHECK: "function":"trace"
// CHECK-SAME: "index_tuples":{{\[\[}}[]],{{\[}}[1,2]]]
// CHECK-SAME: "variables":["return","a"]
double trace(const double *a, int n)
{
    double s = 0;
    for (int i = 0; i < n; i++)
        s += a[i * n + i];
    return s;
}

struct grid {
    int **cell;
    int height, width;
};

// CHECK: "function":"transpose"
// CHECK-SAME: "index_tuples":{{\[\[}}[1],[2]],{{\[}}[2],[1]]]
// CHECK-SAME: "variables":["to.cell","from.cell"]
void transpose(struct grid to, const struct grid *from)
{
    for (unsigned y = 0; y < to.height; y++)
        for (unsigned x = 0; x < to.width; x++)
            to.cell[y][x] = from->cell[x][y];
}

// A value that -Oz computes once still counts at each use.
// CHECK: "function":"square"
// CHECK-SAME: "repeats":"(-1 + {{.*}}%n
// CHECK-SAME: "strides":["8"]
// CHECK-SAME: "variables":["y","x","x"]
void square(const double *x, double *y, long n)
{
    for (long i = 0; i < n; i++)
        y[i] = x[i] * x[i];
}
