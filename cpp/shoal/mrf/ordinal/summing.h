// Exact sums over each row's missing answers. With all missing, that is the whole model.
#pragma once

#include "shoal/mrf/ordinal/model.h"
#include "shoal/parallel.h"

namespace shoal::mrf::ordinal {

inline constexpr double kMostStates = 0x1p30;  // for one row

// The features are a 0 or 1 for each entry of the thresholds, and then the products of two items'
// scores, in the order of numpy.triu_indices.
struct MissingSums {
  Vector<double> logs;        // for each row, the log of its completions' summed weights
  Vector<double> features;    // the sum over the rows of count * conditional mean
  Matrix<double> covariance;  // and of count * conditional covariance
};

// With no `counts`, leaves out the features and their covariance. Throws std::invalid_argument if
// the shapes disagree, or a row has more than kMostStates completions.
MissingSums sum_missing(const Model& model, const Scores& scores, MatrixView<int8_t> rows,
                        VectorView<double> counts, const Execution& execution);

}  // namespace shoal::mrf::ordinal
