// How two nodes vary together, when all the other columns of a row are held fixed.
#pragma once

#include "shoal/mrf/mixed/model.h"
#include "shoal/parallel.h"

namespace shoal::mrf::mixed {

// Sums over rows of the model's conditional covariances, for each pair of nodes that is coupled.
struct PairCovariances {
  Matrix<double> between;  // statistics by statistics
  // Entry (a, k + width * j) is that of statistic a with the k-th of its own node, beside node j.
  // The width is that of the widest node.
  Matrix<double> within;
};

// `statistics` are those of complete rows, and `rests` their products with the couplings. Throws
// std::invalid_argument if the shapes disagree.
PairCovariances pair_covariances(const Layout& layout, const Model& model,
                                 MatrixView<double> statistics, MatrixView<double> rests,
                                 VectorView<double> counts, const Execution& execution);

}  // namespace shoal::mrf::mixed
