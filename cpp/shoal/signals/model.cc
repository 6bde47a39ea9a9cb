#include "shoal/signals/model.h"

#include <algorithm>

namespace shoal::signals {

Index Model::n_parameters(const Series& series) const { return std::ssize(scales(series)); }

Index Model::n_states(const Series& series) const {
  Index count = degree + (series.n_groups - 1) + 3;
  for (const Cycle& cycle : cycles) count += 2 * std::ssize(cycle.harmonics) + cycle.n_pulses;
  return count;
}

std::vector<Model::Scale> Model::scales(const Series& series) const {
  using enum Scale;
  std::vector<Scale> found;
  const auto append = [&](std::initializer_list<Scale> more) {
    for (const Scale scale : more) found.push_back(scale);
  };
  append(
      {kVariance, kVariance, kVariance, kLogarithm, kVariance, kVariance, kLogarithm, kVariance});
  for (Index group = 0; group < series.n_groups; ++group) append({kLinear});
  for (const Cycle& cycle : cycles) {
    append({kLinear, kVariance, kLogarithm, kVariance, kVariance});
    for (int pulse = 0; pulse < cycle.n_pulses; ++pulse) {
      append({kLinear, kPulseLogarithm, kPulseLogarithm, kVariance, kVariance});
    }
  }
  return found;
}

void Model::check(const Series& series, Index n_given_parameters) const {
  const Index n = series.times.size();
  require(n > 0 && series.values.size() == n && series.variances.size() == n &&
              series.outlier_densities.size() == n && series.groups.size() == n,
          "each time needs a value, a variance, a density and a group");
  require(std::is_sorted(series.times.begin(), series.times.end()), "the times must ascend");
  require(series.groups.minCoeff() >= 0 && series.groups.maxCoeff() < series.n_groups,
          "the groups must be numbered from 0");
  require(degree >= 0, "the degree must not be negative");
  for (const auto& [harmonics, n_pulses, fades] : cycles) {
    const bool ascend = std::adjacent_find(harmonics.begin(), harmonics.end(),
                                           std::greater_equal()) == harmonics.end();
    require(ascend && (harmonics.empty() || harmonics[0] > 0) && n_pulses >= 0,
            "a cycle's harmonics must ascend from 1 or more");
  }
  require(n_given_parameters == n_parameters(series), "the parameters do not suit the model");
}

}  // namespace shoal::signals
