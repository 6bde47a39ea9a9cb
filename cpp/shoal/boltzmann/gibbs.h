// Gibbs sampling: many chains for each clamped pattern, across vector lanes and threads.
//
// Chain c of pattern p takes random stream p * n_chains + c, so the draws depend on the plan alone:
// not on the threads, the kernel or the instruction set. A machine is a Machine or a SparseMachine,
// and both give the same draws, except where sparse/byte_sweep.h takes over.
#pragma once

#include <cstdint>

#include "shoal/boltzmann/machine.h"
#include "shoal/parallel.h"

namespace shoal::boltzmann {

enum class SweepKernel { kFastest, kFlip, kLookup };

struct GibbsPlan {
  Index n_samples = 1;  // for each pattern, from all its chains together
  Index n_chains = 1;
  Index burn_in = 0;  // sweeps that are discarded
  Index thin = 1;     // sweeps before each draw
  uint64_t seed = 0;
  Matrix<uint8_t> initial;  // 0/1 states, chains by units; with no rows, chains start at random
  SweepKernel kernel = SweepKernel::kFastest;
};

// Writes draw r / n_chains of chain r % n_chains of pattern p, in the machine's coding, to row
// p * n_samples + r of `samples`. Unit i goes to columns[i]; other columns are left for the clamped
// units. `columns` must increase. Throws std::invalid_argument for a bad plan or shape.
template <class AnyMachine>
void sample(const AnyMachine& machine, const GibbsPlan& plan, VectorView<int64_t> columns,
            Eigen::Ref<Matrix<int8_t>> samples, const Execution& execution);

// The moments of the same draws, with n_samples rounded up to a multiple of n_chains.
template <class AnyMachine>
Moments gibbs_moments(const AnyMachine& machine, const GibbsPlan& plan, bool with_pairs,
                      const Execution& execution);

}  // namespace shoal::boltzmann
