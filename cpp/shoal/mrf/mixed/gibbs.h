// Gibbs sampling of the values that some rows lack.
#pragma once

#include "shoal/mrf/mixed/model.h"
#include "shoal/parallel.h"

namespace shoal::mrf::mixed {

// `states` is a completion of each row. It moves in place, at the nodes that are 0 in the row.
// Throws std::invalid_argument if the shapes disagree, or if a state is off its column's levels.
void advance(const Layout& layout, const Model& model, MatrixView<double> rows,
             Eigen::Ref<Matrix<double>> states, Index n_sweeps, uint64_t seed,
             const Execution& execution);

}  // namespace shoal::mrf::mixed
