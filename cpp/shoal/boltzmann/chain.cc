#include "shoal/boltzmann/chain.h"

#include <algorithm>
#include <cmath>

namespace shoal::boltzmann {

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
