// The losses that the kernels know. python/shoal/losses.py has the class for each.
#pragma once

#include <string_view>

#include "shoal/types.h"

namespace shoal {

// A loss at one output and one target, and its derivative with respect to that output.
struct LossTerm {
  double value, slope;
};

struct Loss {
  enum class Kind {
    kSquared,       // half the squared distance; a label stands for its one-hot row
    kCrossEntropy,  // of the softmax; needs labels
    kPointwise,     // a sum of `term` over the outputs; needs values
  };

  // `name` is "squared", "cross_entropy", or one in losses.cc's table. Throws std::invalid_argument
  // for any other, or unless every scale is positive.
  Loss(std::string_view name, double own_parameter = 0, Vector<double> own_scales = {});

  // For a pointwise loss: term(s * output, target) / s^2, where s is this column's scale. A
  // scale lets outputs of about 1 stand for any spread of the targets, at the same curvature.
  LossTerm at(Index column, double output, double target) const {
    const double scale = scales.size() ? scales[column] : 1;
    const LossTerm found = term(scale * output, target, parameter);
    return {found.value / (scale * scale), found.slope / scale};
  }

  Kind kind = Kind::kPointwise;
  LossTerm (*term)(double output, double target, double parameter) = nullptr;
  double parameter;       // the quantile, or Tweedie's power
  Vector<double> scales;  // one for each output, or empty for all ones
};

}  // namespace shoal
