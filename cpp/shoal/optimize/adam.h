// Kingma and Ba's Adam. The caller owns the schedule, the corrections for starting from zero, and
// any penalty.
#pragma once

#include "shoal/types.h"

namespace shoal::optimize {

// Updates the running means of the gradient and of its square, and returns the direction that a
// step subtracts, whose entries are about 1 in size. `scale` is each parameter's unit, squared, so
// that the floor under the mean square is in those units. The result is an expression that refers
// to the arguments.
template <class Gradient, class Moments, class Scale, class T>
auto adam_direction(const Gradient& gradient, Moments& means, Moments& squares, T momentum, T decay,
                    const Scale& scale) {
  means = momentum * means + (1 - momentum) * gradient;
  squares = decay * squares + (1 - decay) * gradient.square();
  return means * (scale * squares + T(1e-16)).rsqrt();
}

// One such step of `parameters`, at a rate for each. Throws std::invalid_argument if the sizes
// disagree.
void adam_step(Eigen::Ref<Matrix<float>> parameters, Eigen::Ref<Matrix<float>> means,
               Eigen::Ref<Matrix<float>> squares, MatrixView<float> gradient,
               MatrixView<float> rates, float momentum, float decay);

}  // namespace shoal::optimize
