// The state of the model of model.h at each point, given all the points.
#pragma once

#include "shoal/parallel.h"
#include "shoal/signals/model.h"

namespace shoal::signals {

// A row for each point, with the state's mean. This is the fast state smoother of Durbin and
// Koopman (2012, section 4.6.2), with the outliers and the jumps that the filter found.
Matrix<double> smooth_states(const Series& series, const Model& model,
                             VectorView<double> parameters, const Execution& execution);

}  // namespace shoal::signals
