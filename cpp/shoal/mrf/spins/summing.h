// Exact sums over each row's missing units, which are those that are 0. With all missing, that is
// the whole model.
#pragma once

#include <cstdint>

#include "shoal/mrf/spins/spins.h"
#include "shoal/parallel.h"

namespace shoal::mrf {

// The features are the units, and then their pairs' products in the order of numpy.triu_indices.
struct MissingSums {
  Vector<double> log_partitions;  // for each row, of its missing units given the rest
  Matrix<double> means;           // rows by units
  Vector<double> features;        // the sum over the rows of count * conditional mean
  Matrix<double> covariance;      // and of count * conditional covariance
};

// With no `counts`, leaves out the features and their covariance. Throws std::invalid_argument if
// the shapes disagree, or a row has more than kMostUnits missing.
MissingSums sum_missing(const Model& model, MatrixView<int8_t> rows, VectorView<double> counts,
                        const Execution& execution);

}  // namespace shoal::mrf
