// Exact sums over the gaps in each row: the units that are 0. A row of zeros gives the whole model.
#pragma once

#include <cstdint>

#include "shoal/ising/spins.h"
#include "shoal/parallel.h"

namespace shoal::ising {

// The features are the units, and then their pairs' products in the order of numpy.triu_indices.
struct GapSums {
  Vector<double> log_partitions;  // for each row, of its gaps given the rest
  Matrix<double> means;           // rows by units
  Vector<double> features;        // the sum over the rows of count * conditional mean
  Matrix<double> covariance;      // and of count * conditional covariance
};

// With no `counts`, leaves out the features and their covariance. Throws std::invalid_argument if
// the shapes disagree, or a row has more than kMostUnits gaps.
GapSums sum_gaps(const Model& model, MatrixView<int8_t> rows, VectorView<double> counts,
                 const Execution& execution);

}  // namespace shoal::ising
