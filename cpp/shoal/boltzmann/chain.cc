#include "shoal/boltzmann/chain.h"

#include <algorithm>
#include <cmath>

namespace shoal::boltzmann {

bool turns_on(const Machine& machine, Index pattern, Index unit, const uint8_t* on, uint32_t bits) {
  constexpr Index kSums = 16;  // independent partial sums, which the compiler can vectorise
  const Index n = machine.n_units();
  const double* couplings = machine.couplings.row(unit).data();
  double sums[kSums] = {};
  Index j = 0;
  for (; j + kSums <= n; j += kSums) {
    for (Index k = 0; k < kSums; ++k) sums[k] += couplings[j + k] * on[j + k];
  }
  double field = 0;
  for (; j < n; ++j) field += couplings[j] * on[j];
  for (const double sum : sums) field += sum;
  return field + machine.fields(pattern, unit) > logistic(bits);
}

double Quantisation::scale_for(double range, double n_steps) {
  return std::max(range / n_steps, 1e-30);  // a normal float, even for an uncoupled unit
}

float Quantisation::margin(double field) const {
  // Fewer than 16 float roundings, of terms that `largest` bounds: a logistic variate is below 23.
  const double largest = std::abs(field) + 2 * (magnitude + error) + 23;
  if (largest > 1e37) return INFINITY;
  return static_cast<float>(error + kRoughLogisticError + 16 * 0x1p-24 * largest);
}

}  // namespace shoal::boltzmann
