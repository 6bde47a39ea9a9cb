// Simulated annealing by Metropolis sweeps, with batches of chains across the lanes.
//
// It looks for low states, and does not sample exactly. A chain's noise is read at a random place
// in a table of the exponential distribution's quantiles, so a unit costs one random number for a
// whole batch. Units are visited in order of their degree, which makes the loops predictable.
// Results do not depend on the threads.
#pragma once

#include <memory>

#include "shoal/boltzmann/sparse/machine.h"
#include "shoal/parallel.h"

namespace shoal::annealing {

using boltzmann::SparseMachine;

// Other ways to sweep, which leave the same distribution unchanged.
struct Rule {
  bool is_gibbs = false;     // A flip's odds are its Boltzmann factor.
  bool is_shuffled = false;  // Each step takes a unit at random, the same for a whole batch.
};

class Annealer {
 public:
  // If every unit's field is a whole number of steps, the lanes are the narrowest integers that
  // hold it. Otherwise they are floats, unless it `may_round` the couplings to 16 bits and loses
  // few of them so. The machine must have one pattern.
  static std::unique_ptr<Annealer> of(const SparseMachine& machine, bool may_round, uint64_t seed);
  virtual ~Annealer() = default;

  const Index chains_per_batch;
  const bool is_rounded;

  // Replaces all the chains. `states` is chains by units, and not 0 where a unit is on.
  virtual void start(MatrixView<uint8_t> states) = 0;

  // One sweep at each beta, which multiplies the machine's log weights. If it is infinite, only
  // flips that gain are made.
  virtual void sweep(VectorView<double> betas, Rule rule, const Execution& execution) = 0;

  // Makes flips that gain until no chain has any left, or for `most_sweeps`.
  virtual void quench(Index most_sweeps, const Execution& execution) = 0;

  // 0 or 1, as chains by units.
  virtual Matrix<uint8_t> states() const = 0;

 protected:
  Annealer(Index n_chains, bool has_rounded)
      : chains_per_batch(n_chains), is_rounded(has_rounded) {}
};

}  // namespace shoal::annealing
