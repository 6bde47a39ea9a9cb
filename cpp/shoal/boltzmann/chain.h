// One Gibbs chain, and the update rule that every sweep kernel implements.
//
// A sweep visits the units in order. Each draws 32 random bits, and turns on if its float64 field
// exceeds logistic(bits). The kernels compute both sides in low precision, with a worst-case bound
// on the error, and call `turns_on` when the difference is within that bound. They therefore all
// give the same samples as the plain rule, and the choice between them is one of speed alone.
#pragma once

#include <cstdint>
#include <vector>

#include "shoal/boltzmann/machine.h"
#include "shoal/random.h"

namespace shoal::boltzmann {

// Where a chain starts.
struct Chain {
  Index pattern;
  Xoshiro<uint32_t> random;
  std::vector<uint8_t> on;  // 0 or 1 for each unit
};

// The update rule for one unit. state_of(g) gives the states of units 3g, 3g + 1 and 3g + 2, as
// bits 0 to 2.
template <class StateOf>
bool turns_on(const Machine& machine, Index pattern, Index unit, StateOf state_of, uint32_t bits) {
  alignas(32) static constexpr double kOn[8][4] = {{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {1, 1, 0},
                                                   {0, 0, 1}, {1, 0, 1}, {0, 1, 1}, {1, 1, 1}};
  using Four = Eigen::Map<const Eigen::Array4d>;
  const Index n = machine.n_units();
  const double* couplings = machine.couplings.row(unit).data();
  Eigen::Array44d sums = Eigen::Array44d::Zero();
  Index g = 0;
  for (; 3 * (g + 4) < n; g += 4) {
    SHOAL_UNROLL
    for (int k = 0; k < 4; ++k) {
      sums.col(k) += Four(couplings + 3 * (g + k)) * Four(kOn[state_of(g + k)]);
    }
  }
  double field = ((sums.col(0) + sums.col(1)) + (sums.col(2) + sums.col(3))).sum();
  for (Index j = 3 * g; j < n; ++j) field += couplings[j] * kOn[state_of(j / 3)][j % 3];
  return field + machine.fields(pattern, unit) > logistic(bits);
}

// How a kernel's integers stand for one unit's couplings: in every state, the sum of the couplings
// to the units that are on is within `error` of scale * (the integers' sum) + offset.
struct Quantisation {
  // The step that fits `range` into `n_steps`.
  static double scale_for(double range, double n_steps);

  // How far from zero scale * sum + (offset + field) - rough_logistic(bits) must be, when it is
  // evaluated in float, for its sign to be certain.
  float margin(double field) const;

  double scale = 0, offset = 0, error = 0;
  double magnitude = 0;  // the sum of the couplings' absolute values
};

}  // namespace shoal::boltzmann
