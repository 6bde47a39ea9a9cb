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

struct MeanFieldPlan {
  Approximation approximation = Approximation::kMeanField;
  Index max_sweeps = 1000;
  double tolerance = 1e-10;
  // Strong couplings give several fixed points. Each row is one more set of probabilities to start
  // from, besides all 1/2, and the fixed point with the lowest free energy is kept. TAP's free
  // energy is no bound, and favours false fixed points, so TAP starts from mean field's best one.
  Matrix<double> restarts;
};

// Updates one unit at a time, until each satisfies its equation to within the tolerance or the
// sweeps run out. A failure sets that pattern's status and throws nothing. The response is only
// formed, and checked, `with_pairs`. That needs a Machine, and not a SparseMachine.
template <class AnyMachine>
Moments approximate_moments(const AnyMachine& machine, const MeanFieldPlan& plan, bool with_pairs,
                            const Execution& execution);

}  // namespace shoal::boltzmann
