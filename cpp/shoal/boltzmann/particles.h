// The distribution of a machine's outputs, some of them known, at any size.
//
// Units are -1 or +1 at T = 1, hidden ones first and then outputs. They are assigned one at a time,
// while the rest stand at their mean-field values. Each partial state, a particle, branches in two.
// When there are too many, Fearnhead and Clifford's rule keeps the heavy ones and samples the light
// ones, which leaves the estimate of Z unbiased. If none is dropped, the results are exact.
//
// Every pattern takes the same random numbers, so its results do not depend on the other patterns.
#pragma once

#include <cstdint>

#include "shoal/parallel.h"

namespace shoal::boltzmann {

struct ParticlePlan {
  Index n_summed = 0;  // the first hidden units, taken as uncoupled and summed in closed form
  Index most_exact_units = 0;  // with no more than this many to assign, no particle is dropped
  Index n_particles = 1;
  bool keep_heaviest = false;  // a beam search: better modes, but biased sums
  uint64_t seed = 0;
};

struct OutputDistribution {
  Vector<double> log_partitions;  // over the states that agree with the known outputs
  Matrix<double> means;           // patterns by outputs
  Matrix<int8_t> modes;           // the most probable outputs found, with hidden units summed out
};

// `fields` is patterns by units. `known` is patterns by outputs, with 0 for an unknown one. Throws
// std::invalid_argument for a bad plan or shape.
OutputDistribution run_particles(MatrixView<double> couplings, MatrixView<double> fields,
                                 MatrixView<int8_t> known, const ParticlePlan& plan,
                                 const Execution& execution);

}  // namespace shoal::boltzmann
