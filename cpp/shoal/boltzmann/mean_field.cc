#include "shoal/boltzmann/mean_field.h"

#include <algorithm>
#include <cmath>

#include "shoal/boltzmann/linear_response.h"

namespace shoal::boltzmann {
namespace {

using Row = Eigen::Ref<Eigen::RowVectorXd>;

// Solves m_i = sigmoid(field_i + sum_j J_ij m_j + (1/2 - m_i) sum_j J_ij^2 v_j), v = m (1 - m),
// where the last term is TAP's alone. Returns whether it converged.
bool iterate(const Machine& machine, Index pattern, bool tap, Index max_sweeps, double tolerance,
             Row m, Worker& worker) {
  const Index n = machine.n_units();
  m.setConstant(0.5);
  Eigen::RowVectorXd v = Eigen::RowVectorXd::Constant(n, 0.25);
  for (Index sweep = 0; sweep < max_sweeps; ++sweep) {
    bool settled = true;
    for (Index i = 0; i < n; ++i) {
      const auto couplings = machine.couplings.row(i);
      const double reaction = tap ? couplings.cwiseAbs2().dot(v) : 0;
      const double field = machine.fields(pattern, i) + couplings.dot(m) + (0.5 - m[i]) * reaction;
      const double target = 1 / (1 + std::exp(-field));
      const double residual = target - m[i];
      settled &= std::abs(residual) <= tolerance;
      // The reaction pulls against m_i, so a full step overshoots. Divide by the steepest slope
      // that the equation has on the way.
      const double nearest_half = std::clamp(0.5, std::min(m[i], target), std::max(m[i], target));
      m[i] = target - residual * (1 - 1 / (1 + reaction * nearest_half * (1 - nearest_half)));
      v[i] = m[i] * (1 - m[i]);
    }
    worker.checkpoint(n * (n + 60.0));
    if (settled) return true;
  }
  return false;
}

}  // namespace

Moments approximate_moments(const Machine& machine, Approximation approximation, Index max_sweeps,
                            double tolerance, bool with_pairs, const Execution& execution) {
  Moments moments(machine, with_pairs);
  const bool tap = approximation == Approximation::kTap;
  const double n = machine.n_units();
  Team team(execution, machine.n_patterns(), machine.n_patterns() * 10 * n * (n + 60));
  team.for_each([&](Index pattern, Worker& worker) {
    auto m = moments.means.row(pattern);
    const bool converged = iterate(machine, pattern, tap, max_sweeps, tolerance, m, worker);
    Status status = Status::kConverged;
    if (moments.has_pairs()) {
      auto pairs = moments.pairs_of(pattern);
      pairs.noalias() = m.transpose() * m;
      if (approximation != Approximation::kMeanField) {
        status = add_response(machine.couplings, m.transpose(), tap, pairs, worker);
      }
    }
    moments.status[pattern] = static_cast<uint8_t>(converged ? status : Status::kNotConverged);
    moments.finish(pattern, machine.coding);
  });
  return moments;
}

}  // namespace shoal::boltzmann
