#include "shoal/boltzmann/sparse/machine.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace shoal::boltzmann {
namespace {

// Whole weights that were scaled by a temperature may have been rounded by this share.
constexpr double kRounding = 1e-13;

Eigen::RowVectorXd checked_totals(const SparseWeights& weights) {
  const auto& [starts, columns, values] = weights;
  const Index n = starts.size() - 1;
  require(n >= 0 && starts[0] == 0 && starts[n] == values.size() &&
              columns.size() == values.size() &&
              std::is_sorted(starts.data(), starts.data() + n + 1) &&
              (columns.array() >= 0 && columns.array() < n).all(),
          "sparse weights must be the arrays of a square CSR matrix");
  Eigen::RowVectorXd totals = Eigen::RowVectorXd::Zero(n);
  for (Index i = 0; i < n; ++i) {
    for (Index e = starts[i]; e < starts[i + 1]; ++e) totals[i] += values[e];
  }
  return totals;
}

}  // namespace

SparseMachine::SparseMachine(const SparseWeights& weights, MatrixView<double> biases,
                             Coding coding_, double temperature)
    : Units(biases, checked_totals(weights), coding_, temperature),
      starts(weights.starts.begin(), weights.starts.end()),
      edges(weights.values.size()) {
  for (Index e = 0; e < weights.values.size(); ++e) {
    edges[e] = {weights.columns[e], weights.values[e] * coupling_per_weight() / temperature};
  }
}

double SparseMachine::common_step(bool with_fields, int most_steps) const {
  const auto for_each = [&](const auto& visit) {
    for (const Edge& edge : edges) visit(std::abs(edge.coupling));
    for (Index i = 0; with_fields && i < n_units(); ++i) visit(std::abs(fields(0, i)));
  };
  double largest = 0;
  for_each([&](double size) { largest = std::max(largest, size); });
  if (largest == 0) return 1;
  // The step divides the largest, so it is known by how many times it does.
  int n_steps = 1;
  for_each([&](double size) {
    for (const int before = n_steps; n_steps <= most_steps; n_steps += before) {
      const double multiple = size / largest * n_steps;
      if (std::abs(multiple - std::rint(multiple)) <= kRounding * n_steps) break;
    }
  });
  return n_steps <= most_steps ? largest / n_steps : 0;
}

}  // namespace shoal::boltzmann
