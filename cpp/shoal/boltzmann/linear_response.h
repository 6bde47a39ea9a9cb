// Covariances from the response of mean-field or TAP means to their fields.
#pragma once

#include "shoal/boltzmann/machine.h"
#include "shoal/parallel.h"

namespace shoal::boltzmann {

// Adds the covariances of 0/1 units with means `m` to the strict lower triangle of `pairs`, which
// holds m m'. Returns kSingular, with `pairs` untouched, unless the inverse covariance is safely
// positive definite; kImpossible if a corrected pair is not a probability table.
Status add_response(const Matrix<double>& couplings, VectorView<double> m, bool tap,
                    Eigen::Ref<Matrix<double>> pairs, Worker& worker);

}  // namespace shoal::boltzmann
