// One step of a Gibbs sweep.
#pragma once

#include <algorithm>
#include <cmath>

#include "shoal/exp.h"
#include "shoal/types.h"

namespace shoal::mrf {

// Draws a level, given each one's log weight. `logs` is overwritten. Past the levels, it must hold
// minus infinity up to a whole vector, and is left so.
inline int8_t draw_level(double* logs, Index n_levels, uint32_t bits) {
  const double peak = *std::max_element(logs, logs + n_levels);
  for (Index k = 0; k < n_levels; k += simd::kLanes<double>) {
    simd::store(logs + k, simd::exp_negative(simd::load(logs + k) - peak));
  }
  for (Index k = 1; k < n_levels; ++k) logs[k] += logs[k - 1];
  const double target = (bits + 0.5) * 0x1p-32 * logs[n_levels - 1];
  int8_t level = 0;
  for (Index k = 0; k + 1 < n_levels; ++k) level += logs[k] < target;
  std::fill(logs + n_levels, logs + round_up(n_levels, simd::kLanes<double>), -HUGE_VAL);
  return level;
}

}  // namespace shoal::mrf
