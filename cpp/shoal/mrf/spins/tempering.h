// Gibbs chains along a path from independent units, at beta = 0, to a model, at beta = 1:
//
//   log weight = (1 - beta) base.s + beta (s'(couplings)s / 2 + fields.s + potential[K])
//
// Each chain has its own random stream, so no result depends on the threads.
#pragma once

#include <cstdint>

#include "shoal/mrf/spins/spins.h"
#include "shoal/parallel.h"

namespace shoal::mrf {

struct Path {
  Vector<double> base;
  Vector<double> betas;
  uint64_t seed = 0;
};

struct Annealed {
  Vector<double> log_weights;  // Neal's importance weights, for chains that start from the base
  Matrix<double> means;        // chains by units, over the sweeps at beta = 1; empty unless asked
};

// Each row has an equal share of the chains in `states`, which move only where the row is 0. They
// make one sweep at each beta in turn. Throws std::invalid_argument if the shapes disagree.
Annealed anneal(const Model& model, const Path& path, MatrixView<int8_t> rows,
                Eigen::Ref<Matrix<int8_t>> states, bool with_means, const Execution& execution);

// Parallel tempering. A chain is a ladder with one replica at each beta, which start at random.
// After every sweep, neighbours may swap: the even pairs and the odd pairs by turns. Row r of
// `samples` is the last beta's state in chain r % n_chains.
//
// `with_slopes` returns, for each of those rows and each beta, the derivative of that replica's log
// weight by beta. With a base of zeros, that is minus its energy.
Matrix<double> temper(const Model& model, const Path& path, Index n_chains, Index burn_in,
                      Index thin, Eigen::Ref<Matrix<int8_t>> samples, bool with_slopes,
                      const Execution& execution);

}  // namespace shoal::mrf
