// The whole pass with noise or a margin. A seed fixes the noise, so it is a smooth objective.
#pragma once

#include "shoal/fourier/pass.h"
#include "shoal/fourier/perturbation.h"
#include "shoal/fourier/row_reader.h"

namespace shoal::fourier {

// As `loss_and_gradient` in pass.h.
template <class T>
LossAndGradient perturbed_loss(const RowReader<T>& rows, const Targets<T>& targets,
                               const Shape& shape, VectorView<T> parameters,
                               const Perturbation& perturbation, const Execution& execution);

}  // namespace shoal::fourier
