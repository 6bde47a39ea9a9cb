// Mean-field and TAP approximations to a machine's moments.
#pragma once

#include "shoal/boltzmann/machine.h"
#include "shoal/parallel.h"

namespace shoal::boltzmann {

enum class Approximation {
  kMeanField,       // pairs are products of the means
  kLinearResponse,  // the same means, with the response's covariances added to the pairs
  kTap,             // means with the Onsager term, and their own response
};

// Starts every unit at probability 1/2 and updates one at a time, until each satisfies its
// equation to within `tolerance` or `max_sweeps` have passed. A failure sets that pattern's status
// and throws nothing. The response is only formed, and checked, `with_pairs`.
Moments approximate_moments(const Machine& machine, Approximation approximation, Index max_sweeps,
                            double tolerance, bool with_pairs, const Execution& execution);

}  // namespace shoal::boltzmann
