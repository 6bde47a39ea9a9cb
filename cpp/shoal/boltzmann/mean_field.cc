#include "shoal/boltzmann/mean_field.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "shoal/boltzmann/linear_response.h"
#include "shoal/boltzmann/sparse/machine.h"

namespace shoal::boltzmann {
namespace {

using Row = Eigen::RowVectorXd;

// What the iteration asks of one unit's couplings, in a dense machine and in a sparse one.
void add_couplings(const Machine& machine, Index unit, double factor, Row& sums) {
  sums += factor * machine.couplings.row(unit);
}
void add_squares(const Machine& machine, Index unit, double factor, Row& sums) {
  sums += factor * machine.couplings.row(unit).cwiseAbs2();
}
double sum_couplings(const Machine& machine, Index unit, const Row& weights) {
  return machine.couplings.row(unit).dot(weights);
}
double sum_squares(const Machine& machine, Index unit, const Row& weights) {
  return machine.couplings.row(unit).cwiseAbs2().dot(weights);
}
double cycles_per_sweep(const Machine& machine) {
  return machine.n_units() * (machine.n_units() + 60.0);
}

void add_couplings(const SparseMachine& machine, Index unit, double factor, Row& sums) {
  for (const auto [other, coupling] : machine.edges_of(unit)) sums[other] += factor * coupling;
}
void add_squares(const SparseMachine& machine, Index unit, double factor, Row& sums) {
  for (const auto [other, coupling] : machine.edges_of(unit))
    sums[other] += factor * coupling * coupling;
}
double sum_couplings(const SparseMachine& machine, Index unit, const Row& weights) {
  double sum = 0;
  for (const auto [other, coupling] : machine.edges_of(unit)) sum += coupling * weights[other];
  return sum;
}
double sum_squares(const SparseMachine& machine, Index unit, const Row& weights) {
  double sum = 0;
  for (const auto [other, coupling] : machine.edges_of(unit))
    sum += coupling * coupling * weights[other];
  return sum;
}
double cycles_per_sweep(const SparseMachine& machine) { return 3 * machine.cycles_per_sweep(); }

// Solves m_i = sigmoid(field_i + sum_j J_ij m_j + (1/2 - m_i) sum_j J_ij^2 v_j), v = m (1 - m),
// where the last term is TAP's alone. Returns whether it converged.
template <class AnyMachine>
bool iterate(const AnyMachine& machine, Index pattern, const MeanFieldPlan& plan, Row& m,
             Worker& worker) {
  const Index n = machine.n_units();
  const bool tap = plan.approximation == Approximation::kTap;
  // All units' sums follow each change, so a unit that has saturated costs nothing more.
  Row fields = machine.fields.row(pattern), reactions = Row::Zero(n);
  const auto move = [&](Index i, double from, double to) {
    add_couplings(machine, i, to - from, fields);
    if (tap) add_squares(machine, i, (to - from) * (1 - to - from), reactions);
  };
  for (Index i = 0; i < n; ++i) move(i, 0, m[i]);

  for (Index sweep = 0; sweep < plan.max_sweeps; ++sweep) {
    bool settled = true;
    for (Index i = 0; i < n; ++i) {
      const double reaction = std::max(reactions[i], 0.0);
      double target = 1 / (1 + std::exp(-fields[i] - (0.5 - m[i]) * reaction));
      const double residual = target - m[i];
      settled &= std::abs(residual) <= plan.tolerance;
      if (tap) {
        // The reaction pulls against m_i, so a full step overshoots. Divide by the steepest slope
        // that the equation has on the way.
        const double p = std::clamp(0.5, std::min(m[i], target), std::max(m[i], target));
        target = m[i] + residual / (1 + reaction * p * (1 - p));
      }
      if (target != m[i]) move(i, std::exchange(m[i], target), target);
    }
    worker.checkpoint(cycles_per_sweep(machine));
    if (settled) return true;
  }
  return false;
}

template <class AnyMachine>
double free_energy(const AnyMachine& machine, Index pattern, const MeanFieldPlan& plan,
                   const Row& m) {
  const Row v = m.array() * (1 - m.array());
  double result = 0;
  for (Index i = 0; i < m.size(); ++i) {
    result -= m[i] * (machine.fields(pattern, i) + sum_couplings(machine, i, m) / 2);
    if (v[i] > 0) result += m[i] * std::log(m[i]) + (1 - m[i]) * std::log1p(-m[i]);
    if (plan.approximation == Approximation::kTap) result -= v[i] * sum_squares(machine, i, v) / 4;
  }
  return result;
}

// The best fixed point over all starts. Returns whether there was one.
template <class AnyMachine>
bool solve(const AnyMachine& machine, Index pattern, const MeanFieldPlan& plan, Row& m,
           Worker& worker) {
  if (plan.approximation == Approximation::kTap && plan.restarts.rows() > 0) {
    MeanFieldPlan plain = plan;
    plain.approximation = Approximation::kMeanField;
    solve(machine, pattern, plain, m, worker);
    return iterate(machine, pattern, plan, m, worker);
  }
  m.setConstant(machine.n_units(), 0.5);
  const bool converged = iterate(machine, pattern, plan, m, worker);
  if (plan.restarts.rows() == 0) return converged;
  double lowest = converged ? free_energy(machine, pattern, plan, m) : INFINITY;
  Row other;
  for (const auto& start : plan.restarts.rowwise()) {
    other = start;
    if (!iterate(machine, pattern, plan, other, worker)) continue;
    if (const double energy = free_energy(machine, pattern, plan, other); energy < lowest) {
      lowest = energy;
      m = other;
    }
  }
  return lowest < INFINITY;
}

}  // namespace

template <class AnyMachine>
Moments approximate_moments(const AnyMachine& machine, const MeanFieldPlan& plan, bool with_pairs,
                            const Execution& execution) {
  require(plan.restarts.rows() == 0 || plan.restarts.cols() == machine.n_units(),
          "restarts must have one column for each free unit");
  Moments moments(machine, with_pairs);
  const double n_solves = machine.n_patterns() * (plan.restarts.rows() + 1.0);
  Team team(execution, machine.n_patterns(), n_solves * 10 * cycles_per_sweep(machine));
  team.for_each([&](Index pattern, Worker& worker) {
    Row m;
    const bool converged = solve(machine, pattern, plan, m, worker);
    moments.means.row(pattern) = m;
    moments.log_partitions[pattern] =
        machine.offsets[pattern] - free_energy(machine, pattern, plan, m);
    Status status = Status::kConverged;
    if (moments.has_pairs()) {
      auto pairs = moments.pairs_of(pattern);
      pairs.noalias() = m.transpose() * m;
      if (plan.approximation != Approximation::kMeanField) {
        if constexpr (std::is_same_v<AnyMachine, Machine>) {
          const bool tap = plan.approximation == Approximation::kTap;
          status = add_response(machine.couplings, m.transpose(), tap, pairs, worker);
        } else {
          require(false, "the response needs a dense machine");
        }
      }
    }
    moments.status[pattern] = static_cast<uint8_t>(converged ? status : Status::kNotConverged);
    moments.finish(pattern, machine.coding);
  });
  return moments;
}

template Moments approximate_moments(const Machine&, const MeanFieldPlan&, bool, const Execution&);
template Moments approximate_moments(const SparseMachine&, const MeanFieldPlan&, bool,
                                     const Execution&);

}  // namespace shoal::boltzmann
