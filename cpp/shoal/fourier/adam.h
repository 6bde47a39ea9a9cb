// One epoch of Kingma and Ba's Adam, on mini-batches of perturbed rows.
#pragma once

#include <cstdint>

#include "shoal/fourier/perturbation.h"
#include "shoal/fourier/row_reader.h"
#include "shoal/fourier/targets.h"

namespace shoal::fourier {

struct Epoch {
  Vector<int64_t> order;  // of the rows
  Index batch_size = 1;
  // For each batch: the step size and the decay of the mean gradient. The first includes Adam's
  // corrections for starting from zero.
  Vector<double> rates, momenta;
  double decay = 0.999;  // of the mean square
};

// `state` has five rows, each laid out as the parameters are. The first three are updated:
enum AdamRow { kParameters, kMeans, kSquares, kGains, kPenalties, kAdamRows };

// A batch's gradient is its rows' sum over the batch size, plus penalty * parameter. Each step is
// multiplied by its gain. Returns the summed loss, without penalties. Throws std::invalid_argument
// if the sizes disagree.
template <class T>
double run_adam(const RowReader<T>& rows, const Targets<T>& targets, const Shape& shape,
                const Perturbation& perturbation, const Epoch& epoch, Eigen::Ref<Matrix<T>> state,
                const Execution& execution);

}  // namespace shoal::fourier
