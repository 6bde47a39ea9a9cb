#include "shoal/optimize/adam.h"

namespace shoal::optimize {

void adam_step(Eigen::Ref<Matrix<float>> parameters, Eigen::Ref<Matrix<float>> means,
               Eigen::Ref<Matrix<float>> squares, MatrixView<float> gradient,
               MatrixView<float> rates, float momentum, float decay) {
  const auto fits = [&](const auto& other) {
    return other.rows() == parameters.rows() && other.cols() == parameters.cols();
  };
  require(fits(means) && fits(squares) && fits(gradient) && fits(rates),
          "each parameter needs two moments, a slope and a rate");
  auto first = means.array(), second = squares.array();
  parameters.array() -=
      rates.array() * adam_direction(gradient.array(), first, second, momentum, decay, 1.0f);
}

}  // namespace shoal::optimize
