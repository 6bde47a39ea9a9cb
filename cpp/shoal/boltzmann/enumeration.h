// Exact sums over all states of a small machine, in O(2^n) time.
#pragma once

#include "shoal/boltzmann/machine.h"
#include "shoal/parallel.h"

namespace shoal::boltzmann {

// Both functions throw std::invalid_argument for a machine with more free units than this.
inline constexpr Index kMostEnumeratedUnits = 30;

// log Z for each pattern.
Vector<double> log_partition(const Machine& machine, const Execution& execution);

Moments exact_moments(const Machine& machine, bool with_pairs, const Execution& execution);

}  // namespace shoal::boltzmann
