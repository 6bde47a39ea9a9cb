// Gibbs chains along a path from independent items, at beta = 0, to a model, at beta = 1:
//
//   log weight = (1 - beta) the sum of base(i, x_i) + beta (the model's log weight)
//
// Each chain has its own random stream, so no result depends on the threads.
#pragma once

#include "shoal/mrf/ordinal/model.h"
#include "shoal/parallel.h"

namespace shoal::mrf::ordinal {

struct Path {
  Matrix<double> base;  // like the thresholds
  Vector<double> betas;
  uint64_t seed = 0;
};

// Each row has an equal share of the chains in `states`, which move only where the row is missing.
// They make one sweep at each beta in turn. Returns Neal's importance weight of each chain, as a
// logarithm. That needs a first beta of 0, which draws the chain from the base. Throws
// std::invalid_argument if the shapes disagree, or a state has a missing answer.
Vector<double> anneal(const Model& model, const Scores& scores, const Path& path,
                      MatrixView<int8_t> rows, Eigen::Ref<Matrix<int8_t>> states,
                      const Execution& execution);

}  // namespace shoal::mrf::ordinal
