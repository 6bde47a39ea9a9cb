#include "shoal/additive/band.h"

#include <algorithm>
#include <cmath>

#include "shoal/simd.h"

namespace shoal::additive {
namespace {

constexpr double kLeastPivotShare = 1e-14;
constexpr int kMostUnrolled = 8;

using ConstSpan = Eigen::Map<const Vector<double>>;

SHOAL_INLINE void subtract_multiple(double* __restrict to, const double* __restrict from,
                                    double factor, Index count) {
  for (Index k = 0; k < count; ++k) to[k] -= factor * from[k];
}

// The latest entries stay in registers.
template <int kReach>
void solve_narrow(const double* factors, Index size, double* vector) {
  double window[kReach] = {};
  for (Index i = 0; i < size; ++i) {
    const double* row = factors + i * (kReach + 1);
    const double value = vector[i] + window[0];
    SHOAL_UNROLL
    for (int k = 0; k < kReach; ++k) {
      window[k] = (k + 1 < kReach ? window[k + 1] : 0) - value * row[k + 1];
    }
    vector[i] = value * row[0];
  }
  std::fill_n(window, kReach, 0);
  for (Index i = size - 1; i >= 0; --i) {
    const double* row = factors + i * (kReach + 1);
    double value = vector[i];
    SHOAL_UNROLL
    for (int k = kReach - 1; k >= 0; --k) {
      value -= row[k + 1] * window[k];
      if (k > 0) window[k] = window[k - 1];
    }
    vector[i] = window[0] = value;
  }
}

}  // namespace

Band::Band(Index size, Index reach) : size_(size), reach_(reach), entries_(size * (reach + 1)) {}

void Band::factor() {
  std::vector<double> pivots(size_);
  // Each row takes what the rows before it owe it, so that only it is written to.
  for (Index i = 0; i < size_; ++i) {
    double* row = &at(i, 0);
    const double least = kLeastPivotShare * row[0];
    for (Index back = std::min(i, reach_); back > 0; --back) {
      const double* earlier = &at(i - back, 0);
      subtract_multiple(row, earlier + back, earlier[back] * pivots[i - back], reach_ + 1 - back);
    }
    pivots[i] = std::max(row[0], least);
    row[0] = 1 / pivots[i];
    for (Index k = 1; k <= reach_; ++k) row[k] *= row[0];
  }
}

double Band::log_determinant() const {
  double sum = 0;
  for (Index i = 0; i < size_; ++i) sum -= std::log(at(i, 0));
  return sum;
}

void Band::solve(double* vector) const {
  if (reach_ >= 1 && reach_ <= kMostUnrolled) {
    return simd::with_constant<kMostUnrolled>(static_cast<int>(reach_), [&](auto reach) {
      solve_narrow<reach()>(entries_.data(), size_, vector);
    });
  }
  for (Index i = 0; i < size_; ++i) {
    const double* row = entries_.data() + i * (reach_ + 1);
    subtract_multiple(vector + i + 1, row + 1, vector[i], std::min(reach_, size_ - 1 - i));
    vector[i] *= row[0];
  }
  for (Index i = size_ - 1; i >= 0; --i) {
    const Index count = std::min(reach_, size_ - 1 - i);
    const double* row = entries_.data() + i * (reach_ + 1);
    vector[i] -= ConstSpan(row + 1, count).dot(ConstSpan(vector + i + 1, count));
  }
}

Band Band::inverse() const {
  Band found(size_, reach_);
  // Both sides of the diagonal are kept here, so that each step reads whole runs.
  const Index width = 2 * reach_ + 1;
  std::vector<double> both((size_ + reach_) * width);
  for (Index i = size_ - 1; i >= 0; --i) {
    const double* column = entries_.data() + i * (reach_ + 1);
    double* row = &found.at(i, 0);
    for (Index m = 1; m <= reach_; ++m) {
      subtract_multiple(row + 1, &both[(i + m) * width + reach_ + 1 - m], column[m], reach_);
    }
    row[0] = column[0] - ConstSpan(column + 1, reach_).dot(ConstSpan(row + 1, reach_));
    for (Index k = 0; k <= reach_; ++k) {
      both[i * width + reach_ + k] = both[(i + k) * width + reach_ - k] = row[k];
    }
  }
  return found;
}

}  // namespace shoal::additive
