#include "shoal/losses.h"

#include <cmath>
#include <string>
#include <utility>

namespace shoal {
namespace {

// The next three are half deviances, and their output is the logarithm of the mean.
LossTerm poisson(double output, double target, double /*parameter*/) {
  const double mean = std::exp(output);
  const double value = target > 0 ? target * (std::log(target) - output - 1) + mean : mean;
  return {value, mean - target};
}

LossTerm gamma(double output, double target, double /*parameter*/) {
  const double log_ratio = std::log(target) - output;
  const double excess = std::expm1(log_ratio);
  return {excess - log_ratio, -excess};
}

LossTerm tweedie(double output, double target, double power) {
  if (power == 1) return poisson(output, target, power);
  if (power == 2) return gamma(output, target, power);
  const double falling = target * std::exp((1 - power) * output);
  const double rising = std::exp((2 - power) * output);
  const double constant = std::pow(target, 2 - power) / ((1 - power) * (2 - power));
  return {constant - falling / (1 - power) + rising / (2 - power), rising - falling};
}

LossTerm quantile(double output, double target, double level) {
  const double slope = output < target ? -level : 1 - level;
  return {slope * (output - target), slope};
}

// A new loss is one function above, and one line here.
constexpr std::pair<std::string_view, decltype(Loss::term)> kPointwiseLosses[] = {
    {"poisson", poisson},
    {"gamma", gamma},
    {"tweedie", tweedie},
    {"quantile", quantile},
};

}  // namespace

Loss::Loss(std::string_view name, double own_parameter, Vector<double> own_scales)
    : parameter(own_parameter), scales(std::move(own_scales)) {
  require((scales.array() > 0).all(), "a loss's scales must be positive");
  if (name == "squared") kind = Kind::kSquared;
  if (name == "cross_entropy") kind = Kind::kCrossEntropy;
  for (const auto& [known, function] : kPointwiseLosses) {
    if (name == known) term = function;
  }
  if (kind == Kind::kPointwise && !term) {
    throw std::invalid_argument("the kernels have no loss named " + std::string(name) +
                                ". Add it to cpp/shoal/losses.cc, and run make install.");
  }
}

}  // namespace shoal
