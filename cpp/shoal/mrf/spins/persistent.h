// Gibbs chains that go on from call to call, and the counts that Boltzmann learning needs of them.
//
// A chain keeps its fields in float and changes them only when a unit flips, so sparse spikes are
// cheap. Its noise is `rough_logistic`. Unlike the kernels in boltzmann/, it takes a potential.
#pragma once

#include <cstdint>

#include "shoal/mrf/spins/spins.h"
#include "shoal/parallel.h"

namespace shoal::mrf {

struct ChainPlan {
  Index burn_in = 0;  // sweeps that are discarded
  Index n_draws = 1;  // for each chain
  Index thin = 1;     // sweeps before each draw
  uint64_t seed = 0;
};

// Numbers of draws, over all chains.
struct Counts {
  Matrix<int64_t> both_on;  // for each pair of units, and on the diagonal for each unit
  Vector<int64_t> n_on;     // with 0, 1, ... N units on
};

// Advances each row of `states` in place. Row r of `samples` becomes a draw of chain r % n_chains,
// and those draws are spread evenly over the run. Its rows must be a multiple of the chains, and no
// more than the draws. Throws std::invalid_argument otherwise.
Counts run_chains(const Model& model, const ChainPlan& plan, Eigen::Ref<Matrix<int8_t>> states,
                  Eigen::Ref<Matrix<int8_t>> samples, const Execution& execution);

}  // namespace shoal::mrf
