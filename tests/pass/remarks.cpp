// The loops of the standard library, and those that clang writes itself, get no remark.
// RUN: %remark %s -O0 2>&1 | %only-these
// RUN: %remark %s -O2 -g 2>&1 | %only-these

#include <vector>

namespace la {
template <typename T> void scale(std::vector<T> &x, T a) {
  // CHECK: :[[#@LINE+1]]:3: remark: the loop in la::scale<double> is a candidate
  for (T &each : x)
    each *= a;
}
template void scale(std::vector<double> &, double);

struct Half {
  explicit Half(float x);
  float value;
};

void halve(float *x, int n) {
  // CHECK: :[[#@LINE+1]]:3: remark: the loop in la::halve is a candidate
  for (int i = 0; i < n; i++)
    x[i] = Half(x[i]).value;
}

Half::Half(float x) : value(x / 2) {} // which is called through an alias

void show(float);

std::vector<float> doubled(const std::vector<float> &x) {
  std::vector<float> y(x.size()), unused[4];
  // CHECK: :[[#@LINE+1]]:3: remark: the loop in la::doubled is a candidate
  for (unsigned i = 0; i < x.size(); i++)
    y[i] = 2 * x.at(i);
  // CHECK: :[[#@LINE+2]]:5: remark: the loop in la::doubled is no candidate: it calls la::show,
  for (float each : y)
    show(each);
  return y;
}
} // namespace la
