// Neither the order of the loops nor the way that sums are kept changes the features.
// RUN: %clang -O0 %s | %measure | FileCheck %s
// RUN: %clang -Oz %s | %measure | FileCheck %s

// CHECK: "function":"indexed"
// CHECK-SAME: "position":["{{.*}}matmul.c",[[#@LINE+9]],5]
// CHECK-SAME: "applications":{{\[}}["*","A","B"],["sum","*"]]
// CHECK-SAME: "index_tuples":{{\[\[}}[1],[2],[]],{{\[}}[1],[],[2]],{{\[}}[],[2],[1]]]
// CHECK-SAME: "type":"float"
// CHECK-SAME: "variables":["C","A","B"]
// CHECK-SAME: "variable_count":3
void indexed(int m, int n, int k, const float *A, const float *B, float *C)
{
    int i;
    for (i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            float s = 0;
            for (int p = 0; p < k; p++)
                s += A[i * k + p] * B[p * n + j];
            C[i * n + j] = s;
        }
}

// CHECK: "function":"walking"
// CHECK-SAME: "applications":{{\[}}["*","A","B"],["sum","*"]]
// CHECK-SAME: "index_tuples":{{\[\[}}[1],[2],[]],{{\[}}[1],[],[2]],{{\[}}[],[2],[1]]]
void walking(int m, int n, int k, const float *A, const float *B, float *C)
{
    for (; m > 0; m--, C += n) {
        const float *b = B;
        for (int j = 0; j < n; j++)
            C[j] = 0;
        for (int p = 0; p < k; p++, A++)
            for (int j = 0; j < n; j++)
                C[j] += *b++ * *A;
    }
}
